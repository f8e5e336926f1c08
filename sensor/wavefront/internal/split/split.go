// Package split holds the kernel that the queue's tests run.
package split

import (
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/sensor/wavefront"
)

//go:generate go run github.com/atrium-gpu/atrium/cmd/atrium-gen

// A Node is a payload with fields of several sizes.
type Node struct {
	Depth  uint8
	Number uint64
	Pair   [2]int16
}

// Split adds a ray's number to the sum of its bounce, if the ray is intact. It
// ends a ray whose number divides by 3, and turns any other n into 2n and 2n+1.
//
//atrium:kernel
func Split(t kernel.Thread, w wavefront.Wave[Node], sums []uint64) {
	ray, node, ok := w.Pop(t)
	if w.Bounce() == 0 {
		node.Number = uint64(t.Index())
		ray.Time, node.Pair[1] = float32(node.Number), int16(node.Number)
	} else if !ok {
		return
	}
	if int(node.Depth) == w.Bounce() && ray.Time == float32(node.Number) && node.Pair[1] == int16(node.Number) {
		kernel.AtomicAdd(&sums[w.Bounce()], node.Number)
	}
	if node.Number%3 == 0 {
		return
	}
	for n := 2 * node.Number; n < 2*node.Number+2; n++ {
		ray.Time = float32(n)
		w.Push(ray, Node{node.Depth + 1, n, [2]int16{0, int16(n)}})
	}
}
