//go:build !purego

package bvh

import (
	"math/bits"

	"golang.org/x/sys/cpu"
)

// hasAVX2 is set if the processor can run the assembly. Tests clear it.
var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

// A backlog is what the assembly leaves to Go. Its size, 64 bytes in all, is tuning.
type backlog struct {
	found bool
	// The portable walk must take over: there is no AVX2 or no wide node, the query may not be
	// Valid, or the backlog is full. Or an index is out of range, at which that walk panics.
	gaveUp bool
	// The triangles that need step 3, 6 or 7 of raySpace.intersect, or lie at Query.Min.
	// The order of testing never matters.
	count      uint8
	primitives [15]uint32
}

func (t *BLAS) traceVectors(q *Query, filters *[]Filter, best *Hit) bool {
	return walkAVX2(t, q, filters, best)
}

var _ = finishWide // only the assembly calls it

// finishWide does what walkAVX2 has left, and returns the result of Trace.
func finishWide(t *BLAS, q *Query, filters *[]Filter, best *Hit, left *backlog) bool {
	found := left.found
	if found && q.Any {
		return true
	}
	if left.count > 0 {
		f := newRaySpace(q.Origin, q.Direction)
		for _, primitive := range left.primitives[:left.count] {
			found = t.intersectLane(&f, q, filters, best, primitive) || found
		}
	}
	return left.gaveUp && t.tracePortable(q, filters, best) || found
}

func (t *WideTLAS) traceVectors(q *Query, filters *[]Filter, best *Hit, r *TopRay) bool {
	found, gaveUp := walkTopAVX2(t, q, filters, best, r)
	return gaveUp && t.tracePortable(q, filters, best, r) || found
}

var _ = enterInstance // only the assembly calls it

func enterInstance(r *TopRay, slot uint32) { r.Enter(slot) }

// compress[mask] lists the lanes whose bits are set, from the lowest.
//
//nolint:unused // walkAVX2 reads it
var compress = func() (table [256][8]uint8) {
	for mask := range table {
		for i, rest := 0, uint(mask); rest != 0; i, rest = i+1, rest&(rest-1) {
			table[mask][i] = uint8(bits.TrailingZeros(rest))
		}
	}
	return table
}()

func boundsOf(refs []primRef, all, centres *primRef) {
	if hasAVX2 {
		boundsAVX2(refs, all, centres)
	} else {
		boundsPortable(refs, all, centres)
	}
}

func (b *bins) sahCosts(refs []primRef, g *grid, shift uint32) {
	if hasAVX2 {
		sahCostsAVX2(b, refs, g, uint64(shift))
	} else {
		b.sahCostsPortable(refs, g, shift)
	}
}

func partition(refs []primRef, g *grid, axis, bin int) int {
	if hasAVX2 {
		return partitionAVX2(refs, g, axis, bin)
	}
	return partitionPortable(refs, g, axis, bin)
}

// walkAVX2 is Trace. It calls finishWide itself, which saves other rays a frame of Go.
// That function must not keep its arguments.
//
//go:noescape
func walkAVX2(t *BLAS, q *Query, filters *[]Filter, best *Hit) bool

// walkTopAVX2 is WideTLAS.Trace. It gives up for the reasons that a backlog lists.
//
//go:noescape
func walkTopAVX2(t *WideTLAS, q *Query, filters *[]Filter, best *Hit, r *TopRay) (found, gaveUp bool)

// The next three need at least one primRef.

//go:noescape
func boundsAVX2(refs []primRef, all, centres *primRef)

//go:noescape
func sahCostsAVX2(b *bins, refs []primRef, by *grid, shift uint64)

//go:noescape
func partitionAVX2(refs []primRef, by *grid, axis, bin int) int
