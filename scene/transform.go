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
func (t Transform) Point(p [3]float64) [3]float64 {
	t = t.orIdentity()
	return t.apply(tripleOf(&p)).add(t.shift()).array()
}

// Vector returns where t takes a displacement.
func (t Transform) Vector(v [3]float64) [3]float64 {
	t = t.orIdentity()
	return t.apply(tripleOf(&v)).array()
}

// Position returns where t takes the origin.
func (t Transform) Position() [3]float64 { return [3]float64{t[3], t[7], t[11]} }

func (t Transform) orIdentity() Transform {
	if t[0] == 0 && t[1] == 0 && t == (Transform{}) {
		return Identity()
	}
	return t
}

// These take a transform as it stands, even the zero value.

func (t *Transform) row(i int) triple    { return triple{t[4*i], t[4*i+1], t[4*i+2]} }
func (t *Transform) column(i int) triple { return triple{t[i], t[4+i], t[8+i]} }
func (t *Transform) shift() triple       { return t.column(3) }

func (t *Transform) apply(v triple) triple {
	return triple{t.row(0).dot(v), t.row(1).dot(v), t.row(2).dot(v)}
}

// invert returns the rows of the inverse of the linear part, and its determinant.
func (t *Transform) invert() (x, y, z triple, det float64) {
	a, b, c := t.column(0), t.column(1), t.column(2)
	x = b.cross(c)
	det = a.dot(x)
	s := 1 / det
	return x.scale(s), c.cross(a).scale(s), a.cross(b).scale(s), det
}

func (t Transform) at(p triple) Transform {
	t[3], t[7], t[11] = p.x, p.y, p.z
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
	position, spin := t.shift().add(tripleOf(&m.Velocity).scale(seconds)), tripleOf(&m.Spin)
	if rate := spin.length(); rate != 0 && seconds != 0 {
		sin, cos := math.Sincos(rate * seconds / 2)
		axis := spin.scale(sin / rate)
		t = Quaternion(axis.x, axis.y, axis.z, cos).Mul(t)
	}
	m.Transform = t.at(position)
	return m
}
