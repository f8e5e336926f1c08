// Package bvh builds bounding volume hierarchies and traces rays through them.
//
// There are two levels. A [BLAS], or bottom-level acceleration structure, is a
// hierarchy over triangles in flat memory, in one of two layouts: binary, which
// every device reads, or eight-wide, which only the CPU reads. A [Plan] builds
// one on the Go heap, by the surface area heuristic (SAH), and writes it out. A
// TLAS, or top-level one, is a hierarchy over moving instances, which a
// [TLASPlan] or a [WideTLASPlan] builds. The functions that trace the binary
// layout are in the subset of Go that kernels may call.
//
// A slot is the index of an instance in the caller's tables. A primitive is the
// index at which a BLAS stores a triangle, which is not its index in its mesh.
// A long triangle may be stored in several leaves, each of which bounds a part of it.
//
// # Why no ray leaks
//
// Triangles are tested by the method of Woop, Benthin and Wald: vertices are
// sheared into the ray's space, where the signs of three edge functions decide.
// Products are never fused, so two triangles agree about the edge they share,
// and every device gets the same bits.
//
// Box tests need not agree between devices, only never to reject what the
// triangle test would accept. The rounding of both tests, at a point p that is
// t along the ray, is a few units in the last place of |p| and of t. So boxes
// are built larger by [padding] times their triangles' coordinates, and their
// far distance is raised by [slackULPs] units in the last place.
//
// Every hierarchy therefore gives the same hits, with one exception. A ray that lies within
// rounding of a triangle's plane hits it at a depth that means little. If that triangle
// was cut, whether such a hit comes before another can depend on where it was cut.
//
// # Constants
//
// Below, ε is 2⁻²⁴, the most by which one float32 operation rounds, relative to
// its result. A unit in the last place (ULP) of x is between ε·|x| and 2ε·|x|.
// A constant is derived, or is a margin over an estimate, or is tuning: a choice
// that affects speed and never which triangle is hit.
package bvh

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
)

const (
	// MaxTriangles is a round number below 2²⁷, also with the eighth more that cutting may add.
	// A leaf's reference has 28 bits for an index, and the binary layout has fewer nodes than triangles.
	MaxTriangles = 100_000_000

	// MaxCoordinate keeps finite the triangle test's products of three lengths:
	// its cube is 10²⁷, and a float32 reaches 3·10³⁸. The rest is a margin.
	MaxCoordinate = 1e9
)

const (
	// padding is 16ε. A box test rounds the products of 1/direction with a plane
	// and with the origin, which moves a plane at p by about 2ε·|p|, and adding
	// the padding rounds once more. The rest is a margin.
	padding = 1.0 / (1 << 20)

	// slackULPs is the room for the errors that grow with distance. A box test
	// alone needs a few ULPs. The rest is a margin for the triangle test's
	// distance, whose error maxCondition and maxEdgeSpan limit.
	slackULPs = 1024

	// maxDepth keeps every walk within its stack, which holds at most one entry
	// for each level and one that marks the bottom. The other three are a margin.
	maxDepth = kernel.StackDepth - 4

	// A reference to a child is the index of a node, or leafBit and a leaf.
	// In the binary layout a leaf is its first primitive, shifted by
	// countBits, plus the number of triangles that follow that one.
	leafBit   = 1 << 31
	countBits = 3
	countMask = 1<<countBits - 1
)

// A Layout is a way to store a hierarchy.
type Layout uint32

// The layouts.
const (
	Binary Layout = iota
	Wide
)

// A BLAS is a hierarchy over triangles, ready to trace. It holds one of the
// two layouts, and its root is the first node. The zero value is empty.
type BLAS struct {
	binary  []nodeOrTriangle // the nodes, and then the triangles
	nodes   []wideNode
	packets []packet
}

// A nodeOrTriangle is an entry of the binary layout. Both live in one array, so
// that a GPU thread holds one pointer and one length.
//
//	row  in a node                          in a triangle
//	0    child 0's centre, and reference    x of the three vertices, and Triangle.Slot
//	1    child 1's centre, and reference    y of the three vertices, and Triangle.Index
//	2    both half sizes; see packPair      z of the three vertices
//
// A triangle is stored by axis so that a ray permutes the axes by the order in
// which it loads rows. The root's last payload is the number of nodes.
type nodeOrTriangle [3]float4

