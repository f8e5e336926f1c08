package bvh

import (
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// A hierarchy is a binary tree of boxes, from which every layout is written.
type hierarchy struct {
	nodes []node   // the root is first; some are unused
	order []uint32 // the items, leaf by leaf; some places are unused
	tally
}

// A tally counts leaves, and the items in them.
type tally struct{ leaves, items int }

// A node is a leaf of count items from order[first], or, with no count, the
// parent of nodes[first] and nodes[first+1].
type node struct {
	bounds       Box
	first, count uint32
}

// children returns a node's two children. A root that is a leaf stands for both.
func (h *hierarchy) children(n *node) [2]*node {
	if n.count > 0 {
		return [2]*node{n, n}
	}
	return [2]*node{&h.nodes[n.first], &h.nodes[n.first+1]}
}

// A census counts what lies below a node.
type census struct {
	interior uint32 // nodes that are not leaves
	items    uint32
}

// takeCensus returns, for each node, what lies below it.
func (h *hierarchy) takeCensus() []census {
	below := make([]census, len(h.nodes))
	var count func(at uint32, depth int)
	count = func(at uint32, depth int) {
		n := &h.nodes[at]
		if n.count > 0 {
			below[at].items = n.count
			return
		}
		h.both(n, depth, count)
		for child := n.first; child < n.first+2; child++ {
			below[at].items += below[child].items
			if h.nodes[child].count == 0 {
				below[at].interior += 1 + below[child].interior
			}
		}
	}
	count(0, 0)
	return below
}

// A policy holds the costs of the surface area heuristic.
type policy struct {
	maxLeaf  int
	shift    uint32  // items are tested 1<<shift at a time
	nodeCost float32 // against that of one such test; zero makes every leaf that fits
}

func (p policy) tests(items int) float32 { return float32((items + 1<<p.shift - 1) >> p.shift) }

// A builder holds what the goroutines of one build share.
type builder struct {
	policy
	hierarchy
	refs       []primRef
	corners    func(item uint32) [3][3]float32
	minOverlap float32       // the area that children must share before triangles are cut
	used       atomic.Uint32 // of nodes
	group      sync.WaitGroup
	forks      chan struct{}
	tallyLock  sync.Mutex
}

// A worker builds one subtree.
type worker struct {
	*builder
	bins      bins
	next, end uint32 // the nodes that it has taken and not used
	made      tally
}

// A span is the part of builder.refs that belongs to a node: its items,
// and from to until end room for those that cutting triangles adds.
type span struct{ from, to, end int }

func (s span) len() int { return s.to - s.from }

// build makes a hierarchy by the binned surface area heuristic. It reorders
// refs, of which there is at least one. The shape does not depend on the
// number of threads.
func build(refs []primRef, p policy) hierarchy { return buildCutting(slices.Clip(refs), p, nil) }

// buildCutting is build for triangles, which it may cut until the capacity of refs is used.
func buildCutting(refs []primRef, p policy, corners func(item uint32) [3][3]float32) hierarchy {
	most := cap(refs)
	b := &builder{policy: p, refs: refs[:most], corners: corners, forks: make(chan struct{}, partsPerCPU*(runtime.GOMAXPROCS(0)-1))}
	b.nodes = make([]node, 2*most+(most/(forkAbove/2)+1)*nodeBatch)
	b.order = make([]uint32, most)
	b.used.Store(1)
	b.buildSubtree(&b.nodes[0], span{0, len(refs), most}, 0)
	b.group.Wait()
	b.nodes = b.nodes[:b.used.Load()]
	return b.hierarchy
}

func (b *builder) buildSubtree(n *node, s span, depth int) {
	w := &worker{builder: b}
	w.split(n, s, depth)
	b.tallyLock.Lock()
	defer b.tallyLock.Unlock()
	b.tally = tally{b.leaves + w.made.leaves, b.items + w.made.items}
}

// nodeBatch is how many nodes a worker takes at once. It is tuning, but must be
// even, so that siblings stay side by side.
const nodeBatch = 32

func (w *worker) split(n *node, s span, depth int) {
	refs := w.refs[s.from:s.to]
	var all, centres primRef
	measure(refs, &all, &centres)
	n.bounds = all.box()
	if depth == 0 {
		w.minOverlap = minOverlap * n.bounds.area()
	}
	left, right, ok := w.divide(s, &n.bounds, &centres, depth)
	if !ok {
		n.first, n.count = uint32(s.from), uint32(len(refs))
		w.made = tally{w.made.leaves + 1, w.made.items + len(refs)}
		for i := range refs {
			w.order[s.from+i] = refs[i].item &^ itemTag
		}
		return
	}
	if w.next == w.end {
		w.end = w.used.Add(nodeBatch)
		w.next = w.end - nodeBatch
	}
	n.first = w.next
	w.next += 2
	if min(left.len(), right.len()) < forkAbove || !w.fork(&w.nodes[n.first], left, depth+1) {
		w.split(&w.nodes[n.first], left, depth+1)
	}
	w.split(&w.nodes[n.first+1], right, depth+1)
}

func (b *builder) fork(n *node, s span, depth int) bool {
	select {
	case b.forks <- struct{}{}:
	default:
		return false
	}
	b.group.Go(func() {
		b.buildSubtree(n, s, depth)
		<-b.forks
	})
	return true
}

// divide arranges a node's items as those of two children, unless it should be a leaf.
func (w *worker) divide(s span, bounds *Box, centres *primRef, depth int) (left, right span, ok bool) {
	refs := w.refs[s.from:s.to]
	fits := len(refs) <= w.maxLeaf
	if len(refs) == 1 || fits && w.nodeCost == 0 {
		return left, right, false
	}
	first := len(refs) / 2
	// Near the limit of depth, only halving is sure to end in time.
	if depth+bits.Len(uint(len(refs))) < maxDepth {
		g := newGrid(centres, min(maxBins, 2+len(refs)))
		w.bins.fill(refs, &g, w.shift)
		axis, bin, cost := w.bins.cheapest(&g)
		area := bounds.area()
		if fits && (bin == 0 || area*w.tests(len(refs)) <= float32(area*w.nodeCost)+cost) {
			return left, right, false
		}
		if bin > 0 && s.end > s.to && area > w.minOverlap {
			a, b := w.bins.sides(&g, axis, bin)
			if overlap(&a, &b) > w.minOverlap {
				if left, right, ok = w.splitSpace(s, bounds, cost); ok {
					return left, right, true
				}
			}
			left, right = w.share(s, partitionAt(refs, &g, axis, bin), [2]int{}, [2]*Box{&a, &b})
			return left, right, true
		}
		if bin > 0 {
			first = partitionAt(refs, &g, axis, bin)
		}
	} else if fits {
		return left, right, false
	}
	middle := s.from + first
	return span{s.from, middle, middle}, span{middle, s.to, s.to}, true
}

// share makes two spans of one whose first items are the left one's. Each ends with places for
// some more items. The room that remains goes to them by area, since it is large boxes that are cut.
func (w *worker) share(s span, first int, more [2]int, boxes [2]*Box) (left, right span) {
	room, second := s.end-s.to-more[0]-more[1], s.len()-first
	a, b := float64(boxes[0].area()), float64(boxes[1].area())
	gap := more[0] + int(float64(room)*a/(a+b+tiny))
	middle, moved := s.from+first, min(gap, second)
	copy(w.refs[s.to+gap-moved:], w.refs[middle:middle+moved])
	return span{s.from, middle + more[0], middle + gap}, span{middle + gap, s.to + gap + more[1], s.end}
}

// maxCostGrowth is how many times its first cost a refitted hierarchy may
// reach before it is built again. It is tuning.
const maxCostGrowth = 1.5

// refit recomputes every box from those of the items, and returns the cost.
func (h *hierarchy) refit(box func(item uint32) Box) float64 {
	var fit func(n *node)
	fit = func(n *node) {
		b := emptyBox()
		if n.count == 0 {
			for _, c := range h.children(n) {
				fit(c)
				b.grow(&c.bounds.Lo, &c.bounds.Hi)
			}
		} else {
			for _, item := range h.order[n.first:][:n.count] {
				c := box(item)
				b.grow(&c.Lo, &c.Hi)
			}
		}
		n.bounds = b
	}
	fit(&h.nodes[0])
	return h.cost()
}

// cost returns the expected number of tests for a ray that hits the root, counting
// a node and a triangle alike. A root with no area counts as having a tiny one.
func (h *hierarchy) cost() float64 {
	var sum func(n *node) float64
	sum = func(n *node) float64 {
		if n.count > 0 {
			return float64(n.bounds.area()) * float64(n.count)
		}
		return float64(n.bounds.area()) + sum(&h.nodes[n.first]) + sum(&h.nodes[n.first+1])
	}
	return sum(&h.nodes[0]) / max(float64(h.nodes[0].bounds.area()), tiny*tiny)
}
