//go:build !purego

package bvh

import (
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/atrium-gpu/atrium/kernel"
)

// Go would hide assembly that always gave up, or that passed every triangle.
func TestNEONPassesOnlyWhatTheRayMeets(t *testing.T) {
	r := rand.New(rand.NewPCG(19, 20))
	s := randomSoup(r, 500, false)
	tree, passed := written(NewPlan(Wide, s.positions, s.triangles)), 0
	for range 500 {
		q := randomQuery(r, s)
		w := neonWalk{slab: newSlab(q.Origin, q.Direction), height: 1}
		w.space = newRaySpace(q.Origin, q.Direction)
		for w.height > 0 {
			packet, lanes := nextPacket(&tree, &w, 0, sortKey(kernel.Inf()))
			if lanes == 0 && w.height > 0 {
				t.Fatalf("it gives up on %+v", q)
			}
			for ; lanes != 0; lanes &= lanes - 1 {
				p, lane, f := &tree.packets[packet], uint32(bits.TrailingZeros64(lanes)/16), &w.space
				x, y, z := p.row(f.kx, lane), p.row(f.ky, lane), p.row(f.kz, lane)
				a, b, c := f.shear(x.v0, y.v0, z.v0), f.shear(x.v1, y.v1, z.v1), f.shear(x.v2, y.v2, z.v2)
				if passed++; !p.holds(lane) || mixedSigns(edge(c, b), edge(a, c), edge(b, a)) {
					t.Fatalf("it passes lane %d of packet %d for %+v", lane, packet, q)
				}
			}
		}
	}
	if passed < 100 {
		t.Errorf("it passes only %d triangles", passed)
	}
}