// A float4 is what a GPU reads in one load: three floats, and an integer in the fourth place.
type float4 struct {
	v0, v1, v2 float32
	payload    uint32
}

func (r float4) vec3() kernel.Vec3 { return kernel.Vec3{X: r.v0, Y: r.v1, Z: r.v2} }

// A wideNode has up to eight children.
type wideNode struct {
	planes [6][8]float32 // low x, high x, low y, ...
	child  [8]uint32
	// Bits 3k to 3k+2 of order[i] are the child that comes i-th, from the
	// farthest, for a ray in octant k.
	order [8]uint32
}

// A packet is a leaf of the wide layout: up to four triangles, one in each
// lane of a SIMD register, and NaN in the lanes that are left.
type packet struct {
	vertex [3][3][4]float32 // by axis, corner and lane
	slot   [4]uint32
	index  [4]uint32
	_      [4]uint32
}

// A Filter says which rays see the triangles of one instance.
type Filter struct {
	Mask     uint32
	Instance uint32
	Parent   uint32 // the instance itself if it has no parent
	_        uint32
}

// Passes reports whether a query sees the instance.
func (f Filter) Passes(q *Query) bool {
	return f.Mask&q.Mask != 0 && f.Instance != q.Ignore && f.Parent != q.Ignore
}

// A Query is a ray in a tree's own coordinates.
type Query struct {
	Origin, Direction kernel.Vec3 // see Valid
	Min               float32     // not negative
	// At exactly Min, only hits that come after this instance and triangle count.
	After, AfterTriangle uint32
	Mask, Ignore         uint32
	Base                 uint32  // added to a triangle's slot to find its Filter
	Root                 uint32  // where the walk begins: zero, or that of a Branch
	From                 float32 // Min, to skip the boxes that end before it, or a constant zero, which a GPU tests for free
	Passed               bool    // every Filter of the tree is known to pass
	Any                  bool    // stop at the first hit
}

// A Hit is the best that a query has found. Hits are ordered by distance, then
// instance, then triangle.
type Hit struct {
	Distance           float32
	Instance, Triangle uint32
	Slot               uint32 // of the instance's Filter
	Primitive          uint32 // for BLAS.Vertices
}

// Limit returns the Hit with which to begin a search up to a distance, which
// is not NaN.
func Limit(distance float32) Hit {
	return Hit{Distance: distance, Instance: math.MaxUint32}
}

// sees reports whether a query counts a hit at distance t, given its instance's filter and its triangle.
func (q *Query) sees(f Filter, t float32, index uint32) bool {
	return f.Passes(q) && (t != q.Min || f.Instance > q.After || f.Instance == q.After && index > q.AfterTriangle)
}

// consider makes a triangle at distance t the best hit, if it is.
func (best *Hit) consider(q *Query, filters *[]Filter, t float32, slot, index, primitive uint32) bool {
	slot += q.Base
	f := kernel.Load(*filters, slot)
	return q.sees(f, t, index) && best.yieldTo(Hit{t, f.Instance, index, slot, primitive})
}

// yieldTo replaces the best hit by one that is no farther, unless it comes before that.
func (best *Hit) yieldTo(h Hit) bool {
	if h.Distance == best.Distance && (h.Instance > best.Instance || h.Instance == best.Instance && h.Triangle >= best.Triangle) {
		return false
	}
	*best = h
	return true
}

func (t *BLAS) binaryVertices(primitive uint32) (a, b, c kernel.Vec3) {
	v := kernel.Load(t.binary, primitive)
	return kernel.Vec3{X: v[0].v0, Y: v[1].v0, Z: v[2].v0},
		kernel.Vec3{X: v[0].v1, Y: v[1].v1, Z: v[2].v1},
		kernel.Vec3{X: v[0].v2, Y: v[1].v2, Z: v[2].v2}
}

// Valid reports whether the query's ray can be traced: it is a number, has a
// direction, and starts less than a million times MaxCoordinate away. The
// bounds are margins, far beyond any sensor's ray, that keep zero, infinity and
// NaN out of reciprocal.
func (q *Query) Valid() bool {
	o := kernel.Abs(q.Origin.X) + kernel.Abs(q.Origin.Y) + kernel.Abs(q.Origin.Z)
	d := kernel.Abs(q.Direction.X) + kernel.Abs(q.Direction.Y) + kernel.Abs(q.Direction.Z)
	return o < 1e6*MaxCoordinate && d > 1e-12 && d < 1e12
}
