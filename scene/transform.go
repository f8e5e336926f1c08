package scene

import "math"

// A Transform is an affine map: three rows of four, with the translation in the
// last column. It may scale, shear and mirror. The zero value stands for the
// identity.
type Transform [12]float64

// Identity returns the transform that changes nothing.
func Identity() Transform { return Transform{0: 1, 5: 1, 10: 1} }

// Translation returns the transform that moves by (x, y, z).
func Translation(x, y, z float64) Transform { return Transform{1, 0, 0, x, 0, 1, 0, y, 0, 0, 1, z} }

// Scaling returns the transform that stretches each axis. Factors that are all
// zero give the zero value, and so the identity.
func Scaling(x, y, z float64) Transform { return Transform{0: x, 5: y, 10: z} }

// RollPitchYaw returns the rotation about the fixed axes X, then Y, then Z, in
// radians.
func RollPitchYaw(roll, pitch, yaw float64) Transform {
	sr, cr := math.Sincos(roll)
	sp, cp := math.Sincos(pitch)
	sy, cy := math.Sincos(yaw)
	return Transform{
		cy * cp, cy*sp*sr - sy*cr, cy*sp*cr + sy*sr, 0,
		sy * cp, sy*sp*sr + cy*cr, sy*sp*cr - cy*sr, 0,
		-sp, cp * sr, cp * cr, 0,
	}
}

// Quaternion returns the rotation by a quaternion of any length but zero.
func Quaternion(x, y, z, w float64) Transform {
	s := 2 / (x*x + y*y + z*z + w*w)
	return Transform{
		1 - s*(y*y+z*z), s * (x*y - z*w), s * (x*z + y*w), 0,
		s * (x*y + z*w), 1 - s*(x*x+z*z), s * (y*z - x*w), 0,
		s * (x*z - y*w), s * (y*z + x*w), 1 - s*(x*x+y*y), 0,
	}
}

// Mul returns the transform that applies u and then t.
func (t Transform) Mul(u Transform) Transform {
	t, u = t.orIdentity(), u.orIdentity()
	var m Transform
	for i := 0; i < 12; i += 4 {
		for j := range 4 {
			m[i+j] = t[i]*u[j] + t[i+1]*u[4+j] + t[i+2]*u[8+j]
		}
		m[i+3] += t[i+3]
	}
	return m
}

// Point returns where t takes a point.
func (t Transform) Point(p [3]float64) [3]float64 { return add(t.Vector(p), t.Position()) }

// Vector returns where t takes a displacement.
func (t Transform) Vector(v [3]float64) [3]float64 {
	t = t.orIdentity()
	return t.apply(v)
}

// Position returns where t takes the origin.
func (t Transform) Position() [3]float64 { return [3]float64{t[3], t[7], t[11]} }

func (t Transform) orIdentity() Transform {
	if t == (Transform{}) {
		return Identity()
	}
	return t
}

// apply multiplies by the linear part as it stands.
func (t *Transform) apply(v [3]float64) [3]float64 {
	return [3]float64{
		t[0]*v[0] + t[1]*v[1] + t[2]*v[2],
		t[4]*v[0] + t[5]*v[1] + t[6]*v[2],
		t[8]*v[0] + t[9]*v[1] + t[10]*v[2],
	}
}

// invert returns the inverse of the linear part, and its determinant.
func (t *Transform) invert() (inverse Transform, det float64) {
	x, y, z := t[5]*t[10]-t[6]*t[9], t[6]*t[8]-t[4]*t[10], t[4]*t[9]-t[5]*t[8]
	det = t[0]*x + t[1]*y + t[2]*z
	s := 1 / det
	return Transform{
		s * x, s * (t[2]*t[9] - t[1]*t[10]), s * (t[1]*t[6] - t[2]*t[5]), 0,
		s * y, s * (t[0]*t[10] - t[2]*t[8]), s * (t[2]*t[4] - t[0]*t[6]), 0,
		s * z, s * (t[1]*t[8] - t[0]*t[9]), s * (t[0]*t[5] - t[1]*t[4]), 0,
	}, det
}

func (t Transform) at(p [3]float64) Transform {
	t[3], t[7], t[11] = p[0], p[1], p[2]
	return t
}

// A Motion is a transform and how it changes.
type Motion struct {
	Transform Transform
	Velocity  [3]float64 // of the transform's origin, in metres a second along the world's axes
	Spin      [3]float64 // about that origin, in radians a second along the world's axes
}

// After returns the motion some seconds later, or earlier if they are negative.
func (m Motion) After(seconds float64) Motion {
	t := m.Transform.orIdentity()
	position := add(t.Position(), scale(m.Velocity, seconds))
	if rate := length(m.Spin); rate != 0 && seconds != 0 {
		sin, cos := math.Sincos(rate * seconds / 2)
		axis := scale(m.Spin, sin/rate)
		t = Quaternion(axis[0], axis[1], axis[2], cos).Mul(t)
	}
	m.Transform = t.at(position)
	return m
}

func add(a, b [3]float64) [3]float64 { return [3]float64{a[0] + b[0], a[1] + b[1], a[2] + b[2]} }
func sub(a, b [3]float64) [3]float64 { return [3]float64{a[0] - b[0], a[1] - b[1], a[2] - b[2]} }

func scale(a [3]float64, s float64) [3]float64 { return [3]float64{a[0] * s, a[1] * s, a[2] * s} }

// The products are converted so that no compiler fuses them: kernels call these.
func dot(a, b [3]float64) float64 {
	return float64(a[0]*b[0]) + float64(a[1]*b[1]) + float64(a[2]*b[2])
}

func cross(a, b [3]float64) [3]float64 {
	return [3]float64{
		float64(a[1]*b[2]) - float64(a[2]*b[1]),
		float64(a[2]*b[0]) - float64(a[0]*b[2]),
		float64(a[0]*b[1]) - float64(a[1]*b[0]),
	}
}

func length(a [3]float64) float64 { return math.Sqrt(dot(a, a)) }
