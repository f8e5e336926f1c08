package model

import (
	"cmp"
	"math"

	"github.com/atrium-gpu/atrium/internal/geom"
)

// A Light is one of a file's, in the world. Its fields are those of scene.Light, and are within their ranges.
type Light struct {
	Kind                LightKind
	Color               [3]float32
	Position, Direction geom.Vec
	Angle, InnerAngle   float64
	NoShadows           bool
	Attenuation         [3]float32 // constant, linear and quadratic; all zero is the square law
	Range               float32    // zero is no limit
	Link                int        // as in Traits
}

// A LightKind says what shape a light has.
type LightKind uint8

// The kinds of light.
const (
	Point LightKind = iota
	Spot
	Sun
	Sky
)

// placeLight adds a light that is given in the axes of a transform.
func (l *loader) placeLight(light Light, t *geom.Affine, traits Traits) {
	light.Position, light.Link = t.Point(light.Position), traits.Link
	if light.Kind == Spot || light.Kind == Sun {
		light.Direction = cmp.Or(t.Vector(light.Direction).Unit(), geom.Vec{Z: -1})
	}
	light.Angle = min(light.Angle, math.Pi)
	light.InnerAngle = min(light.InnerAngle, light.Angle)
	if !traits.Hidden {
		l.model.Lights = append(l.model.Lights, light)
	}
}

// dropLoneSky takes the ambient light from a world that has no other, which leaves its lighting to the camera.
func (l *loader) dropLoneSky() {
	if lights := l.model.Lights; len(lights) == 1 && lights[0].Kind == Sky {
		l.model.Lights = nil
	}
}
