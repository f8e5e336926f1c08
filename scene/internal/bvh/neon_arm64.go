//go:build !purego

package bvh

import "math/bits"

// A neonWalk is a walk of the wide layout that the assembly can leave and take up again. The
// assembly tests boxes, and takes steps 1 and 2 of raySpace.intersect for four triangles at
// once. Go finishes the one or two triangles that pass.
type neonWalk struct {
	slab   slab
	space  raySpace
	lanes  uint64 // for Query.Any the bytes 0 to 7, which replace a node's order; see sortForShadows
	height uint32
	stack  [neonDepth]struct {
		child uint32
		near  int32 // less slackULPs
	}
}

// neonDepth is tuning. Go clears the stack for each ray, and a deeper walk is left to walkWide.
const neonDepth = 48

func (t *BLAS) traceVectors(q *Query, filters *[]Filter, best *Hit) (found bool) {
	if len(t.nodes) == 0 || !q.Valid() {
		return t.tracePortable(q, filters, best)
	}
	var w neonWalk
	w.slab = newSlab(q.Origin, q.Direction)
	w.space = newRaySpace(q.Origin, q.Direction)
	if q.Any {
		w.lanes = 0x0706050403020100
	}
	w.stack[0].child = q.Root
	for w.height = 1; w.height > 0; { // the root is on the stack
		packet, lanes := nextPacket(t, &w, sortKey(q.Min), sortKey(best.Distance))
		if lanes == 0 {
			return w.height > 0 && t.walkWide(q, filters, best) || found
		}
		for ; lanes != 0; lanes &= lanes - 1 {
			lane := uint32(bits.TrailingZeros64(lanes) / 16)
			found = t.intersectLane(&w.space, q, filters, best, 4*packet+lane) || found
		}
		if found && q.Any {
			break
		}
	}
	return found
}

// nextPacket walks, between two sort keys, to the next packet with triangles that the ray
// may hit, and sets bit 16i of lanes if lane i has one. With no lanes the walk is over.
// If its height is not zero then, the stack was full or an index out of range.
//
//go:noescape
func nextPacket(t *BLAS, w *neonWalk, from, to int32) (packet uint32, lanes uint64)
