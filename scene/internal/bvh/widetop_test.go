package bvh

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/kernel"
)

// A crowd is copies of one tree, which slide along x. The first is opened down to its packets.
type crowd struct {
	tree    BLAS
	places  []Placement
	filters []Filter
	top     WideTLAS
}

func newCrowd(r *rand.Rand, s *soup, n int) *crowd {
	for i := range s.triangles {
		s.triangles[i].Slot = 0
	}
	c := &crowd{tree: written(NewPlan(Wide, s.positions, s.triangles)), places: make([]Placement, n)}
	var leaves []TopLeaf
	var bounds []MovingBounds
	for slot := range uint32(n) {
		p := &c.places[slot]
		p.Inverse, p.Pivot = [3]kernel.Vec3{{X: 1}, {Y: 1}, {Z: 1}}, geom.Vec{X: float64(r.IntN(20) - 10), Y: float64(r.IntN(20) - 10)}
		c.filters = append(c.filters, Filter{Mask: 1 + slot%3, Instance: slot + 1, Parent: slot + 1})
		for branches := []Branch{{0, Bounds(s.positions)}}; len(branches) > 0; branches = branches[1:] {
			b := branches[0]
			if slot == 0 && b.Root < leafBit {
				branches = c.tree.Open(branches, b.Root)
				continue
			}
			b.Bounds.widen(1e-3)
			leaves = append(leaves, TopLeaf{&c.tree, p, slot, b.Root})
			bounds = append(bounds, MovingBounds{vec(b.Bounds.Lo).Add(p.Pivot.Vec3()), vec(b.Bounds.Hi).Add(p.Pivot.Vec3()), float32(slot % 4)})
		}
	}
	var plan WideTLASPlan
	plan.Fit(bounds)
	c.top = plan.Write(make([]byte, plan.Size()), geom.Vec{}, bounds)
	copy(c.top.Leaves, leaves)
	return c
}

// ray returns the ray that a query has now, at a time.
func (c *crowd) ray(q *Query, time float32) *TopRay {
	origin, direction := q.Origin, q.Direction
	return &TopRay{&geom.Vec{}, &origin, &direction, time, func(slot uint32) {
		q.Origin, q.Direction = origin.Sub(c.places[slot].Pivot.Vec3()), direction
		q.Origin.X -= time * float32(slot%4)
	}}
}

func TestEveryWalkOfAWideTopEqualsEnteringEachInstance(t *testing.T) {
	r, hits := rand.New(rand.NewPCG(23, 24)), 0
	for i, n := range []int{1, 1, 2, 9, 100} {
		s := randomSoup(r, 1+40*i, i%2 == 1)
		c := newCrowd(r, s, n)
		for range 500 {
			query, time := randomQuery(r, s), float32(r.IntN(3)-1)*r.Float32()
			q, want := query, Limit(kernel.Inf())
			ray := c.ray(&q, time)
			for q.Base = 0; q.Base < uint32(n); q.Base++ {
				ray.Enter(q.Base)
				c.tree.Trace(&q, &c.filters, &want)
			}
			found := want.Instance != math.MaxUint32
			// The second walk takes the ray to be coherent.
			for j, walk := range []func(*Query, *[]Filter, *Hit, *TopRay) bool{c.top.Trace, c.top.Trace, c.top.tracePortable} {
				got, limit := Limit(kernel.Inf()), Limit(kernel.Inf())
				if q = query; walk(&q, &c.filters, &got, ray) != found || got != want {
					t.Fatalf("walk %d of %+v at %v gives %+v, want %+v", j, query, time, got, want)
				}
				if q.Any = true; walk(&q, &c.filters, &limit, ray) != found {
					t.Fatalf("walk %d: any hit of %+v at %v is not %v", j, query, time, found)
				}
			}
			if found {
				hits++
			}
		}
	}
	if hits < 500 {
		t.Errorf("only %d rays hit", hits)
	}
}
