package scene

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/kernel"
)

// A LightKind says what shape a [Light] has, and so what its Color measures.
type LightKind uint8

// The kinds of light.
const (
	PointLight LightKind = iota // at a distance r, a surface that faces it gets an irradiance of Color / r²
	SpotLight                   // a point light within a cone
	SunLight                    // a surface that faces it gets an irradiance of Color
	AreaLight                   // a rectangle whose front has a radiance of Color; it casts no shadow
	SkyLight                    // a radiance of Color from all around, times that of the Panorama
)

// A Light shines on what path tracing sees. It has no triangles, so no ray hits it.
type Light struct {
	Kind     LightKind
	Color    kernel.Vec3 // linear red, green and blue, up to 1e12
	Position [3]float64
	// Direction is the way that a spot, a sun or an area light shines. For a
	// sky it is the bearing of the middle of the panorama, by default +X.
	Direction [3]float64

	// Angle is the radius of a spot's cone or of a sun's disc, in radians. A spot fades
	// from InnerAngle out to there.
	Angle, InnerAngle float64
	// An area light's sides are Size long. The first runs along Across, which
	// by default is level.
	Size   [2]float64
	Across [3]float64

	// NoShadows lets a point, a spot or a sun shine through everything.
	NoShadows bool
	// Attenuation, unless it is all zero, replaces the square law of a point or a spot: at a
	// distance r its Color is divided by Attenuation[0] + Attenuation[1] r + Attenuation[2] r².
	Attenuation [3]float32
	// Range is the distance beyond which a point or a spot gives no light. Zero is no limit.
	Range float32

	Panorama Panorama // of a sky; it may be empty
}

// A Panorama is the radiance from every direction. Its rows run from straight up to
// straight down, and its columns once round, clockwise as seen from above.
type Panorama struct {
	Width, Height int
	Pixels        []kernel.Vec3 // by rows; a world keeps them, and they must not change afterwards
	// Checksum is set by [Version.Lights], so that a reader can keep what it has made of the pixels.
	Checksum uint32
}

func (l *Light) validate() error {
	direction := geom.VecOf(l.Direction)
	switch {
	case l.Kind > SkyLight:
		return fmt.Errorf("its kind, %d, is unknown", l.Kind)
	case !inRange(geom.VecOf(l.Position)) || !inRange(direction) || !inRange(geom.VecOf(l.Across)):
		return errors.New("its position or a direction is not numbers within 1e9")
	case l.Kind != PointLight && l.Kind != SkyLight && direction.Length() == 0:
		return errors.New("it has no direction")
	case !(l.InnerAngle >= 0 && l.InnerAngle <= l.Angle && l.Angle <= math.Pi):
		return fmt.Errorf("its angles are %v and %v; they must rise, from 0 to π", l.InnerAngle, l.Angle)
	case l.Kind == AreaLight && !(min(l.Size[0], l.Size[1]) >= 1e-6 && max(l.Size[0], l.Size[1]) <= 1e9):
		return fmt.Errorf("its size is %v, not from 1e-6 to 1e9", l.Size)
	case l.NoShadows && l.Kind > SunLight:
		return errors.New("only a point, a spot or a sun can have no shadows")
	case l.Kind > SpotLight && (l.Attenuation != [3]float32{} || l.Range != 0):
		return errors.New("only a point or a spot can have an attenuation or a range")
	case !(l.Range >= 0):
		return fmt.Errorf("its range is %v; it must be 0 or more", l.Range)
	}
	p := &l.Panorama
	if min(p.Width, p.Height) < 0 || max(p.Width, p.Height) > maxTexture || p.Width*p.Height != len(p.Pixels) {
		return fmt.Errorf("its panorama is %d by %d and has %d pixels; a side may be up to %d", p.Width, p.Height, len(p.Pixels), maxTexture)
	}
	for _, pixel := range p.Pixels {
		if err := validateAmount("a pixel of its panorama", pixel); err != nil {
			return err
		}
	}
	return cmp.Or(validateAmount("its colour", l.Color), validateAmount("its attenuation", geom.VecOf(l.Attenuation).Vec3()))
}

// SetLights stages the lights of an instance, in place of those that it had. They are
// in its axes, and are moved, hidden and removed with it. A loaded file's are on its frame.
func (w *World) SetLights(id InstanceID, lights []Light) {
	w.edit(id, func(in *instance) error { return w.setLights(in, lights) })
}

func (w *World) setLights(in *instance, lights []Light) error {
	lights = slices.Clone(lights)
	for i := range lights {
		l := &lights[i]
		if err := l.validate(); err != nil {
			return fmt.Errorf("light %d: %w", i, err)
		}
		if l.Across == [3]float64{} {
			l.Across = cmp.Or(geom.VecOf(l.Direction).Cross(geom.Vec{Z: 1}), geom.Vec{X: 1}).Array()
		}
		pixels := l.Panorama.Pixels
		l.Panorama.Checksum = crc32.ChecksumIEEE(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(pixels))), len(pixels)*int(unsafe.Sizeof(kernel.Vec3{}))))
	}
	if old := w.lights[in.id]; len(old)+len(lights) > 0 {
		w.putLights(in.id, lights)
		w.lightsChanged = true
		w.onDiscard(func() { w.putLights(in.id, old) })
	}
	return nil
}

func (w *World) putLights(id InstanceID, lights []Light) {
	if w.lights[id] = lights; len(lights) == 0 {
		delete(w.lights, id)
	}
}

// A lightTable holds a version's lights, in the order of their instances. Only the host reads it.
type lightTable struct{ entries []lightEntry }

type lightEntry struct {
	instance InstanceID
	light    Light
}

// storeLights writes the table of lights if it has changed.
func (c *commit) storeLights() error {
	if !c.lightsChanged {
		return nil
	}
	var entries []lightEntry
	bytes := alignedSize[lightTable](1)
	for _, id := range slices.Sorted(maps.Keys(c.lights)) {
		for _, l := range c.lights[id] {
			entries, bytes = append(entries, lightEntry{id, l}), bytes+alignedSize[kernel.Vec3](len(l.Panorama.Pixels))
		}
	}
	b, err := c.newBuffer(bytes + alignedSize[lightEntry](len(entries)))
	if err != nil {
		return err
	}
	table := &suballocate[lightTable](b, 1)[0]
	for i := range entries {
		p := &entries[i].light.Panorama
		p.Pixels = suballocateCopy(b, p.Pixels)
	}
	table.entries = suballocateCopy(b, entries)
	c.next.storedLights = stored[lightTable]{table, b, b.bytes}
	return nil
}

// Lights returns the lights of the instances that are not hidden, as they lie in the world
// at a time in nanoseconds. Their directions are of length one, or zero. Their panoramas
// belong to the version.
func (v *Version) Lights(time int64) (lights []Light) {
	if v.root.lights == nil {
		return nil
	}
	for _, e := range v.root.lights.entries {
		if l, slot := v.locate(e.instance); l != nil && l.filters[slot].Mask != 0 {
			m, _ := v.Motion(e.instance, time)
			lights = append(lights, e.light.placed(m.Transform))
		}
	}
	return lights
}

func (l Light) placed(t Transform) Light {
	turn := func(v [3]float64) [3]float64 { return geom.VecOf(t.Vector(v)).Unit().Array() }
	l.Position, l.Direction, l.Across = t.Point(l.Position), turn(l.Direction), turn(l.Across)
	return l
}
