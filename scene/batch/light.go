package batch

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
)

// lighting is what a view knows of light.
type lighting struct {
	lights []light
	placed []placedLight // by world and then light

	ambient, headlight, headlightSpecular kernel.Vec3
	sky                                   texture
}

// A light is a Light as kernels read it.
type light struct {
	mount                mount
	direction            kernel.Vec3
	color, specular      kernel.Vec3
	attenuation          kernel.Vec3
	cosCutoff, exponent  float32 // the first is -1 unless it is a spot
	directional, shadows bool
}

// A placedLight is what differs by world, along the world's axes.
type placedLight struct{ position, direction, color float4 }

func newLight(l *Light, points *[]point) light {
	out := light{
		mount: newMount(&l.Mount, points), direction: vec(l.Direction), color: vec(l.Color), specular: vec(l.Specular),
		attenuation: vec(l.Attenuation), cosCutoff: -1, directional: l.Directional, shadows: l.Shadows,
	}
	if l.Attenuation == [3]float32{} {
		out.attenuation.X = 1
	}
	if l.Cutoff > 0 && l.Cutoff < 180 {
		out.cosCutoff, out.exponent = float32(math.Cos(float64(l.Cutoff)*math.Pi/180)), l.Exponent
	}
	return out
}

// Sky returns the colour of the background in a direction.
func (w World) Sky(direction kernel.Vec3) kernel.Vec3 {
	sky := w.view.lighting.sky
	if sky.width == 0 {
		return kernel.Vec3{}
	}
	face, u, v := sky.face(kernel.Vec3{X: direction.X, Y: direction.Z, Z: -direction.Y})
	return face.sample(w.view.geometry.texels, u, v)
}

// Shade returns the colour of a surface by Blinn and Phong's model, for a camera that
// looks along the unit vector forward. With shadows it traces a ray to each light that casts them,
// and the model must then have at most [kernel.StackDepth] lights.
func (w World) Shade(s Surface, forward kernel.Vec3, shadows bool) kernel.Vec3 {
	v := w.view
	of, all := &v.shapes[s.Shape], &v.lighting
	texel := kernel.Vec3{X: 1, Y: 1, Z: 1}
	if of.texture.width > 0 {
		texel = w.textureAt(&s)
	}
	// The light that is scattered takes the shape's colour, and that of highlights does not.
	matte, glossy := w.color(s.Shape).v.Mul(texel), texel.Scale(of.specular)
	ahead := -dot(s.Shading, forward)
	sum := addScaled(addScaled(all.ambient, all.headlight, kernel.Max(ahead, 0)).Mul(matte), matte, of.emission)
	sum = addScaled(sum, all.headlightSpecular.Mul(glossy), power(ahead, of.exponent))

	// What a thread keeps during a walk costs it registers. So all shading comes
	// first, and the walks need only what each light adds if nothing is in its way.
	var added kernel.Stack[uint32]
	first := w.index * uint32(len(all.lights))
	for i := range uint32(len(all.lights)) {
		l, placed := &all.lights[i], kernel.Load(all.placed, first+i)
		toLight, strength := l.reach(&placed, s.Position)
		var adds uint32
		if facing := dot(s.Shading, toLight); strength > 0 && facing > 0 {
			// The cosine between the normal and the way halfway from the eye to the light, squared.
			both := kernel.Max(facing+ahead, 0)
			halfway := both * both / (2 - 2*dot(toLight, forward))
			color := addScaled(placed.color.v.Mul(matte).Scale(facing), l.specular.Mul(glossy), power(halfway, of.exponent/2))
			if shadows && l.shadows {
				adds = packLight(color.Scale(strength))
			} else {
				sum = addScaled(sum, color, strength)
			}
		}
		if shadows {
			added.Push(adds)
		}
	}
	for from := s.lifted(); !added.Empty(); {
		adds := added.Pop()
		if adds == 0 {
			continue
		}
		i := uint32(added.Len())
		placed := &all.placed[first+i]
		ray := Ray{Origin: from, Direction: placed.position.v.Sub(from), Max: 1, ignore: v.noShadow}
		if all.lights[i].directional {
			ray.Direction, ray.Max = placed.direction.v.Neg(), kernel.Inf()
		}
		if !w.walk(&ray, true).Ok() {
			sum = addScaled(sum, unpackLight(adds), 1.0/fullLight)
		}
	}
	return kernel.Vec3{X: kernel.Clamp(sum.X, 0, 1), Y: kernel.Clamp(sum.Y, 0, 1), Z: kernel.Clamp(sum.Z, 0, 1)}
}

// fullLight is white in a packed light, which has 10 bits for each of red, green and blue.
const fullLight = 1<<10 - 1

func packLight(c kernel.Vec3) uint32 { return level(c.X) | level(c.Y)<<10 | level(c.Z)<<20 }

func level(x float32) uint32 { return uint32(mulAdd(kernel.Clamp(x, 0, 1), fullLight, 0.5)) }

func unpackLight(c uint32) kernel.Vec3 {
	return kernel.Vec3{X: float32(c & fullLight), Y: float32(c >> 10 & fullLight), Z: float32(c >> 20)}
}

// lifted returns a point just off the surface, from which rays do not hit it. The 0.1 mm are for the
// rounding in a hit's distance, and the rest, 16 units in the last place, for that in its position.
func (s *Surface) lifted() kernel.Vec3 {
	p := abs(s.Position)
	return addScaled(s.Position, s.Normal, mulAdd(0x1p-19, p.X+p.Y+p.Z, 1e-4))
}

// reach returns the way from a point to the light, and the share of the light that arrives there.
func (l *light) reach(placed *placedLight, p kernel.Vec3) (toLight kernel.Vec3, strength float32) {
	if l.directional {
		return placed.direction.v.Neg(), 1
	}
	toLight = placed.position.v.Sub(p)
	squared := dot(toLight, toLight)
	per := inverseRoot(squared)
	toLight, strength = toLight.Scale(per), 1
	if cos := -dot(toLight, placed.direction.v); l.cosCutoff > -1 && cos < l.cosCutoff {
		return toLight, 0
	} else if l.exponent > 0 {
		strength = power(cos, l.exponent)
	}
	return toLight, strength / dot(l.attenuation, kernel.Vec3{X: 1, Y: squared * per, Z: squared})
}

// power returns a cosine to a power from 0 to 128, within half a level of an 8-bit colour, and 0 if
// it is not positive. It is several times faster than kernel.Pow. Its polynomials are fits by least squares.
func power(cos, exponent float32) float32 {
	if !(cos > 0) {
		return 0
	}
	// With cos = 2^whole (1 + m) and m from -1/4 to 1/2, log2(1 + m) is m times a polynomial.
	const threeQuarters = 0x3f400000
	bits := int32(math.Float32bits(cos))
	whole := (bits - threeQuarters) >> 23
	m := math.Float32frombits(uint32(bits-whole<<23)) - 1
	y := exponent * mulAdd(m, mulAdd(m, mulAdd(m, mulAdd(m, -0.269532, 0.492578), -0.725855), 1.442632), float32(whole))
	y = kernel.Clamp(y, -64, 0)
	// With y = n + f and f from 0 to 1, 2^f is a polynomial, and n goes into its exponent.
	n := kernel.Floor(y)
	f := y - n
	return math.Float32frombits(math.Float32bits(mulAdd(f, mulAdd(f, mulAdd(f, 0.077387, 0.226933), 0.695432), 1)) + uint32(int32(n)<<23))
}
