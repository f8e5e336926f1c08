package model

import "math"

// An affine is a 3x4 row-major matrix.
type affine [12]float64

var (
	identity = affine{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0}
	fromYUp  = affine{1, 0, 0, 0, 0, 0, -1, 0, 0, 1, 0, 0}  // (x, -z, y)
	fromXUp  = affine{0, -1, 0, 0, 0, 0, -1, 0, 1, 0, 0, 0} // (-y, -z, x)
)

func translation(x, y, z float64) affine { return affine{1, 0, 0, x, 0, 1, 0, y, 0, 0, 1, z} }

func scaling(x, y, z float64) affine { return affine{x, 0, 0, 0, 0, y, 0, 0, 0, 0, z, 0} }

// quaternion returns the rotation of a quaternion of any length.
func quaternion(x, y, z, w float64) affine {
	n := x*x + y*y + z*z + w*w
	if n == 0 {
		return identity
	}
	s := 2 / n
	return affine{
		1 - s*(y*y+z*z), s * (x*y - z*w), s * (x*z + y*w), 0,
		s * (x*y + z*w), 1 - s*(x*x+z*z), s * (y*z - x*w), 0,
		s * (x*z - y*w), s * (y*z + x*w), 1 - s*(x*x+y*y), 0,
	}
}

// rotation turns about an axis of any length.
func rotation(x, y, z, radians float64) affine {
	n := math.Sqrt(x*x + y*y + z*z)
	if n == 0 {
		return identity
	}
	sin, cos := math.Sincos(radians / 2)
	return quaternion(x/n*sin, y/n*sin, z/n*sin, cos)
}

// mul returns the transform that applies b and then a.
func (a affine) mul(b affine) affine {
	var m affine
	for r := 0; r < 12; r += 4 {
		for c := range 4 {
			m[r+c] = a[r]*b[c] + a[r+1]*b[4+c] + a[r+2]*b[8+c]
		}
		m[r+3] += a[r+3]
	}
	return m
}

func (a affine) determinant() float64 {
	return a[0]*(a[5]*a[10]-a[6]*a[9]) - a[1]*(a[4]*a[10]-a[6]*a[8]) + a[2]*(a[4]*a[9]-a[5]*a[8])
}

// flattens reports whether a has no inverse that is of use: it is singular but
// for rounding, or shrinks some direction a hundred million times.
func (a affine) flattens() bool {
	x, y, z := [3]float64{a[0], a[4], a[8]}, [3]float64{a[1], a[5], a[9]}, [3]float64{a[2], a[6], a[10]}
	volume := math.Abs(a.determinant())
	return volume <= 1e-12*length(x)*length(y)*length(z) ||
		volume <= 1e-8*max(length(cross(x, y)), length(cross(y, z)), length(cross(z, x)))
}

func (a affine) apply(p [3]float32) [3]float64 {
	x, y, z := float64(p[0]), float64(p[1]), float64(p[2])
	return [3]float64{
		a[0]*x + a[1]*y + a[2]*z + a[3],
		a[4]*x + a[5]*y + a[6]*z + a[7],
		a[8]*x + a[9]*y + a[10]*z + a[11],
	}
}

func (a affine) finite() bool {
	for _, v := range a {
		if v-v != 0 {
			return false
		}
	}
	return true
}

// rigidInverse inverts a transform that only turns and moves.
func (a affine) rigidInverse() affine {
	return affine{a[0], a[4], a[8], 0, a[1], a[5], a[9], 0, a[2], a[6], a[10], 0}.mul(translation(-a[3], -a[7], -a[11]))
}

func cross(a, b [3]float64) [3]float64 {
	return [3]float64{a[1]*b[2] - a[2]*b[1], a[2]*b[0] - a[0]*b[2], a[0]*b[1] - a[1]*b[0]}
}

func narrow(v [3]float64) [3]float32 { return [3]float32{float32(v[0]), float32(v[1]), float32(v[2])} }

func length(v [3]float64) float64 { return math.Sqrt(v[0]*v[0] + v[1]*v[1] + v[2]*v[2]) }

// normalized returns v at length 1, or zero if it is zero.
func normalized(v [3]float64) [3]float64 {
	if n := length(v); n > 0 {
		return [3]float64{v[0] / n, v[1] / n, v[2] / n}
	}
	return v
}
