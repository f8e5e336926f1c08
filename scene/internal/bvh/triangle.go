package bvh

import (
	"math"

	"github.com/atrium-gpu/atrium/internal/rough"
	"github.com/atrium-gpu/atrium/kernel"
)

// A raySpace is the space in which a ray runs along +Z from the origin.
type raySpace struct {
	kx, ky, kz uint32  // the axes that become X, Y and Z
	ox, oy, oz float32 // the origin, permuted
	sx, sy, sz float32 // shear, and distance per unit of Z
}

// reciprocal returns about 1/d by components, with those near zero kept away from
// it, so that a box test never multiplies zero by infinity.
func reciprocal(d kernel.Vec3) kernel.Vec3 {
	x, y, z := kernel.Abs(d.X), kernel.Abs(d.Y), kernel.Abs(d.Z)
	least := larger(x, larger(y, z)) * minSlope
	return kernel.Vec3{
		X: rough.Reciprocal(signed(larger(x, least), d.X)),
		Y: rough.Reciprocal(signed(larger(y, least), d.Y)),
		Z: rough.Reciprocal(signed(larger(z, least), d.Z)),
	}
}

// signed gives a positive size the sign of x.
func signed(size, x float32) float32 {
	return math.Float32frombits(math.Float32bits(size) | math.Float32bits(x)&(1<<31))
}

// minSlope is the least size of a direction's component, relative to its largest.
// It is a margin on both sides: it bends a ray far less than ε does, and a
// coordinate over such a component is finite up to 2⁶⁸ times the largest one.
const minSlope = 1.0 / (1 << 60)

// newRaySpace makes the direction's longest axis Z, so that no shear exceeds 1.
func newRaySpace(o, d kernel.Vec3) raySpace {
	x, y, z := kernel.Abs(d.X), kernel.Abs(d.Y), kernel.Abs(d.Z)
	f := raySpace{0, 1, 2, o.X, o.Y, o.Z, d.X, d.Y, d.Z}
	if y >= z {
		f = raySpace{2, 0, 1, o.Z, o.X, o.Y, d.Z, d.X, d.Y}
	}
	if x >= y && x >= z {
		f = raySpace{1, 2, 0, o.Y, o.Z, o.X, d.Y, d.Z, d.X}
	}
	f.sz = 1 / f.sz
	f.sx *= f.sz
	f.sy *= f.sz
	return f
}

// The limits beyond which a depth is worked out again in double precision.
const (
	// maxCondition is the largest condition number (see interpolate) at
	// which single precision will do. It is a compromise and not a derived bound:
	// a lower one sends more hits down the slow path, and at this one the estimate
	// allows an error of 4096ε, or 0.02% of the distance. That is more than
	// slackULPs, but the estimate takes every rounding at its worst. Of 4 million
	// random hits on triangles from 0.001 to 100 times their distance in size, two
	// were over 1024ε from the sheared ray's true distance, and the worst was 1619ε.
	maxCondition = 4096

	// maxEdgeSpan is the most that an edge may span in depth, in multiples of the
	// hit's depth. Given the sheared ends, edgeDepth rounds six times in a term of at
	// most half the span, and once in the sum: (6·64/2 + 1)ε, a fifth of slackULPs.
	maxEdgeSpan = 64
)

// A vertex is a corner of a triangle in a raySpace. Its z is called its depth.
type vertex struct{ x, y, z float32 }

// shear takes a point, whose axes are already permuted, into the ray's space. Every
// product here and in the functions below is converted, which forbids the compiler to fuse it.
func (f *raySpace) shear(x, y, z float32) vertex {
	z -= f.oz
	return vertex{x - f.ox - float32(f.sx*z), y - f.oy - float32(f.sy*z), z}
}

// edge is the edge function: its sign says on which side of pq the ray passes.
// Rounding can make it zero, but never gives it the wrong sign.
func edge(p, q vertex) float32 { return float32(p.x*q.y) - float32(p.y*q.x) }

// exactEdge is edge with a sign that is always right. Where the two products
// round to one number, their errors decide.
func exactEdge(p, q vertex) float32 {
	left, right := float32(p.x*q.y), float32(p.y*q.x)
	if left != right {
		return left - right
	}
	return kernel.FMA(p.x, q.y, -left) - kernel.FMA(p.y, q.x, -right)
}

// offset returns how far the vertex is from the ray.
func (p vertex) offset() float32 { return kernel.Abs(p.x) + kernel.Abs(p.y) }

