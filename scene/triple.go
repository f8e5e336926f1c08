package scene

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
)

// A triple is three float64 that stay in registers, as an array does not.
type triple struct{ x, y, z float64 }

func tripleOf(v *[3]float64) triple { return triple{v[0], v[1], v[2]} }

func (a triple) add(b triple) triple    { return triple{a.x + b.x, a.y + b.y, a.z + b.z} }
func (a triple) sub(b triple) triple    { return triple{a.x - b.x, a.y - b.y, a.z - b.z} }
func (a triple) scale(s float64) triple { return triple{a.x * s, a.y * s, a.z * s} }
func (a triple) abs() triple            { return triple{math.Abs(a.x), math.Abs(a.y), math.Abs(a.z)} }
func (a triple) length() float64        { return math.Sqrt(a.dot(a)) }

// The products are converted so that no compiler fuses them: kernels call these.
func (a triple) dot(b triple) float64 { return float64(a.x*b.x) + float64(a.y*b.y) + float64(a.z*b.z) }

func (a triple) cross(b triple) triple {
	return triple{
		float64(a.y*b.z) - float64(a.z*b.y),
		float64(a.z*b.x) - float64(a.x*b.z),
		float64(a.x*b.y) - float64(a.y*b.x),
	}
}

func (a triple) array() [3]float64 { return [3]float64{a.x, a.y, a.z} }

func (a triple) single() kernel.Vec3 {
	return kernel.Vec3{X: float32(a.x), Y: float32(a.y), Z: float32(a.z)}
}

func double(v kernel.Vec3) triple { return triple{float64(v.X), float64(v.Y), float64(v.Z)} }
func widen(p *[3]float32) triple  { return triple{float64(p[0]), float64(p[1]), float64(p[2])} }
