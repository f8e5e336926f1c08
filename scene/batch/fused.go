package batch

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
)

// This is the arithmetic of kernel.Vec3 for what each ray does, in two thirds
// of a GPU's instructions. The last bit of a result may differ between devices.

func dot(a, b kernel.Vec3) float32 { return mulAdd(a.Z, b.Z, mulAdd(a.Y, b.Y, a.X*b.X)) }

func cross(a, b kernel.Vec3) kernel.Vec3 {
	return kernel.Vec3{X: mulAdd(a.Y, b.Z, -a.Z*b.Y), Y: mulAdd(a.Z, b.X, -a.X*b.Z), Z: mulAdd(a.X, b.Y, -a.Y*b.X)}
}

// addScaled returns a + b·s.
func addScaled(a, b kernel.Vec3, s float32) kernel.Vec3 {
	return kernel.Vec3{X: mulAdd(b.X, s, a.X), Y: mulAdd(b.Y, s, a.Y), Z: mulAdd(b.Z, s, a.Z)}
}

// combine returns the sum of three vectors, each scaled by a component of weights.
func combine(a, b, c, weights kernel.Vec3) kernel.Vec3 {
	return addScaled(addScaled(a.Scale(weights.X), b, weights.Y), c, weights.Z)
}

// normalize returns v with length 1, to a few units in the last place. The zero vector stays as it is.
func normalize(v kernel.Vec3) kernel.Vec3 { return v.Scale(inverseRoot(dot(v, v))) }

// inverseRoot returns 1/√x, which is finite for 0. It takes half the instructions of an exact root and division.
func inverseRoot(x float32) float32 {
	// Halving and negating the exponent is within 4%, and each step of Newton's method squares the error.
	y := math.Float32frombits(0x5f375a86 - math.Float32bits(x)>>1)
	half := x / 2
	y *= mulAdd(-half*y, y, 1.5)
	y *= mulAdd(-half*y, y, 1.5)
	return mulAdd(y, mulAdd(-half*y, y, 0.5), y)
}
