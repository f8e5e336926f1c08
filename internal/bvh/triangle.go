package bvh

import "github.com/atrium-gpu/atrium/kernel"

// A frame is the space in which a ray runs along +Z from the origin.
type frame struct {
	kx, ky, kz uint32  // the axes that become X, Y and Z
	ox, oy, oz float32 // the origin, permuted
	sx, sy, sz float32 // shear, and distance per unit of Z
}

// reciprocal returns 1/d by components, with those near zero kept away from
// it, so that no product in a box test is infinite or NaN.
func reciprocal(d kernel.Vec3) kernel.Vec3 {
	x, y, z := kernel.Abs(d.X), kernel.Abs(d.Y), kernel.Abs(d.Z)
	least := larger(x, larger(y, z)) * leastSlope
	return kernel.Vec3{
		X: 1 / kernel.Copysign(larger(x, least), d.X),
		Y: 1 / kernel.Copysign(larger(y, least), d.Y),
		Z: 1 / kernel.Copysign(larger(z, least), d.Z),
	}
}

const leastSlope = 1.0 / (1 << 60)

func newFrame(o, d, inv kernel.Vec3) frame {
	x, y, z := kernel.Abs(d.X), kernel.Abs(d.Y), kernel.Abs(d.Z)
	f := frame{0, 1, 2, o.X, o.Y, o.Z, d.X, d.Y, inv.Z}
	if y >= z {
		f = frame{2, 0, 1, o.Z, o.X, o.Y, d.Z, d.X, inv.Y}
	}
	if x >= y && x >= z {
		f = frame{1, 2, 0, o.Y, o.Z, o.X, d.Y, d.Z, inv.X}
	}
	f.sx *= f.sz
	f.sy *= f.sz
	return f
}

// A verdict is the outcome of the quick test of a triangle.
type verdict uint32

const (
	missed  verdict = iota
	crossed         // the distance is good
	unsure          // ask settle
)

// trusted is the largest condition number at which single precision gives a
// distance whose error lies well within slack.
const trusted = 1024

// shear returns a vertex in the ray's space. Every product here and in the
// functions below is converted, which forbids the compiler to fuse it.
func (f *frame) shear(x, y, z float32) (sx, sy, sz float32) {
	z -= f.oz
	return x - f.ox - float32(f.sx*z), y - f.oy - float32(f.sy*z), z
}

// test meets a triangle, given by its coordinates along kx, ky and kz.
func (f *frame) test(x, y, z row) (float32, verdict) {
	ax, ay, az := f.shear(x.a, y.a, z.a)
	bx, by, bz := f.shear(x.b, y.b, z.b)
	cx, cy, cz := f.shear(x.c, y.c, z.c)
	u := float32(cx*by) - float32(cy*bx)
	v := float32(ax*cy) - float32(ay*cx)
	w := float32(bx*ay) - float32(by*ax)
	if mixed(u, v, w) {
		return 0, missed
	}
	det := u + v + w
	db, dc := bz-az, cz-az
	depth := az + (float32(v*db)+float32(w*dc))/det

	// Rounding moves the depth by about ε·rise·width·(width + rise + depth)/det.
	// That is large for a sliver, a grazing ray, or a triangle much larger
	// than its distance.
	rise := kernel.Abs(db) + kernel.Abs(dc)
	width := kernel.Abs(ax) + kernel.Abs(ay) + kernel.Abs(bx) + kernel.Abs(by) + kernel.Abs(cx) + kernel.Abs(cy)
	far := kernel.Abs(depth)
	if u != 0 && v != 0 && w != 0 && rise*width*(width+rise+far) < kernel.Abs(det)*far*trusted {
		return depth * f.sz, crossed
	}
	return 0, unsure
}

// settle decides what test was unsure of. It returns -1 for a miss.
func (f *frame) settle(x, y, z row) float32 {
	ax, ay, az := f.shear(x.a, y.a, z.a)
	bx, by, bz := f.shear(x.b, y.b, z.b)
	cx, cy, cz := f.shear(x.c, y.c, z.c)
	u, v, w := exactEdge(cx, cy, bx, by), exactEdge(ax, ay, cx, cy), exactEdge(bx, by, ax, ay)
	if mixed(u, v, w) || u+v+w == 0 {
		return -1
	}
	depth := az + (float32(v*(bz-az))+float32(w*(cz-az)))/(u+v+w)
	if u == 0 || v == 0 || w == 0 {
		// The distance comes from the edge alone, so that all the triangles
		// that share it tie.
		pa, pb := kernel.Abs(ax)+kernel.Abs(ay), kernel.Abs(bx)+kernel.Abs(by)
		za, zb := az, bz
		if u == 0 {
			pa, za = kernel.Abs(cx)+kernel.Abs(cy), cz
		} else if v == 0 {
			pb, zb = kernel.Abs(cx)+kernel.Abs(cy), cz
		}
		if pa > pb || pa == pb && za > zb {
			pa, pb, za, zb = pb, pa, zb, za
		}
		depth = za + float32((zb-za)*(pa/(pa+pb)))
		if pa == 0 || kernel.Abs(zb-za) <= 64*kernel.Abs(depth) {
			return depth * f.sz
		}
	}
	lo, hi := smaller(az, smaller(bz, cz)), larger(az, larger(bz, cz))
	if plane := f.planeDepth(x, y, z); kernel.IsFinite(plane) {
		depth = smaller(larger(plane, lo), hi)
	}
	return depth * f.sz
}

// exactEdge returns px·qy - py·qx with the right sign.
func exactEdge(px, py, qx, qy float32) float32 {
	return float32(float64(px)*float64(qy) - float64(py)*float64(qx))
}

// planeDepth meets the triangle's plane in double precision.
func (f *frame) planeDepth(x, y, z row) float32 {
	ux, uy, uz := float64(x.b)-float64(x.a), float64(y.b)-float64(y.a), float64(z.b)-float64(z.a)
	vx, vy, vz := float64(x.c)-float64(x.a), float64(y.c)-float64(y.a), float64(z.c)-float64(z.a)
	n := float64(ux*vy) - float64(uy*vx)
	height, slope := float64(n*(float64(z.a)-float64(f.oz))), n
	n = float64(uy*vz) - float64(uz*vy)
	height += float64(n * (float64(x.a) - float64(f.ox)))
	slope += float64(n * float64(f.sx))
	n = float64(uz*vx) - float64(ux*vz)
	height += float64(n * (float64(y.a) - float64(f.oy)))
	slope += float64(n * float64(f.sy))
	return float32(height) / float32(slope)
}
