package bvh

import (
	"math"
	"sync"
	"unsafe"
)

// A Triangle is three indices into a list of positions, and what a hit on it
// reports.
type Triangle struct {
	Corners     [3]uint32
	Slot, Index uint32
}

// A Plan is a hierarchy over triangles that can write itself as a [BLAS].
type Plan struct {
	layout    Layout
	positions [][3]float32
	triangles []Triangle
	h         hierarchy
	cost      float64  // when it was built; zero unless it can be refitted
	below     []census // for the binary layout
	wide      widePlan
}

// The largest leaf of each layout is what its format holds. A packet's four triangles
// cost one test, so a wide leaf that fits is never split. The binary node's cost is
// tuning: the threads of a GPU wait for the one with the most triangles, which makes a
// node's two box tests cheaper than one triangle test.
var policies = [...]policy{
	Binary: {maxLeaf: 1 << countBits, nodeCost: 0.7},
	Wide:   {maxLeaf: 4, shift: 2},
}

// NewPlan builds a hierarchy, on every core. It keeps the slices. There are at
// most MaxTriangles triangles, whose corners are in range and within
// MaxCoordinate of the origin.
func NewPlan(layout Layout, positions [][3]float32, triangles []Triangle) *Plan {
	p := draft(layout, positions, triangles)
	p.finish()
	return p
}

// Build writes the hierarchy of [NewPlan] into memory that it asks for. A GPU's memory takes a third
// as long to get as the hierarchy to build, so it asks as soon as it knows the size.
func Build(layout Layout, positions [][3]float32, triangles []Triangle, allocate func(bytes int) ([]byte, error)) (BLAS, error) {
	p := draft(layout, positions, triangles)
	var finishing sync.WaitGroup
	if finishing.Go(p.finish); layout == Wide {
		finishing.Wait()
	}
	memory, err := allocate(p.Size())
	if finishing.Wait(); err != nil {
		return BLAS{}, err
	}
	return p.Write(memory), nil
}

// draft splits the triangles into leaves, which settles the Size of the binary layout.
func draft(layout Layout, positions [][3]float32, triangles []Triangle) *Plan {
	p := &Plan{layout: layout, positions: positions, triangles: triangles}
	if len(triangles) == 0 {
		return p
	}
	room := 0
	// Cuts shorten a binary walk, but a wide one visits more nodes and packets with them.
	if layout == Binary && len(triangles) >= leastToCut {
		room = len(triangles) / roomDivisor
	}
	p.h = buildCutting(p.refs(room), policies[layout], p.corners)
	return p
}

func (p *Plan) finish() {
	if len(p.triangles) > 0 {
		p.h.reinsert()
		p.arrange()
	}
}

// NewRefittablePlan is NewPlan for triangles that will move.
func NewRefittablePlan(layout Layout, positions [][3]float32, triangles []Triangle) *Plan {
	p := &Plan{layout: layout, triangles: triangles}
	p.Refit(positions)
	return p
}

// Refit moves the vertices. It keeps the hierarchy's shape and reports true,
// unless that has become slow to trace, when it builds another.
func (p *Plan) Refit(positions [][3]float32) bool {
	p.positions = positions
	if len(p.triangles) == 0 || p.cost > 0 && p.h.refit(p.paddedBox) <= maxCostGrowth*p.cost {
		return true
	}
	p.h = build(p.refs(0), policies[p.layout])
	p.cost = p.h.cost()
	p.arrange()
	return false
}

func (p *Plan) box(triangle uint32) Box {
	t := &p.triangles[triangle].Corners
	a, b, c := &p.positions[t[0]], &p.positions[t[1]], &p.positions[t[2]]
	return Box{
		[3]float32{min(a[0], b[0], c[0]), min(a[1], b[1], c[1]), min(a[2], b[2], c[2])},
		[3]float32{max(a[0], b[0], c[0]), max(a[1], b[1], c[1]), max(a[2], b[2], c[2])},
	}
}

func (p *Plan) paddedBox(triangle uint32) Box { return p.box(triangle).padded() }

func (p *Plan) corners(triangle uint32) [3][3]float32 {
	t := &p.triangles[triangle].Corners
	return [3][3]float32{p.positions[t[0]], p.positions[t[1]], p.positions[t[2]]}
}

// refs returns the box of each triangle, in a slice with room for more.
func (p *Plan) refs(room int) []primRef {
	refs := make([]primRef, len(p.triangles), len(p.triangles)+room)
	inParallel(len(refs), func(from, to int) {
		for i := from; i < to; i++ {
			refs[i] = newPrimRef(p.paddedBox(uint32(i)), uint32(i))
		}
	})
	return refs
}

