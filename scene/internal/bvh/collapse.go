package bvh

import (
	"math"
	"sync"
)

// A widePlan says which nodes of a hierarchy the wide layout keeps.
type widePlan struct {
	groups []group
	leaves []uint32 // nodes of the hierarchy, by packet
}

// A group is the children of one wide node.
type group struct {
	count int
	node  [8]uint32 // in the hierarchy
	child [8]uint32 // references
	// Bits 4k to 4k+3 of order are how many children come after this one for
	// a ray in octant k.
	order [8]uint32
}

// A collapser finds the wide nodes of least total area, by the dynamic
// programme of Ylitie, Karras and Laine.
type collapser struct {
	h     *hierarchy
	below []census
	widePlan
	// costs[n][i] is the least cost of node n as up to i+1 children.
	costs [][8]float32
}

func collapse(h *hierarchy, below []census) widePlan {
	c := collapser{h: h, below: below, costs: make([][8]float32, len(h.nodes))}
	c.computeCosts(0)
	c.emit()
	return c.widePlan
}

func (c *collapser) computeCosts(at uint32) {
	n := &c.h.nodes[at]
	if n.count > 0 {
		return
	}
	if min(c.below[n.first].items, c.below[n.first+1].items) < forkAbove {
		c.computeCosts(n.first)
		c.computeCosts(n.first + 1)
	} else {
		var group sync.WaitGroup
		group.Go(func() { c.computeCosts(n.first) })
		c.computeCosts(n.first + 1)
		group.Wait()
	}
	_, whole := c.distribute(n, 8)
	costs := &c.costs[at]
	costs[0] = whole + n.bounds.area()
	for i := 1; i < 7; i++ {
		_, cost := c.distribute(n, i+1)
		costs[i] = min(cost, costs[0])
	}
}

// distribute divides room for some children between the two sides of a node.
func (c *collapser) distribute(n *node, room int) (left int, cost float32) {
	a, b := &c.costs[n.first], &c.costs[n.first+1]
	best := uint64(math.MaxUint64)
	for i := 1; i < room; i++ {
		best = min(best, uint64(math.Float32bits(a[(i-1)&7]+b[(room-i-1)&7]))<<32|uint64(i))
	}
	return int(best & 7), math.Float32frombits(uint32(best >> 32))
}

// emit adds the wide nodes level by level. So the large nodes and packets, which most
// rays visit, share a few pages of memory.
func (c *collapser) emit() {
	for level := []uint32{0}; len(level) > 0; {
		first := len(c.groups)
		c.groups = append(c.groups, make([]group, len(level))...)
		groups := c.groups[first:]
		inParallel(len(level), func(from, to int) {
			for i := from; i < to; i++ {
				c.gather(&groups[i], level[i], 8)
				c.sortForShadows(&groups[i])
			}
		})
		level = level[:0]
		for i := range groups {
			g := &groups[i]
			for j, child := range g.node[:g.count] {
				if c.h.nodes[child].count > 0 {
					g.child[j] = leafBit | uint32(len(c.leaves))
					c.leaves = append(c.leaves, child)
				} else {
					g.child[j] = uint32(len(c.groups) + len(level))
					level = append(level, child)
				}
			}
		}
	}
}

// sortForShadows puts last the children that a search for any hit should try first:
// those with the most area for the number of nodes that a ray visits in them.
func (c *collapser) sortForShadows(g *group) {
	var worth [8]float32
	for i, child := range g.node[:g.count] {
		area := c.h.nodes[child].bounds.area()
		worth[i] = area / (1 + c.costs[child][0]/area)
		for j := i; j > 0 && worth[j] < worth[j-1]; j-- {
			worth[j], worth[j-1] = worth[j-1], worth[j]
			g.node[j], g.node[j-1] = g.node[j-1], g.node[j]
			g.order[j], g.order[j-1] = g.order[j-1], g.order[j]
		}
	}
}

// negativeOctants has a one in the place of each octant that runs down an axis.
var negativeOctants = [3]uint32{0x10101010, 0x11001100, 0x11110000}

// gather adds a node to a group, as up to room children.
func (c *collapser) gather(g *group, at uint32, room int) {
	n := &c.h.nodes[at]
	if n.count > 0 || room < 8 && c.costs[at][room-1] == c.costs[at][0] {
		g.node[g.count] = at
		g.count++
		return
	}
	left, _ := c.distribute(n, room)
	start := g.count
	c.gather(g, n.first, left)
	middle := g.count
	c.gather(g, n.first+1, room-left)

	// A ray takes the two sides in their order along the axis on which they
	// overlap least.
	a, b := &c.h.nodes[n.first].bounds, &c.h.nodes[n.first+1].bounds
	var secondFirst uint32
	widest := float32(-1)
	for k, octants := range negativeOctants {
		gap := (b.Lo[k] + b.Hi[k] - a.Lo[k] - a.Hi[k]) / (n.bounds.Hi[k] - n.bounds.Lo[k])
		if gap < 0 {
			gap, octants = -gap, octants^0x11111111
		}
		if gap > widest {
			widest, secondFirst = gap, octants
		}
	}
	for i := start; i < middle; i++ {
		g.order[i] += (secondFirst ^ 0x11111111) * uint32(g.count-middle)
	}
	for i := middle; i < g.count; i++ {
		g.order[i] += secondFirst * uint32(middle-start)
	}
}

func (p *Plan) writeWide(t *BLAS) {
	inParallel(len(t.nodes), func(from, to int) {
		for i := from; i < to; i++ {
			p.writeGroup(&t.nodes[i], &p.wide.groups[i])
		}
	})
	inParallel(len(t.packets), func(from, to int) {
		for i := from; i < to; i++ {
			p.writePacket(&t.packets[i], &p.h.nodes[p.wide.leaves[i]])
		}
	})
}

func (p *Plan) writeGroup(out *wideNode, g *group) {
	out.child, out.order = g.child, g.nodeOrder()
	for i := range 8 {
		box := emptyBox()
		if i < g.count {
			box = p.h.nodes[g.node[i]].bounds
		}
		for k := range 3 {
			out.planes[2*k][i], out.planes[2*k+1][i] = box.Lo[k], box.Hi[k]
		}
	}
}

// nodeOrder returns the group's order as a wideNode has it.
func (g *group) nodeOrder() (order [8]uint32) {
	for i := range 8 {
		place := uint32(i) * 0x11111111
		if i < g.count {
			place = g.order[i]
		}
		for octant := range 8 {
			order[place>>(4*octant)&7] |= uint32(i) << (3 * octant)
		}
	}
	return order
}

func (p *Plan) writePacket(out *packet, leaf *node) {
	nan := float32(math.NaN())
	none := [3]float32{nan, nan, nan}
	for lane := range uint32(4) {
		corners := [3]*[3]float32{&none, &none, &none}
		if lane < leaf.count {
			t := &p.triangles[p.h.order[leaf.first+lane]]
			corners = [3]*[3]float32{&p.positions[t.Corners[0]], &p.positions[t.Corners[1]], &p.positions[t.Corners[2]]}
			out.slot[lane], out.index[lane] = t.Slot, t.Index
		}
		for j, v := range corners {
			out.vertex[0][j][lane], out.vertex[1][j][lane], out.vertex[2][j][lane] = v[0], v[1], v[2]
		}
	}
}
