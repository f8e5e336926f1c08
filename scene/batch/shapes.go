package batch

import (
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
)

// An instance is a shape as it lies in one world. Rays are taken into its unit space, where a
// sphere, an ellipsoid, a capsule and a cylinder have radius 1, and a cylinder and a box end at ±1.
// That of a plane or a mesh is in metres.
type instance struct {
	x, y, z   float4     // rows of the map into unit space; the fourth column is the shape's position
	id        uint32     // the shape's index, shifted by kindBits, and its kind
	firstNode uint32     // of a mesh
	reach     [2]float32 // a plane's half sizes, or the half length of a capsule
}

const kindBits = 3

func (in *instance) kind() Kind    { return Kind(in.id & (1<<kindBits - 1)) }
func (in *instance) shape() uint32 { return in.id >> kindBits }

func (in *instance) vector(v kernel.Vec3) kernel.Vec3 {
	return kernel.Vec3{X: dot(in.x.v, v), Y: dot(in.y.v, v), Z: dot(in.z.v, v)}
}

func (in *instance) point(p kernel.Vec3) kernel.Vec3 {
	return in.vector(p.Sub(kernel.Vec3{X: in.x.w, Y: in.y.w, Z: in.z.w}))
}

// normal takes a normal from unit space to the world.
func (in *instance) normal(n kernel.Vec3) kernel.Vec3 {
	return normalize(combine(in.x.v, in.y.v, in.z.v, n))
}

// unitOf returns the metres in a unit of a shape's unit space.
func unitOf(kind Kind, size kernel.Vec3) kernel.Vec3 {
	switch kind {
	case Sphere, Capsule:
		return kernel.Vec3{X: size.X, Y: size.X, Z: size.X}
	case Cylinder:
		return kernel.Vec3{X: size.X, Y: size.X, Z: size.Y}
	case Ellipsoid, Box:
		return size
	default:
		return kernel.Vec3{X: 1, Y: 1, Z: 1}
	}
}

func validSize(kind Kind, size kernel.Vec3) bool {
	u := unitOf(kind, size)
	return inReach(size) && kernel.Min(u.X, kernel.Min(u.Y, u.Z)) >= 1/maxDistance && size.X >= 0 && size.Y >= 0
}

// endless returns the half size of a plane, for which 0 is no end.
func endless(half float32) float32 {
	if half == 0 {
		return maxDistance
	}
	return half
}

// place returns the instance of a shape at a pose and a size, and the box around it.
func (s *shape) place(index uint32, pose rigid, size kernel.Vec3) (instance, bvh.Box) {
	x, y, z := pose.rotation.axes()
	centre, unit := pose.position, unitOf(s.kind, size)
	in := instance{
		x: float4{x.Scale(1 / unit.X), centre.X}, y: float4{y.Scale(1 / unit.Y), centre.Y}, z: float4{z.Scale(1 / unit.Z), centre.Z},
		id: index<<kindBits | uint32(s.kind), firstNode: s.mesh.firstNode,
	}
	// The shape lies within the sum of a box and an ellipsoid, with these half sizes.
	var flat, round kernel.Vec3
	switch s.kind {
	case Plane:
		flat = kernel.Vec3{X: endless(size.X), Y: endless(size.Y)}
		in.reach = [2]float32{flat.X, flat.Y}
	case Capsule:
		flat.Z, round, in.reach[0] = size.Y, unit, size.Y/size.X
	case Cylinder:
		flat.Z, round = size.Y, kernel.Vec3{X: size.X, Y: size.X}
	case Box:
		flat = size
	case Mesh:
		centre, flat = pose.point(s.mesh.centre), s.mesh.half
	default:
		round = unit
	}
	a, b, c := x.Scale(round.X), y.Scale(round.Y), z.Scale(round.Z)
	squares := a.Mul(a).Add(b.Mul(b)).Add(c.Mul(c))
	half := kernel.Vec3{X: kernel.Sqrt(squares.X), Y: kernel.Sqrt(squares.Y), Z: kernel.Sqrt(squares.Z)}
	half = half.Add(abs(x).Scale(flat.X)).Add(abs(y).Scale(flat.Y)).Add(abs(z).Scale(flat.Z))
	lo, hi := centre.Sub(half), centre.Add(half)
	return in, bvh.Box{Lo: [3]float32{lo.X, lo.Y, lo.Z}, Hi: [3]float32{hi.X, hi.Y, hi.Z}}
}

