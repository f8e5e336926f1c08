package bvh

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
)

// A TopNode is a node of a hierarchy over instances. Its children's boxes grow
// with time at the speed of the fastest thing in them, so one hierarchy serves
// rays of any time.
type TopNode struct {
	centre [2]row // and the reference: a node, or leafBit and a slot
	half   [2]row // and the bits of the speed
}

// NextSlot continues a walk over instances, and returns the next whose box the
// query meets before limit, at a time. A walk begins with an empty stack and is
// over when it leaves the stack empty.
func NextSlot(nodes []TopNode, stack *kernel.Stack[uint32], q *Query, time, limit float32) (slot uint32, ok bool) {
	s := newSlab(q.Origin, q.Direction)
	time = kernel.Abs(time)
	at := uint32(0)
	if !stack.Empty() {
		at = stack.Pop()
	}
	for at < leafBit {
		n := kernel.Load(nodes, at)
		near0, in0 := s.enterAt(n.centre[0], n.half[0], time, rank(q.Min), rank(limit))
		near1, in1 := s.enterAt(n.centre[1], n.half[1], time, rank(q.Min), rank(limit))
		first, second := nearFirst(n.centre[0].word, n.centre[1].word, near0, near1, in0, in1)
		at = first
		if in0 && in1 && first != second {
			stack.Push(second)
		}
		if !in0 && !in1 {
			if stack.Empty() {
				return 0, false
			}
			at = stack.Pop()
		}
	}
	return at &^ leafBit, true
}

func (s *slab) enterAt(centre, half row, time float32, from, to int32) (int32, bool) {
	grown := math.Float32frombits(half.word) * time
	return s.enter(centre, half.a+grown, half.b+grown, half.c+grown, from, to)
}

// A Mover bounds an instance.
type Mover struct {
	Box   Box
	Speed float32 // of its fastest point
}

// A TopPlan is a hierarchy over instances. The zero value is ready to use.
type TopPlan struct {
	h    hierarchy
	cost float64 // when it was built
}

// TopNodes returns the number of nodes over n instances.
func TopNodes(n int) int { return max(n-1, 1) }

// Write fills nodes with a hierarchy over at least one mover. It keeps the
// shape of the last one that it wrote, for as long as that fits them well.
func (p *TopPlan) Write(nodes []TopNode, movers []Mover) {
	box := func(i uint32) Box { return movers[i].Box.padded() }
	if len(p.h.order) != len(movers) || p.h.refit(box) > decay*p.cost {
		refs := make([]ref, len(movers))
		for i := range refs {
			refs[i] = newRef(box(uint32(i)), uint32(i))
		}
		p.h = build(refs, policy{maxLeaf: 1})
		p.cost = p.h.cost()
	}
	next := uint32(0)
	var write func(n *node) (uint32, float32)
	write = func(n *node) (child uint32, speed float32) {
		if n.count > 0 && next > 0 {
			slot := p.h.order[n.first]
			return leafBit | slot, movers[slot].Speed
		}
		child = next
		next++
		for i, c := range p.h.children(n) {
			word, s := write(c)
			centre, half := c.bounds.centred()
			nodes[child].centre[i] = row{centre[0], centre[1], centre[2], word}
			nodes[child].half[i] = row{half[0], half[1], half[2], math.Float32bits(s)}
			speed = larger(speed, s)
		}
		return child, speed
	}
	write(&p.h.nodes[0])
}
