package bvh

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
)

// A slab is a ray prepared for the slab test against axis-aligned bounds.
type slab struct {
	inv, shift kernel.Vec3 // the distance to a plane p is p·inv + shift
}

func newSlab(o, d kernel.Vec3) slab {
	inv := reciprocal(d)
	return slab{inv, kernel.Vec3{X: -o.X * inv.X, Y: -o.Y * inv.Y, Z: -o.Z * inv.Z}}
}

// sortKey orders distances as integers, which is right wherever the result is not
// negative. Adding one adds a ULP, and recent GPUs take the least of three
// integers in one instruction.
func sortKey(t float32) int32 { return int32(math.Float32bits(t)) }

// farKey is the sortKey of the farthest distance that matters, with room for rounding.
func farKey(t float32) int32 { return sortKey(t) + slackULPs }

// limitOf undoes farKey.
func limitOf(key int32) float32 { return math.Float32frombits(uint32(key - slackULPs)) }

// intersectBounds tests the box with a centre and half sizes, between two
// distances. Those, and the distance at which the ray enters, are sort keys; to is a farKey.
func (s *slab) intersectBounds(centre, half kernel.Vec3, from, to int32) (int32, bool) {
	x := mulAdd(centre.X, s.inv.X, s.shift.X)
	y := mulAdd(centre.Y, s.inv.Y, s.shift.Y)
	z := mulAdd(centre.Z, s.inv.Z, s.shift.Z)
	ix, iy, iz := kernel.Abs(s.inv.X), kernel.Abs(s.inv.Y), kernel.Abs(s.inv.Z)
	near := max(sortKey(mulAdd(-half.X, ix, x)), sortKey(mulAdd(-half.Y, iy, y)), sortKey(mulAdd(-half.Z, iz, z)), from)
	far := min(sortKey(mulAdd(half.X, ix, x)), sortKey(mulAdd(half.Y, iy, y)), sortKey(mulAdd(half.Z, iz, z)))
	return near, near <= min(far+slackULPs, to)
}

// nearestFirst orders two children so that the ray enters the first, if any.
func nearestFirst(a, b uint32, nearA, nearB int32, hitA, hitB bool) (first, second uint32) {
	if !hitA || hitB && nearB < nearA {
		return b, a
	}
	return a, b
}

// unpackSecond returns the second number of packPair. The first is x as it stands.
func unpackSecond(x float32) float32 { return math.Float32frombits(math.Float32bits(x) << 16) }

// seconds returns the second numbers of a row of pairs.
func (r float4) seconds() kernel.Vec3 {
	return kernel.Vec3{X: unpackSecond(r.v0), Y: unpackSecond(r.v1), Z: unpackSecond(r.v2)}
}

// finished is what a walk finds at the bottom of its stack.
const finished = math.MaxUint32

// A Stack holds what a walk has put off. An entry is a reference, under the sort key
// of the distance at which the ray enters it.
type Stack = kernel.Stack[uint64]

// branch returns the child to visit next, given whether and where the ray enters each. It
// puts off the other, or with neither takes what was put off last.
func branch(stack *Stack, a, b uint32, nearA, nearB int32, hitA, hitB bool) uint32 {
	first, second := nearestFirst(a, b, nearA, nearB, hitA, hitB)
	later := uint64(uint32(max(nearA, nearB)))<<32 | uint64(second)
	return uint32(stack.Step(uint64(first), later, hitA && hitB, !hitA && !hitB))
}

