package path

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene"
)

// lights is all that shines, as kernels read it. Positions are from the view's origin.
//
// Points, spots and suns are sharp: scattered rays never find them, and shadow rays bring all their
// light. An even sky is the opposite, since scattering already samples it best. The rest are found
// both ways, and weighted by the power heuristic.
type lights struct {
	lamps    []lamp
	seen     int32       // the first lamps have a size, so that rays can see them
	sky      kernel.Vec3 // the radiance that is the same from all around
	panorama panorama    // of no width if there is none
	emitters emitters
}

// A lamp is a light that is not a sky.
type lamp struct {
	kind                scene.LightKind
	color               kernel.Vec3
	position, direction kernel.Vec3
	// How far the cosine falls from 1 at a spot's inner and outer angles, or at the edge of a sun.
	inner, outer float32
	sideA, sideB kernel.Vec3 // of an area
	area         float32

	// A point or a spot fades as one over these times 1, r and r², and ends at a squared distance.
	attenuation  kernel.Vec3
	rangeSquared float32
	shadowLength float32 // the farthest that a shadow ray looks
}

// emitters are the triangles that shine. One is chosen by its power.
type emitters struct {
	hits   []scene.Hit
	sums   []float32 // for pick
	power  float32   // the sum of each one's area times the strength of its mean emission
	centre kernel.Vec3
	spread float32 // the mean square of their distance from it
}

// density returns that of a point of an emitter, per steradian, as seen from a distance and at a cosine.
func (e *emitters) density(meanEmission kernel.Vec3, distance, cosine float32) float32 {
	return strength(meanEmission) / e.power * distance * distance / kernel.Abs(cosine)
}

// An arrival is light that reaches a point unless something is in the way.
type arrival struct {
	direction kernel.Vec3 // toward the light
	distance  float32     // within which something can be in the way
	light     kernel.Vec3 // the radiance over the density, and over the chance of choosing that light
	density   float32     // per steradian; zero for a sharp light
}

// nearest keeps light finite at a lamp's very position. It is a squared distance.
const nearest = 1e-12

// maxCandidates is the number of lamps that a point considers. Of more, it takes every nth.
const maxCandidates = 32

// Choices that are not lamps.
const (
	noLight int32 = -1 - iota
	thePanorama
	theEmitters
)

// A lottery chooses among candidates that come one at a time, with one random number.
type lottery struct {
	u, total, weight float32
	chosen           int32
}

// enter takes a guess at a candidate's irradiance. It knows nothing of shadows, so the square
// root keeps a sun that is out of sight from taking all the samples indoors.
func (l *lottery) enter(candidate int32, irradiance float32) {
	if !(irradiance > 0) {
		return
	}
	weight := kernel.Sqrt(irradiance)
	l.total += weight
	if chance := weight / l.total; l.u < chance {
		l.u, l.weight, l.chosen = kernel.Min(l.u/chance, belowOne), weight, candidate
	} else {
		l.u = kernel.Min((l.u-chance)/(1-chance), belowOne)
	}
}

// choose picks a light for a point, and returns one over the chance of that. The normal is
// zero if light from either side counts.
func (l *lights) choose(point, normal kernel.Vec3, u float32) (chosen int32, scale float32) {
	stride := max((int32(len(l.lamps))+maxCandidates-1)/maxCandidates, 1)
	first := min(int32(u*float32(stride)), stride-1)
	draw := lottery{u: kernel.Min(u*float32(stride)-float32(first), belowOne), chosen: noLight}
	for i := first; i < int32(len(l.lamps)); i += stride {
		draw.enter(i, l.lamps[i].guess(point, normal))
	}
	draw.enter(thePanorama, math.Pi*l.panorama.mean)
	if e := &l.emitters; e.power > 0 {
		away := e.centre.Sub(point)
		draw.enter(theEmitters, e.power/(2*(away.Dot(away)+e.spread)+e.power*1e-20))
	}
	if scale = draw.total / draw.weight; draw.chosen >= 0 {
		scale *= float32(stride)
	}
	return draw.chosen, scale
}

// guess estimates the irradiance at a point. It is zero only where the lamp gives none.
func (l *lamp) guess(point, normal kernel.Vec3) float32 {
	if l.kind == scene.SunLight {
		if height := normal.Dot(l.direction); height > 0 && height*height > 2*l.outer { // all of its disc has set
			return 0
		}
		return strength(l.color)
	}
	toward := l.position.Sub(point)
	squared := toward.Dot(toward) + nearest
	switch {
	case l.kind == scene.AreaLight && toward.Dot(l.direction) < 0:
		return strength(l.color) * l.area / (squared + l.area)
	case l.kind == scene.AreaLight || toward.Dot(normal) < 0:
		return 0
	}
	return strength(l.color) * l.beam(toward, squared)
}

// beam returns the irradiance from a point or a spot that lies along a vector, for each unit of
// its colour. A spot's edge fades as in glTF.
func (l *lamp) beam(toward kernel.Vec3, squared float32) float32 {
	if squared > l.rangeSquared {
		return 0
	}
	distance := kernel.Sqrt(squared)
	fade := kernel.Max(l.attenuation.Dot(kernel.Vec3{X: 1, Y: distance, Z: squared}), nearest)
	if l.kind != scene.SpotLight {
		return 1 / fade
	}
	drop := 1 + toward.Dot(l.direction)/distance
	share := kernel.Clamp((l.outer-drop)/kernel.Max(l.outer-l.inner, 1e-7), 0, 1)
	return share * share / fade
}

