package scene

import "github.com/atrium-gpu/atrium/internal/geom"

// A Transform is an affine map: three rows of four, with the translation in the
// last column. It may scale, shear and mirror. The zero value stands for the
// identity.
type Transform [12]float64

// Identity returns the transform that changes nothing.
func Identity() Transform { return Transform(geom.Identity()) }

// Translation returns the transform that moves by (x, y, z).
func Translation(x, y, z float64) Transform { return Transform(geom.Translation(x, y, z)) }

// Scaling returns the transform that stretches each axis. Factors that are all
// zero give the zero value, and so the identity.
func Scaling(x, y, z float64) Transform { return Transform(geom.Scaling(x, y, z)) }

// RollPitchYaw returns the rotation about the fixed axes X, then Y, then Z, in
// radians.
func RollPitchYaw(roll, pitch, yaw float64) Transform {
	return Transform(geom.RollPitchYaw(roll, pitch, yaw))
}

// Quaternion returns the rotation by a quaternion of any length but zero.
func Quaternion(x, y, z, w float64) Transform { return Transform(geom.Quat{x, y, z, w}.Affine()) }

// Mul returns the transform that applies u and then t.
func (t Transform) Mul(u Transform) Transform {
	return Transform(geom.Affine(t.orIdentity()).Mul(geom.Affine(u.orIdentity())))
}

// Point returns where t takes a point.
func (t Transform) Point(p [3]float64) [3]float64 {
	t = t.orIdentity()
	return t.affine().Point(geom.VecOf(p)).Array()
}

// Vector returns where t takes a displacement.
func (t Transform) Vector(v [3]float64) [3]float64 {
	t = t.orIdentity()
	return t.affine().Vector(geom.VecOf(v)).Array()
}

// Position returns where t takes the origin.
func (t Transform) Position() [3]float64 { return t.affine().Position().Array() }

func (t *Transform) isZero() bool { return t[0] == 0 && t[1] == 0 && *t == Transform{} }

func (t Transform) orIdentity() Transform {
	if t.isZero() {
		return Identity()
	}
	return t
}

// affine returns t as it stands: the zero value is not taken for the identity.
func (t *Transform) affine() *geom.Affine { return (*geom.Affine)(t) }

// A Motion is a transform and how it changes.
type Motion struct {
	Transform Transform
	Velocity  [3]float64 // of the transform's origin, in metres a second along the world's axes
	Spin      [3]float64 // about that origin, in radians a second along the world's axes
}

// After returns the motion some seconds later, or earlier if they are negative.
func (m Motion) After(seconds float64) Motion {
	t, spin := geom.Affine(m.Transform.orIdentity()), geom.VecOf(m.Spin)
	position := t.Position().Add(geom.VecOf(m.Velocity).Scale(seconds))
	if spin.Length() != 0 && seconds != 0 {
		t = geom.Spin(spin, seconds).Affine().Mul(t)
	}
	m.Transform = Transform(t.At(position))
	return m
}
