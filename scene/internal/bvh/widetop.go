package bvh

import (
	"math"

	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/kernel"
)

// A WideTLAS is a hierarchy over moving instances in the wide layout. Its root is the first node.
type WideTLAS struct {
	origin geom.Vec // of its boxes
	nodes  []movingNode
	Leaves []TopLeaf
}

// A movingNode is a wide node whose children's boxes grow with time, as those of a TLASNode do.
type movingNode struct {
	wideNode
	speed [8]float32
	_     [8]uint32 // up to a whole number of cache lines
}

// A TopLeaf is an instance, or a Branch of one.
type TopLeaf struct {
	Tree       *BLAS
	Placement  *Placement
	Slot, Root uint32
}

// A Placement says where an instance is at time zero: a point q from Pivot lies in its mesh at Inverse·q + Offset.
type Placement struct {
	Inverse [3]kernel.Vec3
	Offset  kernel.Vec3
	Pivot   geom.Vec
}

// A TopRay is a ray in the world. It points to the caller's values, since copying what has just been stored stalls a CPU.
type TopRay struct {
	From              *geom.Vec
	Origin, Direction *kernel.Vec3 // the origin is relative to From
	Time              float32      // finite

	// Enter sets the query's Origin and Direction to the ray in the mesh of an instance.
	// At time zero a walk may work them out from the Placement instead, to the same bits.
	Enter func(slot uint32)
}

// tracePortable is Trace without vector instructions.
func (t *WideTLAS) tracePortable(q *Query, filters *[]Filter, best *Hit, r *TopRay) (found bool) {
	if q.Origin, q.Direction = r.From.Sub(t.origin).Vec3().Add(*r.Origin), *r.Direction; !q.Valid() {
		return false
	}
	s := newSlab(q.Origin, q.Direction)
	sx, sy, sz := math.Float32bits(s.inv.X)>>31, math.Float32bits(s.inv.Y)>>31, math.Float32bits(s.inv.Z)>>31
	octant := 3 * (sx | sy<<1 | sz<<2)
	// With time, far planes move the way that the ray runs, and near ones against it.
	tx, ty, tz := kernel.Copysign(r.Time, s.inv.X), kernel.Copysign(r.Time, s.inv.Y), kernel.Copysign(r.Time, s.inv.Z)
	stack := make([]putOff, 1, 48) // tuning: a deeper walk moves it to the heap
	for len(stack) > 0 && (!found || !q.Any) {
		e := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		from, to := sortKey(q.Min), sortKey(best.Distance)
		if e.near > to+slackULPs {
			continue
		}
		if e.child >= leafBit {
			if leaf := &t.Leaves[e.child-leafBit]; (*filters)[leaf.Slot].Passes(q) {
				r.Enter(leaf.Slot)
				q.Base, q.Root = leaf.Slot, leaf.Root
				found = leaf.Tree.Trace(q, filters, best) || found
			}
			continue
		}
		n := &t.nodes[e.child]
		for _, order := range &n.order {
			i := order >> octant & 7
			x, y, z := n.speed[i]*tx, n.speed[i]*ty, n.speed[i]*tz
			near := max(from, sortKey((n.planes[sx][i]-x)*s.inv.X+s.shift.X),
				sortKey((n.planes[2+sy][i]-y)*s.inv.Y+s.shift.Y), sortKey((n.planes[4+sz][i]-z)*s.inv.Z+s.shift.Z))
			far := min(to, sortKey((n.planes[1-sx][i]+x)*s.inv.X+s.shift.X),
				sortKey((n.planes[3-sy][i]+y)*s.inv.Y+s.shift.Y), sortKey((n.planes[5-sz][i]+z)*s.inv.Z+s.shift.Z))
			if near <= far+slackULPs {
				stack = append(stack, putOff{n.child[i], near})
			}
		}
	}
	return found
}
