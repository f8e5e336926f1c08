package bvh

import (
	"math"
	"slices"
)

// A reinserter improves a hierarchy by moving subtrees to where they add the least
// area, after Bittner, Hapala and Havran, with the search of Meister and Bittner.
// Nearly all of a hierarchy's cost is in its few largest nodes, so it moves only
// those.
type reinserter struct {
	*hierarchy
	parent []uint32
	height []uint8
}

type candidate struct {
	node uint32
	gain float32 // the area saved on the way to it, or its own
}

// These are all tuning. They trade the time of a build for that of tracing.
const (
	reinsertPasses = 4

	// A pass moves a node for every itemsPerMove items, or in a small hierarchy
	// for every smallItemsPerMove, up to smallMoves.
	itemsPerMove                  = 100
	smallItemsPerMove, smallMoves = 16, 256

	batchGrowth    = 4 // a batch has this many times fewer nodes than came before it
	searchesInTurn = 32

	areaStep     = 0.7        // by which largest lowers its threshold in each round
	minGain      = 1.0 / 1024 // of the parent's area, for a move to be worth making
	searchBudget = 2048       // nodes that one search may visit
)

func (h *hierarchy) reinsert() {
	count := max(len(h.order)/itemsPerMove, min(len(h.order)/smallItemsPerMove, smallMoves))
	if count < 2 {
		return
	}
	g := reinserter{hierarchy: h, parent: make([]uint32, len(h.nodes)), height: make([]uint8, len(h.nodes))}
	var link func(at uint32, depth int)
	link = func(at uint32, depth int) {
		if n := &g.nodes[at]; n.count == 0 {
			g.both(n, depth, link)
			g.linkChildren(at)
			g.height[at] = 1 + max(g.height[n.first], g.height[n.first+1])
		}
	}
	link(0, 0)
	for range reinsertPasses {
		// The largest nodes get in each other's way, so batches start small.
		list := g.largest(count)
		for done := 0; done < len(list); {
			next := min(done+1+done/batchGrowth, len(list))
			g.improve(list[done:next])
			done = next
		}
	}
}

// improve searches for each node of a batch at the same time, and then moves those for which the way is still clear.
func (g *reinserter) improve(batch []uint32) {
	targets := make([]uint32, len(batch)) // zero for none
	InTurns((len(batch)+searchesInTurn-1)/searchesInTurn, func(turn int) {
		for i := turn * searchesInTurn; i < min((turn+1)*searchesInTurn, len(batch)); i++ {
			targets[i] = g.search(batch[i])
		}
	})
	changed := map[uint32]bool{}
	for i, to := range targets {
		from := batch[i]
		if to == 0 || changed[from] || changed[to] || changed[g.parent[from]] || !g.mayMove(from, to) {
			continue
		}
		changed[g.parent[from]], changed[sibling(from)], changed[to] = true, true, true
		g.move(from, to)
	}
}

// mayMove reports whether a node can become the sibling of another, which is not below it, within the limit of depth.
func (g *reinserter) mayMove(from, to uint32) bool {
	depth := 1 + int(max(g.height[from], g.height[to]))
	for at := to; at != 0; at = g.parent[at] {
		if depth++; at == from {
			return false
		}
	}
	return g.parent[from] != 0 && to != sibling(from) && depth < maxDepth
}

func (g *reinserter) linkChildren(at uint32) {
	if n := &g.nodes[at]; n.count == 0 {
		g.parent[n.first], g.parent[n.first+1] = at, at
	}
}

// sibling relies on pairs of nodes starting at odd indices.
func sibling(at uint32) uint32 { return ((at - 1) ^ 1) + 1 }

