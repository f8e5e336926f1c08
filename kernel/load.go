package kernel

import "unsafe"

// Integer is the set of types that index a slice.
type Integer interface {
	~int8 | ~uint8 | ~int16 | ~uint16 | Word
}

// Load returns s[i]. A GPU reads it 16 bytes at a time through its read-only
// cache, which is much faster than field by field.
//
// The size of T must be a multiple of 16, s must start at a multiple of 16, as
// every buffer does, and nothing may write s[i] during the launch. Load panics,
// or fails the launch, if s is not so aligned or i is out of range.
func Load[T any, I Integer](s []T, i I) T {
	p := &s[i]
	if (uintptr(unsafe.Pointer(p))|unsafe.Sizeof(*p))%16 != 0 {
		panic("kernel.Load: the element is not aligned to 16 bytes")
	}
	return *p
}
