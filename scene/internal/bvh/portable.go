//go:build !amd64 || purego

package bvh

func boundsOf(refs []primRef, all, centres *primRef) { boundsPortable(refs, all, centres) }

func (b *bins) sahCosts(refs []primRef, g *grid, shift uint32) { b.sahCostsPortable(refs, g, shift) }

func partition(refs []primRef, g *grid, axis, bin int) int {
	return partitionPortable(refs, g, axis, bin)
}

func (t *WideTLAS) traceVectors(q *Query, filters *[]Filter, best *Hit, r *TopRay) bool {
	return t.tracePortable(q, filters, best, r)
}
