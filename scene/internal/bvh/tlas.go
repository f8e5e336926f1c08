package bvh

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
)

// A TLASNode is a node of a hierarchy over instances. Its children's boxes grow
// with time at the speed of the fastest thing in them, so one hierarchy serves
// rays of any time.
type TLASNode struct {
	centre [2]float4 // the payload is the child's reference: a node, or leafBit and the index of its bounds
	half   [2]float4 // half sizes; the payload is the bits of the speed
}

// A TopWalk is a ray on its way through a TLAS.
type TopWalk struct{ slab slab }

// StartTop begins a walk, at reference zero, for a Valid query.
func StartTop(q *Query, stack *Stack) TopWalk {
	stack.Reset()
	stack.Push(finished)
	return TopWalk{newSlab(q.Origin, q.Direction)}
}

// Descend walks from a reference to the next Leaf whose box the ray enters between two
// distances, at a time, or to Finished. [Resume] gives the reference from which to go on.
func (w *TopWalk) Descend(nodes []TLASNode, at uint32, stack *Stack, time, from, to float32) uint32 {
	time = kernel.Abs(time)
	for at < leafBit {
		n := kernel.Load(nodes, at)
		nearA, hitA := w.slab.intersectMoving(n.centre[0], n.half[0], time, sortKey(from), farKey(to))
		nearB, hitB := w.slab.intersectMoving(n.centre[1], n.half[1], time, sortKey(from), farKey(to))
		at = branch(stack, n.centre[0].payload, n.centre[1].payload, nearA, nearB, hitA, hitB)
	}
	return at
}

func (s *slab) intersectMoving(centre, half float4, time float32, from, to int32) (int32, bool) {
	speed := math.Float32frombits(half.payload)
	return s.intersectBounds(centre.vec3(), mulAdd(speed, time, half.v0), mulAdd(speed, time, half.v1), mulAdd(speed, time, half.v2), from, to)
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
		a.write(&n.centre[0], &n.half[0], links[0])
		b.write(&n.centre[1], &n.half[1], links[1])
		if links[0] == links[1] { // the only instance, which no ray should enter twice
			n.half[1] = float4{v0: -huge, v1: -huge, v2: -huge}
		}
		both.Join(a, b)
		area = both.Area()
		sum += area
	}
	return sum / max(area, tiny)
}

// write stores the box with its padding: once for its coordinates, as in Box.margin,
// and once for its size, as in Box.centreAndHalfSize.
func (m *MovingBounds) write(centre, half *float4, reference uint32) {
	c, h := m.Lo.Add(m.Hi).Scale(0.5), m.Hi.Sub(m.Lo).Scale(0.5)
	room := float32(2 * padding * (kernel.Abs(c.X) + kernel.Abs(c.Y) + kernel.Abs(c.Z) + h.X + h.Y + h.Z))
	*centre = float4{c.X, c.Y, c.Z, reference}
	*half = float4{h.X + room, h.Y + room, h.Z + room, math.Float32bits(m.Speed)}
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
		halves := [2]kernel.Vec3{n[2].vec3(), {X: unpackSecond(n[2].v0), Y: unpackSecond(n[2].v1), Z: unpackSecond(n[2].v2)}}
		for i, half := range halves {
			lo, hi := n[i].vec3().Sub(half), n[i].vec3().Add(half)
			branches = append(branches, Branch{n[i].payload, Box{[3]float32{lo.X, lo.Y, lo.Z}, [3]float32{hi.X, hi.Y, hi.Z}}.padded()})
		}
	}
	return branches
}
