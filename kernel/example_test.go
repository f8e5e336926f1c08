package kernel_test

import (
	"fmt"

	"github.com/atrium-gpu/atrium/kernel"
)

// A kernel is a plain function, so a test can call it with no device.
func ExampleThreadAt() {
	square := func(t kernel.Thread, x []float32) { x[t.Index()] *= x[t.Index()] }

	x := []float32{1, 2, 3}
	for i := range x {
		square(kernel.ThreadAt(i, len(x)), x)
	}
	fmt.Println(x)
	// Output: [1 4 9]
}

func ExampleStack() {
	children := [][2]int32{{1, 2}, {3, -1}, {-1, -1}, {-1, -1}}

	var pending kernel.Stack[int32]
	for pending.Push(0); !pending.Empty(); {
		if node := pending.Pop(); node >= 0 {
			fmt.Print(node, " ")
			pending.Push(children[node][1])
			pending.Push(children[node][0])
		}
	}
	// Output: 0 1 3 2
}

func ExampleVec3() {
	forward, left := kernel.Vec3{X: 2}, kernel.Vec3{Y: 3}
	fmt.Println(forward.Cross(left), forward.Normalize())
	// Output: {0 0 6} {1 0 0}
}

func ExampleNewRand() {
	const seed, frame, ray = 42, 7, 1000
	one, other := kernel.NewRand(seed, frame, ray), kernel.NewRand(seed, frame, ray)
	fmt.Println(one.Normal() == other.Normal())
	// Output: true
}
