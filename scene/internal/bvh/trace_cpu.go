//go:build !atrium_gpu

package bvh

import "github.com/atrium-gpu/atrium/kernel"

// Trace replaces best with the tree's first hit, if that comes before it, and
// reports whether it did. A query that is not Valid hits nothing.
func (t *BLAS) Trace(q *Query, filters *[]Filter, best *Hit) bool {
	return t.traceVectors(q, filters, best)
}

// Trace is [BLAS.Trace] for each instance whose box the ray enters. It sets the query's Origin, Direction, Base and Root.
func (t *WideTLAS) Trace(q *Query, filters *[]Filter, best *Hit, r *TopRay) bool {
	return t.traceVectors(q, filters, best, r)
}

// Vertices returns the corners of the triangle at a Hit's Primitive.
func (t *BLAS) Vertices(primitive uint32) (a, b, c kernel.Vec3) {
	if len(t.nodes) == 0 {
		return t.binaryVertices(primitive)
	}
	return t.packets[primitive/4].vertices(primitive % 4)
}

func mulAdd(a, b, c float32) float32 { return a*b + c }

func larger(a, b float32) float32 {
	if b > a {
		return b
	}
	return a
}

func smaller(a, b float32) float32 {
	if b < a {
		return b
	}
	return a
}

// mixedSigns reports whether the numbers have both signs.
func mixedSigns(u, v, w float32) bool {
	return (u < 0 || v < 0 || w < 0) && (u > 0 || v > 0 || w > 0)
}
