package scene

import (
	"unsafe"

	"github.com/atrium-gpu/atrium"
)

// An allocation is a resource that parts of a world share: a buffer, or a
// handle that stands for a group of them. The world's reference goes with its last
// user. Versions hold their own, through dependencies.
type allocation struct {
	resource interface {
		atrium.Resource
		DependOn(...atrium.Resource) error
	}
	release  func()
	users    int
	bytes    int
	free     []byte // what has not been suballocated yet
	listedAt uint64 // World.listNumber when it was last put in a list
}

func (a *allocation) hold() {
	if a != nil {
		a.users++
	}
}

func (a *allocation) drop() {
	if a == nil {
		return
	}
	if a.users--; a.users == 0 {
		a.release()
		a.free = nil
	}
}

func (a *allocation) size() int {
	if a == nil {
		return 0
	}
	return a.bytes
}

// dependOn keeps other allocations for as long as this one lives. Any of them may be nil.
func (a *allocation) dependOn(others ...*allocation) error {
	resources := make([]atrium.Resource, 0, len(others))
	for _, o := range others {
		if o != nil {
			resources = append(resources, o.resource)
		}
	}
	if len(resources) == 0 {
		return nil
	}
	return a.resource.DependOn(resources...)
}

// A stored is a value in an allocation.
type stored[T any] struct {
	value      *T
	allocation *allocation
	bytes      int // with what it points to
}

// alignment keeps nodes within cache lines.
const alignment = 64

// alignedSize returns the bytes that suballocate takes for n values.
func alignedSize[T any](n int) int {
	var v T
	return (n*int(unsafe.Sizeof(v)) + alignment - 1) &^ (alignment - 1)
}

// suballocate takes n values from an allocation. They hold pointers only into
// that allocation and those on which it depends.
func suballocate[T any](a *allocation, n int) []T {
	if n == 0 {
		return nil
	}
	start := &a.free[0]
	clear(a.free[n*int(unsafe.Sizeof(*new(T))) : alignedSize[T](n)]) // the padding, in case the buffer is uninitialized
	a.free = a.free[alignedSize[T](n):len(a.free):len(a.free)]
	return unsafe.Slice((*T)(unsafe.Pointer(start)), n)
}

// suballocateCopy puts a copy of values in an allocation.
func suballocateCopy[T any](a *allocation, values []T) []T {
	s := suballocate[T](a, len(values))
	copy(s, values)
	return s
}

// wipe zeroes values as bytes. The garbage collector must not take what lay there for pointers, as it may in clear.
func wipe[T any](values []T) {
	clear(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(T)))))
}
