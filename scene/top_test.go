package scene

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/internal/testing/servertest"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
)

// Alone, the room is one leaf. Among other instances, its walls are leaves of their own.
func TestAnOpenedInstanceIsHitAsAWholeOne(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		client := s.Open(t)
		w := NewWorld(client, t.Name())
		defer w.Close()
		commit := func() *Version {
			if err := w.Commit(0); err != nil {
				t.Fatal(err)
			}
			v, err := Open(t.Context(), client, t.Name())
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(v.Release)
			return v
		}
		hall := Sphere(5, 12)
		for i := range hall.Positions {
			hall.Positions[i][0] *= 8
		}
		room := w.AddInstance(Instance{
			Mesh: w.AddMesh(hall), Transform: Translation(1, 0, 0.5).Mul(RollPitchYaw(0, 0, 0.05)), Mask: 1,
			Velocity: [3]float64{2, 0, 0}, Spin: [3]float64{0, 0.3, 1},
		})
		alone, ball := commit(), w.AddMesh(Sphere(0.1, 4))
		for i := range 8 {
			w.AddInstance(Instance{Mesh: ball, Transform: Translation(float64(i)-4, 1, 0), Mask: 2})
		}
		among := commit()
		l := &w.layers[0]
		if leaves := len(l.entries) + len(l.wideTop.Leaves); leaves <= l.placed {
			t.Fatalf("%d instances have %d leaves", l.placed, leaves)
		}
		r := rand.New(rand.NewPCG(1, 2))
		for i := range 5000 {
			ray := Ray{
				Direction: kernel.Vec3{X: float32(r.NormFloat64()), Y: float32(r.NormFloat64()), Z: float32(r.NormFloat64())},
				Mask:      1, Time: float32(i%3-1) * r.Float32(),
			}
			got, want := Trace(among.View([3]float64{}, 0), ray), Trace(alone.View([3]float64{}, 0), ray)
			if got != want || got.Instance != room {
				t.Fatalf("%+v hits %+v, want %+v", ray, got, want)
			}
		}
	})
}

func TestARecordBeginsWithAPlacement(t *testing.T) {
	r := record{inverse: [3]kernel.Vec3{{X: 1}, {Y: 2}, {Z: 3}}, offset: kernel.Vec3{X: 4, Z: 5}, pivot: geom.Vec{X: 6, Z: 7}}
	if got, want := *r.placement(), (bvh.Placement{Inverse: r.inverse, Offset: r.offset, Pivot: r.pivot}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// The wide layout has a top level, and a way into an instance, of its own.
func TestBothLayoutsHitMovingInstancesAlike(t *testing.T) {
	client := servertest.Start(t, "cpu").Open(t)
	far := [3]float64{4e5, -3e6, 100}
	var worlds [2]*World
	for _, layout := range []bvh.Layout{bvh.Binary, bvh.Wide} {
		w := NewWorld(client, fmt.Sprint("layout", layout))
		defer w.Close()
		w.layout, worlds[layout] = layout, w
		w.AddInstance(Instance{Mesh: w.AddMesh(Box(30, 30, 0.1)), Transform: Translation(far[0], far[1], far[2]-3), Static: true})
		meshes := []MeshID{w.AddMesh(Sphere(0.3, 6)), w.AddMesh(Box(1, 0.2, 0.5)), w.AddMesh(Cylinder(6, 9, 40))}
		for i := range 2500 {
			w.AddInstance(Instance{Mesh: meshes[i%2+2*max(0, 1-i)], Mask: 1 << (i % 3), Name: fmt.Sprint(i)})
		}
	}
	// All move, then all a little, which refits, and then a few, which adds a layer.
	for step, moved := range []int{2500, 2500, 100, 1} {
		var views [2]View
		for i, w := range worlds {
			r := rand.New(rand.NewPCG(3, 4))
			triple := func(size float64) [3]float64 {
				return [3]float64{size * r.NormFloat64(), size * r.NormFloat64(), size * r.NormFloat64()}
			}
			for id := range InstanceID(moved) {
				p, turn := triple(5), triple(2)
				at := Translation(far[0]+p[0], far[1]+p[1], far[2]+p[2]).Mul(RollPitchYaw(turn[0], turn[1], turn[2])).Mul(Scaling(1, -0.7, 1.2))
				w.Move(id+2, Motion{at, triple(1), triple(1)}.After(0.05*float64(step)))
			}
			if err := w.Commit(0); err != nil {
				t.Fatal(err)
			}
			v, err := Open(t.Context(), client, w.name)
			if err != nil {
				t.Fatal(err)
			}
			defer v.Release()
			views[i] = v.View(far, 0)
		}
		r, hits := rand.New(rand.NewPCG(5, 6)), 0
		normal := func() kernel.Vec3 {
			return kernel.Vec3{X: float32(r.NormFloat64()), Y: float32(r.NormFloat64()), Z: float32(r.NormFloat64())}
		}
		for i := range 3000 {
			ray := Ray{Origin: normal().Scale(4), Direction: normal(), Max: float32(r.IntN(8)), Mask: r.Uint32N(8), Ignore: InstanceID(r.IntN(4))}
			if ray.Time = float32(i%3-1) * r.Float32(); i%500 == 0 {
				ray.Time = kernel.Inf()
			}
			var got [2][2]Hit
			for j, view := range views {
				first := Trace(view, ray)
				second := Next(view, ray, first)
				first.primitive, second.primitive = 0, 0
				if got[j] = [2]Hit{first, second}; Occluded(view, ray) != first.Ok() {
					t.Fatalf("step %d, layout %d: %+v hits %+v, and Occluded disagrees", step, j, ray, first)
				}
			}
			if got[0] != got[1] {
				t.Fatalf("step %d: %+v hits %+v, and in the wide layout %+v", step, ray, got[0], got[1])
			}
			if got[0][0].Instance > 1 {
				hits++
			}
		}
		if hits < 1000 {
			t.Errorf("step %d: only %d rays hit what moves", step, hits)
		}
	}
}
