// Package v1 stands for a user's package whose kernels were generated once,
// with version 1 of the contract. Never edit it or generate it again: if its
// test fails, so do the packages that users have committed.
package v1

import (
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/wavefront"
)

// Scale sets y to a times x, and counts its threads.
//
//atrium:kernel block=32
func Scale(t kernel.Thread, a int8, x, y []int32, threads *int) {
	y[t.Index()] = int32(a) * x[t.Index()] // the test names this line
	kernel.AtomicAdd(threads, 1)
}

// A Link is an element of a list.
type Link struct {
	Next  *Link
	Value int
}

// Double doubles each value of a list.
//
//atrium:kernel
func Double(_ kernel.Thread, head *Link) {
	for l := head; l != nil; l = l.Next {
		l.Value *= 2
	}
}

// An Echo is what a ray met in one bounce.
type Echo struct {
	Distance, Roughness float32
	Velocity            kernel.Vec3
	Label, Noise        uint32
}

// Ping sends a ray in each direction, and back from what it hits.
//
//atrium:kernel
func Ping(t kernel.Thread, p sensor.Viewpoint, w wavefront.Wave[int], directions []kernel.Vec3, echoes [][2]Echo) {
	ray, i, ok := w.Pop(t)
	if w.Bounce() == 0 {
		ray, i = p.Ray(directions[t.Index()], 0), t.Index()
	} else if !ok {
		return
	}
	hit := scene.Trace(p.Scene, ray)
	if !hit.Ok() {
		return
	}
	s, random := scene.SurfaceAt(p.Scene, ray, hit), p.Rand(i)
	echoes[i][w.Bounce()] = Echo{hit.Distance, scene.PropertiesAt(p.Scene, s).Roughness, s.Velocity, s.Label, random.Uint32()}
	w.Push(scene.Bounce(ray, s, ray.Direction.Neg()), i)
}
