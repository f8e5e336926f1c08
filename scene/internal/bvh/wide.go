package bvh

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
)

// wideDepth is the room on a wide walk's stack: each level leaves at most
// seven children, and the assembly writes eight at a time. Four more make it
// a multiple of eight, which keeps the assembly's second array aligned.
const wideDepth = 7*maxDepth + 12

// tracePortable is Trace without vector instructions.
func (t *BLAS) tracePortable(q *Query, filters *[]Filter, best *Hit) bool {
	if len(t.nodes) == 0 {
		return q.Valid() && t.traceBinary(q, filters, best)
	}
	return q.Valid() && t.walkWide(q, filters, best)
}

// A putOff is a child on the stack of a portable walk, and the sort key of the distance at which the ray enters it.
type putOff struct {
	child uint32
	near  int32
}

// walkWide is the portable walk of the wide layout.
func (t *BLAS) walkWide(q *Query, filters *[]Filter, best *Hit) (found bool) {
	s := newSlab(q.Origin, q.Direction)
	f := newRaySpace(q.Origin, q.Direction)
	sx, sy, sz := math.Float32bits(s.inv.X)>>31, math.Float32bits(s.inv.Y)>>31, math.Float32bits(s.inv.Z)>>31
	octant := 3 * (sx | sy<<1 | sz<<2)
	stack := make([]putOff, 1, 48) // tuning: a deeper walk moves it to the heap
	stack[0].child = q.Root
	for len(stack) > 0 {
		e := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		from, to := sortKey(q.Min), sortKey(best.Distance)
		if e.near > to+slackULPs {
			continue
		}
		if e.child >= leafBit {
			for lane := range uint32(4) {
				found = t.intersectLane(&f, q, filters, best, e.child&^leafBit*4+lane) || found
			}
			if found && q.Any {
				break
			}
			continue
		}
		n := &t.nodes[e.child]
		for place, order := range n.order {
			i := order >> octant & 7
			if q.Any {
				i = uint32(place) // see sortForShadows
			}
			near := max(from, sortKey(n.planes[sx][i]*s.inv.X+s.shift.X),
				sortKey(n.planes[2+sy][i]*s.inv.Y+s.shift.Y), sortKey(n.planes[4+sz][i]*s.inv.Z+s.shift.Z))
			far := min(to, sortKey(n.planes[1-sx][i]*s.inv.X+s.shift.X),
				sortKey(n.planes[3-sy][i]*s.inv.Y+s.shift.Y), sortKey(n.planes[5-sz][i]*s.inv.Z+s.shift.Z))
			if near <= far+slackULPs {
				stack = append(stack, putOff{n.child[i], near})
			}
		}
	}
	return found
}

// intersectLane tests one triangle of a packet.
func (t *BLAS) intersectLane(f *raySpace, q *Query, filters *[]Filter, best *Hit, primitive uint32) bool {
	p, lane := &t.packets[primitive/4], primitive%4
	if !p.holds(lane) {
		return false
	}
	c := nodeOrTriangle{p.row(0, lane), p.row(1, lane), p.row(2, lane)}
	d := f.intersect(&c, c[f.kx], c[f.ky], c[f.kz])
	return d >= q.Min && d <= best.Distance && best.consider(q, filters, kernel.Abs(d), p.slot[lane], p.index[lane], primitive)
}

func (p *packet) holds(lane uint32) bool { return !kernel.IsNaN(p.vertex[0][0][lane]) }

func (p *packet) row(axis, lane uint32) float4 {
	v := &p.vertex[axis]
	return float4{v0: v[0][lane], v1: v[1][lane], v2: v[2][lane]}
}

func (p *packet) vertices(lane uint32) (a, b, c kernel.Vec3) {
	x, y, z := p.row(0, lane), p.row(1, lane), p.row(2, lane)
	return kernel.Vec3{X: x.v0, Y: y.v0, Z: z.v0}, kernel.Vec3{X: x.v1, Y: y.v1, Z: z.v1}, kernel.Vec3{X: x.v2, Y: y.v2, Z: z.v2}
}

// Index returns the Triangle.Index of a primitive.
func (t *BLAS) Index(primitive uint32) uint32 {
	if len(t.binary) > 0 {
		return t.binary[primitive][1].payload
	}
	return t.packets[primitive/4].index[primitive%4]
}

// Each calls visit with the slot and the primitive of every triangle.
func (t *BLAS) Each(visit func(slot, primitive uint32)) {
	visit = t.once(visit)
	for i := range t.packets {
		p := &t.packets[i]
		for lane := uint32(0); lane < 4 && p.holds(lane); lane++ {
			visit(p.slot[lane], uint32(i)*4+lane)
		}
	}
	if len(t.binary) > 0 {
		// The root's spare payload is the number of nodes.
		for i := t.binary[0][2].payload; i < uint32(len(t.binary)); i++ {
			visit(t.binary[i][0].payload, i)
		}
	}
}
