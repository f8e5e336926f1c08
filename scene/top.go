package scene

import (
	"slices"
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
)

// This file makes a layer's TLAS. The box of a large instance, such as a
// room's walls, holds most of the others, so every ray would enter it. Its tree's upper
// branches are therefore leaves of their own, after Benthin, Woop, Wald and Áfra.

// These are tuning.
const (
	largeShare  = 1.0 / 50 // of the area of the box around all instances
	mostOpened  = 5        // levels of an instance's tree
	mostOverlap = 1.7      // the area of some branches over that of their parent, for it to be opened
)

// mostBranches returns how many leaves opening large instances may add.
func mostBranches(layout bvh.Layout, instances int) int {
	most := min(2*(instances-1), 128)
	if layout == bvh.Wide {
		return 4 * most // a node has four times as many branches
	}
	return most
}

// topLeaves are the leaves of a TLAS, and the bounds of each.
type topLeaves struct {
	entries []entry
	bounds  []bvh.MovingBounds
}

func (t *topLeaves) resize(n int) {
	t.entries, t.bounds = slices.Grow(t.entries[:0], n)[:n], slices.Grow(t.bounds[:0], n)[:n]
}

// writeTop writes the hierarchy over a layer's instances, given a leaf for each in c.leaves.
func (c *commit) writeTop(l *layerState) error {
	leaves := &c.leaves
	l.openLarge(leaves, mostBranches(c.layout, l.placed))
	if c.layout == bvh.Binary {
		l.top, l.entries = l.top[:bvh.TLASNodes(len(leaves.entries))], append(l.entries, leaves.entries...)
		return c.writeBinaryTop(l.top, leaves.bounds)
	}
	// The number of wide nodes is known only now, so they have a buffer of their own.
	c.wideTop.Fit(leaves.bounds)
	b, err := c.newBuffer(alignedSize[byte](c.wideTop.Size()))
	if err != nil {
		return err
	}
	l.tree, l.wideTop = b, c.wideTop.Write(suballocate[byte](b, c.wideTop.Size()), l.origin, leaves.bounds)
	for i, e := range leaves.entries {
		l.wideTop.Leaves[i] = bvh.TopLeaf{Tree: e.tree, Placement: l.records[e.slot].placement(), Slot: e.slot, Root: e.root}
	}
	return nil
}

func (r *record) placement() *bvh.Placement { return (*bvh.Placement)(unsafe.Pointer(r)) }

// bound sets m to the bounds of a box of an instance's mesh, in the instance's motion.
func (l *layerState) bound(m *bvh.MovingBounds, slot uint32, box *bvh.Box) {
	// Taking a ray into the mesh rounds in proportion to its distance from the pivot.
	const rounding = 1.0 / (1 << 15)
	r, motion := &l.records[slot], &l.details[slot].motion
	centre, half := boxAround(box, motion.Transform.affine())
	reach := centre.Sub(r.pivot).Length() + half.Length()
	centre, half = centre.Sub(l.origin), half.Add(geom.Vec{X: reach, Y: reach, Z: reach}.Scale(rounding))
	speed := max(geom.VecOf(motion.Velocity).Length()+geom.VecOf(motion.Spin).Length()*reach, topSpeed(r.legs, reach))
	m.Lo, m.Hi, m.Speed = centre.Sub(half).Vec3(), centre.Add(half).Vec3(), float32(speed*(1+rounding))
}

// openLarge replaces the leaves of large instances by those of their branches, a level at a
// time, while there is room.
func (l *layerState) openLarge(leaves *topLeaves, mostAdded int) {
	entries, movers := leaves.entries, leaves.bounds
	all := movers[0]
	for i := range movers {
		if m := &movers[i]; !all.Holds(m) {
			all.Join(&all, m)
		}
	}
	var large []int
	least, room := largeShare*all.Area(), len(entries)+mostAdded
	for i := range movers {
		if movers[i].Area() > least {
			large = append(large, i)
		}
	}
	var scratch [8]bvh.Branch
	var bounds [8]bvh.MovingBounds
	for range mostOpened {
		var opened []int
		for _, i := range large {
			e := entries[i]
			branches := e.tree.Open(scratch[:0], e.root)
			if len(branches) == 0 || len(entries)+len(branches)-1 > room || movers[i].Area() <= least {
				continue
			}
			var area float32
			for j := range branches {
				l.bound(&bounds[j], e.slot, &branches[j].Bounds)
				area += bounds[j].Area()
			}
			if area >= mostOverlap*movers[i].Area() {
				continue
			}
			opened, movers[i], entries[i].root = append(opened, i), bounds[0], branches[0].Root
			for j := 1; j < len(branches); j++ {
				opened = append(opened, len(movers))
				movers, entries = append(movers, bounds[j]), append(entries, entry{e.tree, e.slot, branches[j].Root})
			}
		}
		large = opened
	}
	leaves.entries, leaves.bounds = entries, movers
}
