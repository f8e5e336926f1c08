package abi_test

import (
	"fmt"
	"unsafe"

	"github.com/atrium-gpu/atrium/kernel/abi"
)

// A launcher describes a kernel's arguments as the fields of a struct. These
// are those of func(t kernel.Thread, a float32, x []float32), which writes x.
func ExampleRef() {
	var args struct {
		a float32
		x []float32
	}
	x := abi.Ref{Name: "x", Offset: int(unsafe.Offsetof(args.x)), Elem: 4, Slice: true, Writes: true}

	header := int(unsafe.Sizeof(abi.Header{}))
	fmt.Printf("a launch passes %d bytes, with %s at %d\n", header+int(unsafe.Sizeof(args)), x.Name, header+x.Offset)
	// Output: a launch passes 64 bytes, with x at 40
}
