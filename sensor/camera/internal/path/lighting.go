package path

import (
	"cmp"
	"math"
	"slices"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene"
)

// A table is a read-only buffer, which is replaced when its values change.
type table[T comparable] struct{ buffer *atrium.Buffer[T] }

// set returns the values in the table's own memory.
func (t *table[T]) set(c *atrium.Client, values []T) (stored []T, err error) {
	if t.buffer != nil && slices.Equal(t.buffer.Slice(), values) {
		return t.buffer.Slice(), nil
	}
	if t.release(); len(values) == 0 {
		return nil, nil
	}
	if t.buffer, err = atrium.Make[T](c, len(values)); err != nil {
		return nil, err
	}
	copy(t.buffer.Slice(), values)
	return t.buffer.Slice(), t.buffer.Freeze()
}

func (t *table[T]) release() {
	if t.buffer != nil {
		t.buffer.Release()
		t.buffer = nil
	}
}

// lighting makes a scene's lights ready for kernels, and keeps what has not changed since the last frame.
type lighting struct {
	client *atrium.Client
	lights lights

	lamps                            table[lamp]
	pixels                           table[kernel.Vec3]
	rowSums, columnSums, emitterSums table[float32]
	hits                             table[scene.Hit]

	panoramaKey  [3]int // the size and the checksum of the one in the tables
	panoramaMean float32
	emittersKey  emittersKey
	centre       geom.Vec // of the emitters, in the world
}

// An emittersKey is all that a list of emitters depends on.
type emittersKey struct {
	version *scene.Version
	mask    uint32
	ignore  scene.InstanceID
}

func (l *lighting) release() {
	for _, t := range []interface{ release() }{&l.lamps, &l.pixels, &l.rowSums, &l.columnSums, &l.emitterSums, &l.hits} {
		t.release()
	}
}

// setLights takes lights in the world, and the view's origin. It returns how many panoramas it had to leave out.
func (l *lighting) setLights(all []scene.Light, origin geom.Vec) (leftOut int, err error) {
	var sized, others []lamp
	var sky *scene.Light
	l.lights.sky = kernel.Vec3{}
	for i := range all {
		switch light := &all[i]; {
		case light.Color == kernel.Vec3{}:
		case light.Kind == scene.AreaLight || light.Kind == scene.SunLight && light.Angle > 0:
			sized = append(sized, newLamp(light, origin))
		case light.Kind != scene.SkyLight:
			others = append(others, newLamp(light, origin))
		case len(light.Panorama.Pixels) == 0:
			l.lights.sky = l.lights.sky.Add(light.Color)
		case sky == nil:
			sky = light
		default:
			leftOut++
		}
	}
	l.lights.seen = int32(len(sized))
	l.lights.lamps, err = l.lamps.set(l.client, append(sized, others...))
	return leftOut, cmp.Or(err, l.setPanorama(sky))
}

func newLamp(light *scene.Light, origin geom.Vec) lamp {
	drop := func(angle float64) float32 { return float32(1 - math.Cos(angle)) }
	direction := geom.VecOf(light.Direction).Unit()
	l := lamp{
		kind: light.Kind, color: light.Color, direction: direction.Vec3(), position: geom.VecOf(light.Position).Sub(origin).Vec3(),
		inner: drop(light.InnerAngle), outer: drop(light.Angle),
		attenuation:  cmp.Or(geom.VecOf(light.Attenuation).Vec3(), kernel.Vec3{Z: 1}),
		rangeSquared: cmp.Or(light.Range*light.Range, kernel.Inf()), shadowLength: kernel.Inf(),
	}
	if light.NoShadows {
		l.shadowLength = 1e-30 // too short to hit anything; to a ray, zero is no limit
	}
	switch light.Kind {
	case scene.SunLight:
		l.position, l.outer = kernel.Vec3{}, min(l.outer, 1)
	case scene.AreaLight:
		b := direction.Cross(geom.VecOf(light.Across)).Unit()
		if b == (geom.Vec{}) {
			b = geom.FromVec3(frameAround(l.direction).y)
		}
		l.sideA, l.sideB = b.Cross(direction).Scale(light.Size[0]).Vec3(), b.Scale(light.Size[1]).Vec3()
		l.area = float32(light.Size[0] * light.Size[1])
	default:
	}
	return l
}