// descend walks from a reference to the next that is not a node. In a TLAS the boxes may grow for a time.
func (s *slab) descend(nodes []nodeOrTriangle, at uint32, stack *Stack, from, to int32, grow bool, time float32) uint32 {
	// A leaf's reference is beyond the nodes, so on a GPU one comparison both ends the loop and checks the load.
	for at < uint32(len(nodes)) {
		n := kernel.Load(nodes, at)
		a, b, half := n[0], n[1], n[2]
		halfA, halfB := half.vec3(), half.seconds()
		if grow {
			speeds := math.Float32frombits(half.payload)
			halfA, halfB = grown(halfA, speeds, time), grown(halfB, unpackSecond(speeds), time)
		}
		nearA, hitA := s.intersectBounds(a.vec3(), halfA, from, to)
		nearB, hitB := s.intersectBounds(b.vec3(), halfB, from, to)
		at = branch(stack, a.payload, b.payload, nearA, nearB, hitA, hitB)
	}
	if at < leafBit {
		panic("scene: a hierarchy is damaged")
	}
	return at
}

// checkAlignment makes the check that each load of a node would make otherwise. There is at least one.
func checkAlignment(nodes []nodeOrTriangle) { _ = kernel.Load(nodes[0][:], 0) }

// grown returns the half sizes of a box after it has grown for a time.
func grown(half kernel.Vec3, speed, time float32) kernel.Vec3 {
	return kernel.Vec3{X: mulAdd(speed, time, half.X), Y: mulAdd(speed, time, half.Y), Z: mulAdd(speed, time, half.Z)}
}

// Resume pops the next reference that the ray enters before a distance. Skipping what lies
// beyond the best hit pays here, just after a leaf, and not in the loop over nodes.
func Resume(stack *Stack, limit float32) uint32 { return resume(stack, farKey(limit)) }

func resume(stack *Stack, to int32) uint32 {
	for {
		if entry := stack.Pop(); int32(entry>>32) <= to {
			return uint32(entry)
		}
	}
}

func (t *BLAS) traceBinary(q *Query, filters *[]Filter, best *Hit) bool {
	if len(t.binary) == 0 {
		return false
	}
	binary := t.binary[:uint32(len(t.binary))] // which tells a GPU to keep the length in one register
	checkAlignment(binary)
	distance, primitive := nearest(binary, q, filters, best.Distance)
	if primitive == finished {
		return false
	}
	c := &binary[primitive]
	slot := q.Base + c[0].payload
	return best.yieldTo(Hit{distance, (*filters)[slot].Instance, c[1].payload, slot, primitive})
}

// nearest returns the first of a tree's hits up to a distance, or finished if there is none.
// It keeps no more of a hit than that, because a GPU's thread has no registers to spare.
func nearest(binary []nodeOrTriangle, q *Query, filters *[]Filter, limit float32) (distance float32, found uint32) {
	s := newSlab(q.Origin, q.Direction)
	f := newRaySpace(q.Origin, q.Direction)
	var stack Stack
	stack.Push(finished)
	found = finished
	to := farKey(limit) // kept in place of the limit, which is needed less often
	for at := q.Root; at != finished; at = resume(&stack, to) {
		if at = s.descend(binary, at, &stack, sortKey(q.From), to, false, 0); at == finished {
			break
		}
		for more := true; more; at += 1<<countBits - 1 { // the next primitive, and one fewer to follow
			primitive := at &^ leafBit >> countBits
			more = at&countMask > 0
			c := &binary[primitive]
			d := f.intersect(c, kernel.Load(c[:], f.kx), kernel.Load(c[:], f.ky), kernel.Load(c[:], f.kz))
			limit = limitOf(to)
			if !(d >= q.Min && d <= limit) || (!q.Passed || d == q.Min) && !q.sees((*filters)[q.Base+c[0].payload], d, c[1].payload) {
				continue
			}
			if d == limit && found != finished && c.rank(q, filters) >= binary[found].rank(q, filters) {
				continue
			}
			if to, found = farKey(kernel.Abs(d)), primitive; q.Any {
				return limitOf(to), found
			}
		}
	}
	return limitOf(to), found
}

// rank orders the triangles that a query hits at one distance.
func (c *nodeOrTriangle) rank(q *Query, filters *[]Filter) uint64 {
	return uint64((*filters)[q.Base+c[0].payload].Instance)<<32 | uint64(c[1].payload)
}