// arrange works out what the layout will hold.
func (p *Plan) arrange() {
	below := p.h.takeCensus()
	if p.layout == Wide {
		p.wide = collapse(&p.h, below)
		return
	}
	p.below = below
}

// interior returns the number of nodes in the binary layout, where a lone leaf has a root above it.
func (p *Plan) interior() int { return max(p.h.leaves-1, min(p.h.leaves, 1)) }

// entries returns the length of the binary layout.
func (p *Plan) entries() int { return p.interior() + p.h.items }

// Size returns the bytes that Write needs.
func (p *Plan) Size() int {
	if p.layout == Wide {
		return len(p.wide.groups)*int(unsafe.Sizeof(wideNode{})) + len(p.wide.leaves)*int(unsafe.Sizeof(packet{}))
	}
	return p.entries() * int(unsafe.Sizeof(nodeOrTriangle{}))
}

// Write lays the tree out in memory, which starts at a multiple of 64.
func (p *Plan) Write(memory []byte) (t BLAS) {
	if len(p.triangles) == 0 {
		return t
	}
	memory = memory[:p.Size()]
	if p.layout == Wide {
		t.nodes, memory = carve[wideNode](memory, len(p.wide.groups))
		t.packets, _ = carve[packet](memory, len(p.wide.leaves))
		p.writeWide(&t)
		return t
	}
	t.binary, _ = carve[nodeOrTriangle](memory, p.entries())
	p.writeBinary(t.binary)
	return t
}

// carve takes n values from the front of memory.
func carve[T any](memory []byte, n int) (values []T, rest []byte) {
	rest = memory[n*int(unsafe.Sizeof(values[0])):]
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), n), rest
}

func (p *Plan) writeBinary(binary []nodeOrTriangle) {
	var group sync.WaitGroup
	p.writeNode(&group, binary, 0, 0, census{1, uint32(p.interior())})
	group.Wait()
	binary[0][2].payload = uint32(p.interior())
}

// writeNode writes a subtree, depth first with siblings side by side. Its root goes in
// one entry, and the nodes and the triangles below it in those from next on. Large parts
// are left to goroutines of the group.
func (p *Plan) writeNode(group *sync.WaitGroup, binary []nodeOrTriangle, source, at uint32, next census) {
	out, n := &binary[at], &p.h.nodes[source]
	children := p.h.children(n)
	var half [2][3]float32
	for i, c := range children {
		reference := next.interior
		if c.count == 0 {
			next.interior++
		} else {
			reference = leafBit | next.items<<countBits | (c.count - 1)
			p.writeLeaf(binary[next.items:], c)
			if c != n {
				next.items += c.count
			}
		}
		var centre [3]float32
		centre, half[i] = c.bounds.centreAndHalfSize()
		out[i] = float4{centre[0], centre[1], centre[2], reference}
	}
	out[2] = float4{v0: packPair(half[0][0], half[1][0]), v1: packPair(half[0][1], half[1][1]), v2: packPair(half[0][2], half[1][2])}
	for i, c := range children {
		if c.count > 0 {
			continue
		}
		child, at, from := n.first+uint32(i), out[i].payload, next
		below := p.below[child]
		next = census{next.interior + below.interior, next.items + below.items}
		if below.items < forkAbove {
			p.writeNode(group, binary, child, at, from)
		} else {
			group.Go(func() { p.writeNode(group, binary, child, at, from) })
		}
	}
}

func (p *Plan) writeLeaf(out []nodeOrTriangle, leaf *node) {
	for i, item := range p.h.order[leaf.first:][:leaf.count] {
		t := &p.triangles[item]
		a, b, c := &p.positions[t.Corners[0]], &p.positions[t.Corners[1]], &p.positions[t.Corners[2]]
		out[i] = nodeOrTriangle{{a[0], b[0], c[0], t.Slot}, {a[1], b[1], c[1], t.Index}, {a[2], b[2], c[2], 0}}
	}
}

// packPair stores two positive numbers in one, each rounded up to about 8 bits. It
// returns the least number that is at least a and whose unpackSecond is at least b.
func packPair(a, b float32) float32 {
	low := (math.Float32bits(b) + 0xffff) >> 16
	return math.Float32frombits((math.Float32bits(a)+0xffff-low)&^0xffff | low)
}
