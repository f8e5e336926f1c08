package scene

import (
	"unsafe"

	"github.com/atrium-gpu/atrium"
)

// A block is a resource that parts of a world share: a buffer, or a handle that
// stands for a group of them. The world's reference goes with its last user.
// Versions hold their own, through dependencies.
type block struct {
	resource interface {
		atrium.Resource
		DependOn(...atrium.Resource) error
	}
	release func()
	users   int
	bytes   int
	free    []byte // what has not been carved yet
	seen    uint64 // the stamp of the last list that took it
}

func (b *block) hold() {
	if b != nil {
		b.users++
	}
}

func (b *block) drop() {
	if b == nil {
		return
	}
	if b.users--; b.users == 0 {
		b.release()
		b.free = nil
	}
}

func (b *block) size() int {
	if b == nil {
		return 0
	}
	return b.bytes
}

// dependOn makes b keep other blocks, of which any may be nil.
func (b *block) dependOn(others ...*block) error {
	resources := make([]atrium.Resource, 0, len(others))
	for _, o := range others {
		if o != nil {
			resources = append(resources, o.resource)
		}
	}
	if len(resources) == 0 {
		return nil
	}
	return b.resource.DependOn(resources...)
}

// A stored is a value in a block.
type stored[T any] struct {
	value *T
	block *block
	bytes int // with what it points to
}

// alignment keeps nodes within cache lines.
const alignment = 64

// room returns the bytes that carve takes for n values.
func room[T any](n int) int {
	var v T
	return (n*int(unsafe.Sizeof(v)) + alignment - 1) &^ (alignment - 1)
}

// carve takes n values from a block. They hold pointers only into that block
// and those on which it depends.
func carve[T any](b *block, n int) []T {
	if n == 0 {
		return nil
	}
	start := &b.free[0]
	b.free = b.free[room[T](n):len(b.free):len(b.free)]
	return unsafe.Slice((*T)(unsafe.Pointer(start)), n)
}

// carveCopy puts a copy of values in a block.
func carveCopy[T any](b *block, values []T) []T {
	s := carve[T](b, len(values))
	copy(s, values)
	return s
}