// largest returns about n of the nodes with the most area, largest first.
func (g *reinserter) largest(n int) []uint32 {
	list := []candidate{{0, g.nodes[0].bounds.area()}}
	var taken []candidate
	for least := list[0].gain; len(taken) < n && len(list) > 0; least *= areaStep {
		var waiting []candidate
		for i := 0; i < len(list) && len(taken) < 2*n; i++ {
			c := list[i]
			if c.gain < least && least > tiny {
				waiting = append(waiting, c)
				continue
			}
			taken = append(taken, c)
			if p := &g.nodes[c.node]; p.count == 0 {
				list = append(list, candidate{p.first, g.nodes[p.first].bounds.area()}, candidate{p.first + 1, g.nodes[p.first+1].bounds.area()})
			}
		}
		list = waiting
	}
	// No other core can work meanwhile, and integers sort several times as fast as structs.
	keys := make([]uint64, len(taken))
	for i, c := range taken {
		keys[i] = uint64(^math.Float32bits(c.gain))<<32 | uint64(i)
	}
	slices.Sort(keys)
	nodes := make([]uint32, len(keys))
	for i, key := range keys {
		nodes[i] = taken[uint32(key)].node
	}
	return nodes[1:]
}

// search finds the best new sibling for a node, or zero if none is better than its own.
func (g *reinserter) search(from uint32) (to uint32) {
	box := g.nodes[from].bounds
	area, parent := box.area(), g.parent[from]
	if parent == 0 {
		return 0
	}
	// freed is the area saved so far by taking the node out, and rest is what
	// remains of the pivot without it.
	freed := g.nodes[parent].bounds.area()
	best, budget := freed*minGain, searchBudget
	pending := make([]candidate, 0, maxDepth+2)
	rest := g.nodes[sibling(from)].bounds
	for pivot, other := parent, sibling(from); ; pivot, other = g.parent[pivot], sibling(pivot) {
		pending = append(pending[:0], candidate{other, freed})
		for ; len(pending) > 0 && budget > 0; budget-- {
			c := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			if c.gain-area <= best {
				continue
			}
			n := &g.nodes[c.node]
			gain := c.gain - joinedArea(&n.bounds, &box)
			if gain > best {
				best, to = gain, c.node
			}
			if gain += n.bounds.area(); n.count == 0 {
				pending = append(pending, candidate{n.first, gain}, candidate{n.first + 1, gain})
			}
		}
		if pivot == 0 {
			break
		}
		if pivot != parent {
			rest.grow(&g.nodes[other].bounds.Lo, &g.nodes[other].bounds.Hi)
			freed += g.nodes[pivot].bounds.area() - rest.area()
		}
	}
	return to
}

func joinedArea(a, b *Box) float32 {
	return halfArea(
		max(a.Hi[0], b.Hi[0])-min(a.Lo[0], b.Lo[0]),
		max(a.Hi[1], b.Hi[1])-min(a.Lo[1], b.Lo[1]),
		max(a.Hi[2], b.Hi[2])-min(a.Lo[2], b.Lo[2]))
}

// move makes a node the sibling of another. Its old sibling takes their
// parent's place, and the new one the old one's.
func (g *reinserter) move(from, to uint32) {
	parent, other := g.parent[from], sibling(from)
	for _, step := range [2][2]uint32{{parent, other}, {other, to}} {
		g.nodes[step[0]], g.height[step[0]] = g.nodes[step[1]], g.height[step[1]]
		g.linkChildren(step[0])
	}
	g.nodes[to] = node{first: min(from, other)}
	g.linkChildren(to)
	g.refitAbove(to)
	g.refitAbove(g.parent[parent])
}

// refitAbove recomputes a node and those above it, as far as they change.
func (g *reinserter) refitAbove(at uint32) {
	for ; ; at = g.parent[at] {
		n := &g.nodes[at]
		bounds, height := g.nodes[n.first].bounds, 1+max(g.height[n.first], g.height[n.first+1])
		bounds.grow(&g.nodes[n.first+1].bounds.Lo, &g.nodes[n.first+1].bounds.Hi)
		same := bounds == n.bounds && height == g.height[at]
		if n.bounds, g.height[at] = bounds, height; same || at == 0 {
			return
		}
	}
}
