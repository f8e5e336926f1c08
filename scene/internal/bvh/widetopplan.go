package bvh

import (
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/kernel"
)

// A WideTLASPlan is a [TLASPlan] for the wide layout. The zero value is ready to use.
type WideTLASPlan struct {
	instances int
	links     []wideLinks    // a node comes before its children
	bounds    []MovingBounds // of each node
	cost      float32        // when it was built
}

// wideLinks are the parts of a node that a refit keeps.
type wideLinks struct {
	count        int
	child, order [8]uint32
}

// Fit makes the plan a hierarchy over at least one instance. It keeps the
// shape that it has, for as long as that fits them well.
func (p *WideTLASPlan) Fit(instances []MovingBounds) {
	if p.instances == len(instances) && p.refit(instances) <= maxCostGrowth*p.cost {
		return
	}
	h := buildOver(instances)
	wide := collapse(&h, h.takeCensus())
	*p = WideTLASPlan{instances: len(instances), links: make([]wideLinks, len(wide.groups)), bounds: make([]MovingBounds, len(wide.groups))}
	for i := range wide.groups {
		g := &wide.groups[i]
		for j, child := range g.child[:g.count] {
			if child >= leafBit {
				g.child[j] = leafBit | h.order[h.nodes[g.node[j]].first]
			}
		}
		p.links[i] = wideLinks{g.count, g.child, g.nodeOrder()}
	}
	p.cost = p.refit(instances)
}

func (p *WideTLASPlan) child(instances []MovingBounds, reference uint32) *MovingBounds {
	if reference >= leafBit {
		return &instances[reference&^leafBit]
	}
	return &p.bounds[reference]
}

// refit bounds the nodes from the leaves up, and returns their SAH cost.
func (p *WideTLASPlan) refit(instances []MovingBounds) float32 {
	var area, sum float32
	for i := len(p.links) - 1; i >= 0; i-- {
		// This is Join, in registers, and with the highs negated since Go's min is quicker than its max.
		links, all := &p.links[i], &p.bounds[i]
		lo, hi, speed := nothing.Lo, nothing.Lo, float32(0)
		for _, reference := range links.child[:links.count] {
			m := p.child(instances, reference)
			lo = kernel.Vec3{X: min(lo.X, m.Lo.X), Y: min(lo.Y, m.Lo.Y), Z: min(lo.Z, m.Lo.Z)}
			hi = kernel.Vec3{X: min(hi.X, -m.Hi.X), Y: min(hi.Y, -m.Hi.Y), Z: min(hi.Z, -m.Hi.Z)}
			speed = min(speed, -m.Speed)
		}
		all.Lo, all.Hi, all.Speed = lo, hi.Neg(), -speed
		area = all.Area()
		sum += area
	}
	return sum / max(area, tiny)
}

// Size returns the bytes that Write needs.
func (p *WideTLASPlan) Size() int {
	return len(p.links)*int(unsafe.Sizeof(movingNode{})) + p.instances*int(unsafe.Sizeof(TopLeaf{}))
}

// Write lays the hierarchy out in memory, which starts at a multiple of 64. The instances are
// those that it was fitted to, relative to an origin. The caller fills in a leaf for each.
func (p *WideTLASPlan) Write(memory []byte, origin geom.Vec, instances []MovingBounds) WideTLAS {
	nodes, rest := carve[movingNode](memory[:p.Size()], len(p.links))
	leaves, _ := carve[TopLeaf](rest, p.instances)
	const perTurn = 256 // tuning
	InTurns((len(nodes)+perTurn-1)/perTurn, func(turn int) {
		for i := turn * perTurn; i < min((turn+1)*perTurn, len(nodes)); i++ {
			p.writeNode(&nodes[i], &p.links[i], instances)
		}
	})
	return WideTLAS{origin, nodes, leaves}
}

func (p *WideTLASPlan) writeNode(n *movingNode, links *wideLinks, instances []MovingBounds) {
	n.child, n.order = links.child, links.order
	for i := range 8 {
		m, room := &nothing, float32(0)
		if i < links.count {
			m = p.child(instances, links.child[i])
			room = m.room()
		}
		n.planes[0][i], n.planes[2][i], n.planes[4][i] = m.Lo.X-room, m.Lo.Y-room, m.Lo.Z-room
		n.planes[1][i], n.planes[3][i], n.planes[5][i] = m.Hi.X+room, m.Hi.Y+room, m.Hi.Z+room
		n.speed[i] = m.Speed
	}
}

// nothing is the bounds that no ray enters.
var nothing = MovingBounds{Lo: kernel.Vec3{X: huge, Y: huge, Z: huge}, Hi: kernel.Vec3{X: -huge, Y: -huge, Z: -huge}}

// room returns the padding that the box needs on each side. It is at least what write gives it.
func (m *MovingBounds) room() float32 {
	return 2 * padding * (kernel.Abs(m.Lo.X+m.Hi.X) + kernel.Abs(m.Lo.Y+m.Hi.Y) + kernel.Abs(m.Lo.Z+m.Hi.Z) +
		(m.Hi.X - m.Lo.X) + (m.Hi.Y - m.Lo.Y) + (m.Hi.Z - m.Lo.Z))
}