// intersect returns the distance at which the ray hits a triangle, which is negative
// if it does not. x, y and z are the triangle's rows kx, ky and kz.
func (f *raySpace) intersect(triangle *nodeOrTriangle, x, y, z float4) float32 {
	// Shear the vertices, so that the ray is the point (0, 0) of a plane. It
	// misses unless it is on the same side of all three edges.
	a, b, c := f.shear(x.v0, y.v0, z.v0), f.shear(x.v1, y.v1, z.v1), f.shear(x.v2, y.v2, z.v2)
	u, v, w := edge(c, b), edge(a, c), edge(b, a)
	if mixedSigns(u, v, w) {
		return -1
	}
	depth, accurate := interpolate(a, b, c, u, v, w)
	if !accurate || u == 0 || v == 0 || w == 0 {
		hit := true
		if u == 0 || v == 0 || w == 0 {
			depth, accurate, hit = f.nearEdge(triangle)
		}
		if !hit {
			return -1
		}
		if !accurate {
			depth = f.planeDepth(triangle, depth)
		}
	}
	return depth * f.sz
}

// interpolate returns the depth at the barycentric coordinates (u, v, w)/(u+v+w), and
// whether single precision is enough for it.
func interpolate(a, b, c vertex, u, v, w float32) (depth float32, accurate bool) {
	det := u + v + w
	db, dc := b.z-a.z, c.z-a.z
	depth = a.z
	if rise := float32(v*db) + float32(w*dc); rise != 0 { // a GPU is slow to divide zero
		depth += rise / det
	}

	// Shearing moves a vertex by about ε·(width + depthSpan + depth), which changes v and w
	// by width times that, and the depth by depthSpan/det times that again. The result, over
	// ε·depth, is the condition number. It is large for a sliver, a grazing ray, or a
	// triangle much larger than its distance.
	depthSpan, absDepth := kernel.Abs(db)+kernel.Abs(dc), kernel.Abs(depth)
	width := a.offset() + kernel.Abs(b.x) + kernel.Abs(b.y) + kernel.Abs(c.x) + kernel.Abs(c.y)
	return depth, depthSpan*width*(width+depthSpan+absDepth) < kernel.Abs(det)*absDepth*maxCondition
}

// nearEdge decides exactly about a ray with an edge function of zero, which may come from
// rounding. It reads the triangle again, so that a GPU need not keep it in registers.
func (f *raySpace) nearEdge(triangle *nodeOrTriangle) (depth float32, accurate, hit bool) {
	rows := *triangle
	x, y, z := rows[f.kx], rows[f.ky], rows[f.kz]
	a, b, c := f.shear(x.v0, y.v0, z.v0), f.shear(x.v1, y.v1, z.v1), f.shear(x.v2, y.v2, z.v2)
	u, v, w := exactEdge(c, b), exactEdge(a, c), exactEdge(b, a)
	switch {
	case mixedSigns(u, v, w) || u+v+w == 0: // all are zero for a triangle that is seen edge on
		return 0, false, false
	case u == 0:
		a = c
	case v == 0:
		b = c
	case w != 0:
		depth, accurate = interpolate(a, b, c, u, v, w)
		return depth, accurate, true
	}
	depth, accurate = edgeDepth(a, b)
	return depth, accurate, true
}

// edgeDepth is the depth of a ray that runs exactly through an edge. It comes
// from the edge alone, starting at its nearer end, so all the triangles that
// share the edge tie.
func edgeDepth(p, q vertex) (depth float32, accurate bool) {
	op, oq, zp, zq := p.offset(), q.offset(), p.z, q.z
	if op > oq || op == oq && zp > zq {
		op, oq, zp, zq = oq, op, zq, zp
	}
	depth = zp + float32((zq-zp)*(op/(op+oq)))
	return depth, op == 0 || kernel.Abs(zq-zp) <= maxEdgeSpan*kernel.Abs(depth)
}

// planeDepth intersects a triangle's plane in double precision, within the depths of
// its corners. If it has no plane the rough depth stands.
func (f *raySpace) planeDepth(triangle *nodeOrTriangle, rough float32) float32 {
	rows := *triangle
	x, y, z := rows[f.kx], rows[f.ky], rows[f.kz]
	n := normalAcross(&x, &y)
	height, slope := float64(n*(float64(z.v0)-float64(f.oz))), n
	n = normalAcross(&y, &z)
	height, slope = height+float64(n*(float64(x.v0)-float64(f.ox))), slope+float64(n*float64(f.sx))
	n = normalAcross(&z, &x)
	height, slope = height+float64(n*(float64(y.v0)-float64(f.oy))), slope+float64(n*float64(f.sy))
	depth := float32(height) / float32(slope)
	if !kernel.IsFinite(depth) {
		return rough
	}
	return smaller(larger(depth, smaller(z.v0, smaller(z.v1, z.v2))-f.oz), larger(z.v0, larger(z.v1, z.v2))-f.oz)
}

// normalAcross returns the component of a triangle's normal across two axes.
func normalAcross(p, q *float4) float64 {
	pa, qa := float64(p.v0), float64(q.v0)
	return float64((float64(p.v1)-pa)*(float64(q.v2)-qa)) - float64((float64(q.v1)-qa)*(float64(p.v2)-pa))
}
