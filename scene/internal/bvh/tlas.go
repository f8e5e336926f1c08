package bvh

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
)

// A TLASNode is a node of a hierarchy over instances. Its children's boxes grow with time at the
// speed of the fastest thing in them, so one hierarchy serves rays of any time. The last payload
// holds both speeds, by packPair. A leaf's reference is leafBit and the index of its bounds.
type TLASNode = nodeOrTriangle

// StartTop begins a walk through a TLAS, at reference zero.
func StartTop(stack *Stack) {
	stack.Reset()
	stack.Push(finished)
}

// DescendTop walks a Valid query from a reference to the next Leaf whose box it enters at a time,
// before a distance, or to Finished. [Resume] gives the reference from which to go on.
//
// It prepares the ray anew each time. A GPU has no registers in which to keep that while it walks an instance.
func DescendTop(nodes []TLASNode, at uint32, stack *Stack, q *Query, time, to float32) uint32 {
	s := newSlab(q.Origin, q.Direction)
	if checkAlignment(nodes); time == 0 {
		return s.descend(nodes, at, stack, sortKey(q.From), farKey(to), false, 0)
	}
	return s.descend(nodes, at, stack, sortKey(q.From), farKey(to), true, kernel.Abs(time))
}

// A MovingBounds is the box around an instance, or several.
type MovingBounds struct {
	Lo, Hi kernel.Vec3
	Speed  float32 // of its fastest point
}

// Join makes m the bounds around two others.
func (m *MovingBounds) Join(a, b *MovingBounds) {
	m.Lo = kernel.Vec3{X: min(a.Lo.X, b.Lo.X), Y: min(a.Lo.Y, b.Lo.Y), Z: min(a.Lo.Z, b.Lo.Z)}
	m.Hi = kernel.Vec3{X: max(a.Hi.X, b.Hi.X), Y: max(a.Hi.Y, b.Hi.Y), Z: max(a.Hi.Z, b.Hi.Z)}
	m.Speed = max(a.Speed, b.Speed)
}

// Holds reports whether another box lies within m's, at time zero.
func (m *MovingBounds) Holds(o *MovingBounds) bool {
	return o.Lo.X >= m.Lo.X && o.Lo.Y >= m.Lo.Y && o.Lo.Z >= m.Lo.Z && o.Hi.X <= m.Hi.X && o.Hi.Y <= m.Hi.Y && o.Hi.Z <= m.Hi.Z
}

// Area returns half of the box's surface.
func (m *MovingBounds) Area() float32 { return halfArea(m.Hi.X-m.Lo.X, m.Hi.Y-m.Lo.Y, m.Hi.Z-m.Lo.Z) }

// A TLASPlan is a hierarchy over instances. The zero value is ready to use.
type TLASPlan struct {
	instances int
	links     [][2]uint32    // the references in each node; a node comes before its children
	bounds    []MovingBounds // of each node
	cost      float32        // when it was built
}

// TLASNodes returns the number of nodes over n instances.
func TLASNodes(n int) int { return max(n-1, 1) }

// Write fills nodes with a hierarchy over at least one instance. It keeps the
// shape of the last one that it wrote, for as long as that fits them well.
func (p *TLASPlan) Write(nodes []TLASNode, instances []MovingBounds) {
	if p.instances != len(instances) || p.refit(nodes, instances) > maxCostGrowth*p.cost {
		p.build(instances)
		p.cost = p.refit(nodes, instances)
	}
}

// buildOver returns a hierarchy with one instance in each leaf.
func buildOver(instances []MovingBounds) hierarchy {
	refs := make([]primRef, len(instances))
	for i, m := range instances {
		refs[i] = newPrimRef(Box{[3]float32{m.Lo.X, m.Lo.Y, m.Lo.Z}, [3]float32{m.Hi.X, m.Hi.Y, m.Hi.Z}}, uint32(i))
	}
	h := build(refs, policy{maxLeaf: 1})
	h.reinsert()
	return h
}

func (p *TLASPlan) build(instances []MovingBounds) {
	h := buildOver(instances)
	*p = TLASPlan{instances: len(instances), bounds: make([]MovingBounds, TLASNodes(len(instances)))}
	p.links = make([][2]uint32, 0, len(p.bounds))
	var link func(n *node) uint32
	link = func(n *node) uint32 {
		at := len(p.links)
		if n.count > 0 && at > 0 {
			return leafBit | h.order[n.first]
		}
		p.links = p.links[:at+1]
		for i, c := range h.children(n) {
			p.links[at][i] = link(c)
		}
		return uint32(at)
	}
	link(&h.nodes[0])
}

// refit writes the nodes from the leaves up, and returns their SAH cost.
func (p *TLASPlan) refit(nodes []TLASNode, instances []MovingBounds) float32 {
	child := func(reference uint32) *MovingBounds {
		if reference >= leafBit {
			return &instances[reference&^leafBit]
		}
		return &p.bounds[reference]
	}
	var area, sum float32
	for i := len(p.links) - 1; i >= 0; i-- {
		n, links, both := &nodes[i], &p.links[i], &p.bounds[i]
		a, b := child(links[0]), child(links[1])
		ha, hb := a.write(&n[0], links[0]), b.write(&n[1], links[1])
		if links[0] == links[1] { // the only instance, which no ray should enter twice
			hb = kernel.Vec3{X: -huge, Y: -huge, Z: -huge}
		}
		n[2] = float4{packPair(ha.X, hb.X), packPair(ha.Y, hb.Y), packPair(ha.Z, hb.Z), math.Float32bits(packPair(a.Speed, b.Speed))}
		both.Join(a, b)
		area = both.Area()
		sum += area
	}
	return sum / max(area, tiny)
}

// write stores the box's centre, and returns its half sizes with their padding: once for
// its coordinates, as in Box.margin, and once for its size, as in Box.centreAndHalfSize.
func (m *MovingBounds) write(centre *float4, reference uint32) kernel.Vec3 {
	c, h := m.Lo.Add(m.Hi).Scale(0.5), m.Hi.Sub(m.Lo).Scale(0.5)
	room := float32(2 * padding * (kernel.Abs(c.X) + kernel.Abs(c.Y) + kernel.Abs(c.Z) + h.X + h.Y + h.Z))
	*centre = float4{c.X, c.Y, c.Z, reference}
	return kernel.Vec3{X: h.X + room, Y: h.Y + room, Z: h.Z + room}
}

// A Branch is a subtree of a BLAS, at which a query can begin.
type Branch struct {
	Root   uint32 // for Query.Root
	Bounds Box
}

// Open appends the branches below a root, of which a leaf has none.
func (t *BLAS) Open(branches []Branch, root uint32) []Branch {
	switch {
	case root >= leafBit:
	case len(t.nodes) > 0:
		n := &t.nodes[root]
		for i, p := 0, &n.planes; i < 8 && p[0][i] <= p[1][i]; i++ {
			branches = append(branches, Branch{n.child[i], Box{[3]float32{p[0][i], p[2][i], p[4][i]}, [3]float32{p[1][i], p[3][i], p[5][i]}}})
		}
	case len(t.binary) > 0 && t.binary[root][0].payload != t.binary[root][1].payload:
		n := &t.binary[root]
		halves := [2]kernel.Vec3{n[2].vec3(), n[2].seconds()}
		for i, half := range halves {
			lo, hi := n[i].vec3().Sub(half), n[i].vec3().Add(half)
			branches = append(branches, Branch{n[i].payload, Box{[3]float32{lo.X, lo.Y, lo.Z}, [3]float32{hi.X, hi.Y, hi.Z}}.padded()})
		}
	}
	return branches
}