func (l *lamp) sample(point kernel.Vec3, u, v float32) arrival {
	if l.kind == scene.SunLight {
		axes := frameAround(l.direction.Neg())
		// The rim of the disc shines at a slant, by half of outer on average.
		return arrival{direction: axes.toWorld(inCone(u, v, l.outer)), distance: kernel.Inf(), light: l.color.Scale(1 / (1 - l.outer/2))}
	}
	toward := l.position.Add(l.sideA.Scale(u - 0.5)).Add(l.sideB.Scale(v - 0.5)).Sub(point)
	squared := toward.Dot(toward) + nearest
	a := arrival{distance: kernel.Sqrt(squared)}
	a.direction = toward.Scale(1 / a.distance)
	if l.kind != scene.AreaLight {
		a.light = l.color.Scale(l.beam(toward, squared))
	} else if cosine := -a.direction.Dot(l.direction); cosine > 0 {
		a.density = squared / (l.area * cosine)
		a.light = l.color.Scale(1 / a.density)
	}
	return a
}

// look returns the radiance of a lamp with a size along a ray that ends at a distance, and the
// density with which sample gives that direction.
func (l *lamp) look(ray *scene.Ray, distance float32) (radiance kernel.Vec3, density float32) {
	if l.kind == scene.SunLight {
		if off := ray.Direction.Add(l.direction); off.Dot(off) < 2*l.outer && !kernel.IsFinite(distance) {
			return l.color.Scale(1 / (math.Pi * l.outer * (2 - l.outer))), 0
		}
		return radiance, 0
	}
	cosine, from := -ray.Direction.Dot(l.direction), ray.Origin.Sub(l.position)
	reach := from.Dot(l.direction) / cosine
	at := from.Add(ray.Direction.Scale(reach))
	within := 2*kernel.Abs(at.Dot(l.sideA)) <= l.sideA.Dot(l.sideA) && 2*kernel.Abs(at.Dot(l.sideB)) <= l.sideB.Dot(l.sideB)
	if cosine > 0 && reach > ray.Min && reach*shadowReach <= distance && within {
		return l.color, reach * reach / (l.area * cosine)
	}
	return radiance, 0
}

// shadowReach stops a shadow ray just short of its light, which may lie in a surface.
const shadowReach = 1 - 1.0/4096

func (e *emitters) sample(view scene.View, point kernel.Vec3, time, u, v float32) (a arrival) {
	index, u := pick(e.sums, u)
	hit := e.hits[index]
	corner, ab, ac := scene.TriangleAt(view, hit, time)
	b, c := inTriangle(u, v)
	toward := corner.Add(ab.Scale(b)).Add(ac.Scale(c)).Sub(point)
	hit.Distance = toward.Length()
	ray := scene.Ray{Origin: point, Direction: toward.Scale(1 / hit.Distance), Time: time}
	s := scene.SurfaceAt(view, ray, hit)
	look := scene.AppearanceAt(view, ray, hit, s, 0)
	cosine := kernel.Abs(s.Normal.Dot(ray.Direction))
	a = arrival{direction: ray.Direction, distance: hit.Distance - 4*s.Margin/cosine, density: e.density(look.MeanEmission, hit.Distance, cosine)}
	if a.density > 0 && a.distance > 0 {
		a.light = look.Finish.Emission.Scale(scene.OpacityAt(view, s) / a.density)
	}
	return a
}

// sample returns light from a source that choose gave.
func (l *lights) sample(view scene.View, chosen int32, point kernel.Vec3, time, u, v float32) (a arrival) {
	switch chosen {
	case theEmitters:
		return l.emitters.sample(view, point, time, u, v)
	case thePanorama:
		a = arrival{direction: l.panorama.sample(u, v), distance: kernel.Inf()}
		var radiance kernel.Vec3
		if radiance, a.density = l.panorama.look(a.direction); a.density > 0 {
			a.light = radiance.Scale(1 / a.density)
		}
		return a
	}
	a = l.lamps[chosen].sample(point, u, v)
	a.distance = kernel.Min(a.distance, l.lamps[chosen].shadowLength)
	return a
}

// along returns the light of lamps and skies along a ray that ends at a distance. The ray was
// scattered with a density, which is infinite for one from the camera.
func (l *lights) along(ray *scene.Ray, distance, density float32) (sum kernel.Vec3) {
	for i := range l.seen {
		if radiance, other := l.lamps[i].look(ray, distance); other > 0 || !kernel.IsFinite(density) {
			sum = sum.Add(radiance.Scale(powerHeuristic(density, other)))
		}
	}
	if kernel.IsFinite(distance) {
		return sum
	}
	if l.panorama.width > 0 {
		radiance, other := l.panorama.look(ray.Direction)
		sum = sum.Add(radiance.Scale(powerHeuristic(density, other)))
	}
	return sum.Add(l.sky)
}