// intersect returns the distance at which a ray in unit space first hits an instance
// that is no mesh, or +Inf. With cull, a ray that starts inside passes out.
func (in *instance) intersect(o, d kernel.Vec3, cull bool) float32 {
	t := in.enter(o, d)
	if t < 0 && !cull && in.kind() != Plane {
		t = -in.enter(o, d.Neg()) // it leaves where the opposite ray enters
	}
	if t >= 0 {
		return t
	}
	return kernel.Inf()
}

// enter returns where the whole line of a ray enters the shape, or +Inf.
func (in *instance) enter(o, d kernel.Vec3) float32 {
	switch in.kind() {
	case Plane:
		t := -o.Z / d.Z
		if p := abs(addScaled(o, d, t)); d.Z < 0 && p.X <= in.reach[0] && p.Y <= in.reach[1] {
			return t
		}
		return kernel.Inf()
	case Box:
		return between(o.X, d.X).and(between(o.Y, d.Y)).and(between(o.Z, d.Z)).entry()
	case Cylinder:
		return withinTube(o, d).and(between(o.Z, d.Z)).entry()
	case Capsule:
		// If the line enters the endless tube beyond a cap's centre, it can only hit that cap.
		t := withinTube(o, d).entry()
		z := o.Z + float32(d.Z*t)
		if t == kernel.Inf() || kernel.Abs(z) <= in.reach[0] {
			return t
		}
		o.Z -= kernel.Copysign(in.reach[0], z)
	default:
	}
	return withinBall(o, d).entry()
}

// A span is a range of distances along a line. It is empty unless near <= far.
type span struct{ near, far float32 }

func (s span) and(t span) span { return span{kernel.Max(s.near, t.near), kernel.Min(s.far, t.far)} }

func (s span) entry() float32 {
	if s.near <= s.far {
		return s.near
	}
	return kernel.Inf()
}

// between returns where one coordinate of a line lies from -1 to 1.
func between(o, d float32) span {
	per := 1 / d
	a, b := (-1-o)*per, (1-o)*per
	return span{kernel.Min(a, b), kernel.Max(a, b)}
}

// withinBall returns where a line is within 1 of the origin. It works from the
// line's closest point, which stays accurate for a small ball far away.
func withinBall(o, d kernel.Vec3) span {
	per := 1 / dot(d, d)
	middle := float32(-dot(o, d) * per)
	closest := addScaled(o, d, middle)
	inside := 1 - dot(closest, closest)
	if !(inside >= 0) {
		return span{kernel.Inf(), -kernel.Inf()}
	}
	half := kernel.Sqrt(inside * per)
	return span{middle - half, middle + half}
}

// withinTube returns where a line is within 1 of the Z axis.
func withinTube(o, d kernel.Vec3) span {
	const lean = 1e-12 // gives a line along the axis a direction across it
	return withinBall(kernel.Vec3{X: o.X, Y: o.Y}, kernel.Vec3{X: d.X + kernel.Copysign(lean, d.X), Y: d.Y})
}

// outward returns a normal, of any length, at a point in the unit space of an instance that is no mesh.
func (in *instance) outward(p kernel.Vec3) kernel.Vec3 {
	a := abs(p)
	switch in.kind() {
	case Plane:
		return kernel.Vec3{Z: 1}
	case Capsule:
		p.Z -= kernel.Clamp(p.Z, -in.reach[0], in.reach[0])
	case Cylinder:
		if a.Z*a.Z > float32(p.X*p.X)+float32(p.Y*p.Y) {
			return kernel.Vec3{Z: p.Z}
		}
		p.Z = 0
	case Box:
		if a.X >= a.Y && a.X >= a.Z {
			return kernel.Vec3{X: p.X}
		}
		if a.Y >= a.Z {
			return kernel.Vec3{Y: p.Y}
		}
		return kernel.Vec3{Z: p.Z}
	default:
	}
	return p
}