func (l *lighting) setPanorama(sky *scene.Light) error {
	p := &l.lights.panorama
	if sky == nil {
		*p, l.panoramaKey = panorama{}, [3]int{}
		return nil
	}
	from := sky.Panorama
	if key := [3]int{from.Width, from.Height, int(from.Checksum)}; key != l.panoramaKey {
		rowSums, columnSums, mean := weighPanorama(from)
		var errs [3]error
		*p, l.panoramaKey = panorama{width: int32(from.Width), height: int32(from.Height)}, [3]int{}
		p.pixels, errs[0] = l.pixels.set(l.client, from.Pixels)
		p.rowSums, errs[1] = l.rowSums.set(l.client, rowSums)
		p.columnSums, errs[2] = l.columnSums.set(l.client, columnSums)
		if err := cmp.Or(errs[:]...); err != nil {
			return err
		}
		l.panoramaKey, l.panoramaMean = key, mean
	}
	p.color, p.mean = sky.Color, l.panoramaMean*strength(sky.Color)
	p.bearing = float32(math.Atan2(sky.Direction[1], sky.Direction[0]) / (2 * math.Pi))
	return nil
}

// setEmitters finds the triangles that shine and that a ray could hit.
func (l *lighting) setEmitters(v *scene.Version, origin geom.Vec, ray scene.Ray) error {
	e := &l.lights.emitters
	if key := (emittersKey{v, ray.Mask, ray.Ignore}); key != l.emittersKey {
		hits, sums := l.weighEmitters(v.Emitters(ray.Mask, ray.Ignore), v)
		var errs [2]error
		l.emittersKey = emittersKey{}
		e.hits, errs[0] = l.hits.set(l.client, hits)
		e.sums, errs[1] = l.emitterSums.set(l.client, sums)
		if err := cmp.Or(errs[:]...); err != nil {
			return err
		}
		l.emittersKey = key
	}
	e.centre = l.centre.Sub(origin).Vec3()
	return nil
}

// weighEmitters sets the emitters' power, centre and spread, and returns their tables. It looks from
// the first one's instance, so that a frame does not depend on where the one before was taken.
func (l *lighting) weighEmitters(found []scene.Emitter, v *scene.Version) (hits []scene.Hit, sums []float32) {
	if l.lights.emitters = (emitters{}); len(found) == 0 {
		return nil, nil
	}
	first, _ := v.Motion(found[0].Hit.Instance, v.Time())
	view := v.View(first.Transform.Position(), v.Time())
	hits, sums = make([]scene.Hit, len(found)), make([]float32, len(found))
	powers := make([]float64, len(found))
	var centre geom.Vec
	var square float64
	for i, f := range found {
		a, ab, ac := scene.TriangleAt(view, f.Hit, 0)
		hits[i], powers[i] = f.Hit, geom.FromVec3(ab).Cross(geom.FromVec3(ac)).Length()/2*float64(strength(f.MeanEmission))
		for _, corner := range [3]kernel.Vec3{a, a.Add(ab), a.Add(ac)} {
			p := geom.FromVec3(corner)
			centre, square = centre.Add(p.Scale(powers[i]/3)), square+p.Dot(p)*powers[i]/3
		}
	}
	if power := accumulate(sums, powers); power > 0 {
		centre = centre.Scale(1 / power)
		l.centre = centre.Add(geom.VecOf(first.Transform.Position()))
		l.lights.emitters = emitters{power: float32(power), spread: float32(max(square/power-centre.Dot(centre), 0))}
	}
	return hits, sums
}
