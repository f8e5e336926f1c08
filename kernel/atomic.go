package kernel

import (
	"sync/atomic"
	"unsafe"
)

// Word is the set of types that atomic operations work on.
//
// The operations are indivisible but do not order other reads and writes:
// results pass from thread to thread between launches, not within one.
type Word interface {
	~int32 | ~uint32 | ~int64 | ~uint64 | ~int | ~uint
}

// AtomicLoad returns *p.
func AtomicLoad[T Word](p *T) T {
	if unsafe.Sizeof(*p) == 4 {
		return T(atomic.LoadUint32((*uint32)(unsafe.Pointer(p))))
	}
	return T(atomic.LoadUint64((*uint64)(unsafe.Pointer(p))))
}

// AtomicAdd adds v to *p and returns the value that *p had before.
func AtomicAdd[T Word](p *T, v T) (old T) {
	if unsafe.Sizeof(v) == 4 {
		return T(atomic.AddUint32((*uint32)(unsafe.Pointer(p)), uint32(v))) - v
	}
	return T(atomic.AddUint64((*uint64)(unsafe.Pointer(p)), uint64(v))) - v
}

// AtomicExchange sets *p to v and returns the value that *p had before.
func AtomicExchange[T Word](p *T, v T) (old T) {
	if unsafe.Sizeof(v) == 4 {
		return T(atomic.SwapUint32((*uint32)(unsafe.Pointer(p)), uint32(v)))
	}
	return T(atomic.SwapUint64((*uint64)(unsafe.Pointer(p)), uint64(v)))
}

// AtomicCAS sets *p to v if it equals expected, and reports whether it did.
func AtomicCAS[T Word](p *T, expected, v T) (swapped bool) {
	if unsafe.Sizeof(v) == 4 {
		return atomic.CompareAndSwapUint32((*uint32)(unsafe.Pointer(p)), uint32(expected), uint32(v))
	}
	return atomic.CompareAndSwapUint64((*uint64)(unsafe.Pointer(p)), uint64(expected), uint64(v))
}

// AtomicMin lowers *p to v if it is greater, and returns the value that *p had before.
func AtomicMin[T Word](p *T, v T) (old T) {
	for {
		if old = AtomicLoad(p); old <= v || AtomicCAS(p, old, v) {
			return old
		}
	}
}

// AtomicMax raises *p to v if it is less, and returns the value that *p had before.
func AtomicMax[T Word](p *T, v T) (old T) {
	for {
		if old = AtomicLoad(p); old >= v || AtomicCAS(p, old, v) {
			return old
		}
	}
}
