// Package echo follows a pulse from a transmitter through a scene and back to
// the receiver beside it. Radar and sonar differ only in what they do with the
// echoes.
//
// A surface reflects a share of the power that meets it. Of that, its
// roughness is scattered by Lambert's law and the rest is mirrored. Rays follow
// the mirrored part. At each surface they give the echoes that scatter there
// once and are otherwise only mirrored. Powers add; there is no phase.
package echo

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/wavefront"
)

// A Pulse says what is sent, and how far it is followed.
type Pulse struct {
	Fan      Fan
	Acoustic bool    // else radio
	Bounces  int32   // as given to the queue
	Reach    float32 // the greatest apparent range of interest
	Lobe     float32 // from Concentration
}

// Concentration returns the parameter of the von Mises-Fisher distribution of
// facets that falls to half at a tilt, in degrees.
func Concentration(tilt float64) float32 {
	return float32(math.Ln2 / (1 - math.Cos(tilt*math.Pi/180)))
}

// A Path is the payload of a ray: the way from the transmitter to its origin.
type Path struct {
	u, v   float32 // where in the fan it left
	share  float32 // of its power that is left
	length float32
	rate   float32 // at which the length grows, were the ray's far end at rest
}

// An Echo is power that comes back.
type Echo struct {
	// Power is what a square metre at the receiver gets of each watt in the
	// ray, with no antenna pattern or absorption. It is 0 if there is no echo.
	Power float32
	Range float32 // half the length of the way
	Speed float32 // at which Range grows
	U, V  float32 // where in the fan it arrives
	// FromU and FromV are where in the fan it left.
	FromU, FromV float32
	// Extent is the span of ranges that the ray's row of the fan covers.
	Extent float32
}

// faint is the share of its power below which a ray is dropped: -50 dB.
const faint = 1e-5

// Step takes a thread's ray to the next surface, pushes its mirror image, and
// returns the echoes from there: straight back to the receiver, the same way in
// reverse, and back along the way that the ray came.
func (pulse *Pulse) Step(t kernel.Thread, p *sensor.Viewpoint, w wavefront.Wave[Path]) (echoes [3]Echo) {
	first := w.Bounce() == 0
	ray, path, ok := w.Pop(t)
	if first {
		path.u, path.v = pulse.Fan.sample(uint32(t.Index()))
		ray = p.Ray(pulse.Fan.Direction(path.u, path.v), 0)
		ray.Max = pulse.Reach
		path.share, path.rate = 1, -ray.Direction.Dot(p.Velocity)
	} else if !ok {
		return echoes
	}
	hit := scene.Trace(p.Scene, ray)
	if !hit.Ok() {
		return echoes
	}
	s := scene.SurfaceAt(p.Scene, ray, hit)
	material := scene.PropertiesAt(p.Scene, s)
	reflected := path.share * material.Radar
	if pulse.Acoustic {
		reflected = path.share * material.Acoustic
	}
	rough, smooth := reflected*material.Roughness, reflected*(1-material.Roughness)
	back := ray.Direction.Neg()
	cosIn := kernel.Max(s.Normal.Dot(back), 1e-6)
	length, rate := path.length+hit.Distance, path.rate+ray.Direction.Dot(s.Velocity)
	distance := s.Position.Length()
	if length+distance > 2*pulse.Reach || distance == 0 {
		return echoes
	}

	if left := 2*pulse.Reach - length; smooth > faint && left > 0 {
		next := scene.Bounce(ray, s, ray.Direction.Add(s.Normal.Scale(2*cosIn)).Normalize())
		next.Max = left
		w.Push(next, Path{path.u, path.v, smooth, length, rate - next.Direction.Dot(s.Velocity)})
	}

	up := p.ToWorld(kernel.Vec3{Z: 1}, 0)
	if pulse.Fan.twoSided {
		up = p.ToWorld(kernel.Vec3{X: 1}, 0).Cross(back)
	}
	across := up.Sub(back.Scale(back.Dot(up))).Normalize()
	extent := length * pulse.Fan.pitch(path.v) * kernel.Abs(s.Normal.Dot(across)) / cosIn

	// Back along the way that it came. When that way is all mirrors and short
	// enough, the ray goes on to follow it, and must not count it here too.
	retraced := rough * cosIn / math.Pi
	if first || int32(2*w.Bounce()+1) > pulse.Bounces {
		retraced += smooth * pulse.glint(s.Normal, back, back)
	}
	echoes[0] = Echo{retraced * path.share / (length * length), length, rate, path.u, path.v, path.u, path.v, extent}
	if first {
		return echoes
	}

	home := s.Position.Scale(-1 / distance)
	cosOut := s.Normal.Dot(home)
	if cosOut <= 0 {
		return echoes
	}
	u, v, seen := pulse.Fan.locate(p.ToSensor(home.Neg(), 0))
	if !seen {
		return echoes
	}
	diffuse := rough * cosOut / (math.Pi * distance * distance)
	power := diffuse + smooth*pulse.glint(s.Normal, back, home)/(distance*distance)
	shadow := scene.Bounce(ray, s, home)
	shadow.Max = distance
	if power == 0 || scene.Occluded(p.Scene, shadow) {
		return echoes
	}
	apparent, speed := (length+distance)/2, (rate+home.Dot(p.Velocity.Sub(s.Velocity)))/2
	echoes[1] = Echo{power, apparent, speed, u, v, path.u, path.v, extent}
	// The reverse of a mirrored way is found by the ray that starts along it.
	echoes[2] = Echo{diffuse, apparent, speed, path.u, path.v, u, v, extent}
	return echoes
}

// glint returns the share of mirrored power that goes into a steradian around
// out. It is Cook and Torrance's model, with the facets' distribution summing to
// one over solid angle. A sphere then has the cross-section πr² and a plane
// gives the power of the mirror image, whatever the width of the lobe.
func (pulse *Pulse) glint(normal, in, out kernel.Vec3) float32 {
	half := in.Add(out).Normalize()
	off := half.Sub(normal)
	exponent := pulse.Lobe * off.Dot(off) / 2
	if exponent > 20 {
		return 0
	}
	cosIn, cosOut := kernel.Max(normal.Dot(in), 1e-6), normal.Dot(out)
	unmasked := kernel.Min(1, 2*normal.Dot(half)*kernel.Min(cosIn, cosOut)/in.Dot(half))
	return kernel.Max(0, pulse.Lobe/(2*math.Pi)*kernel.Exp(-exponent)*unmasked/(4*cosIn))
}

// Unit is the fixed-point value of 1.
const Unit = 1 << 24

// Fixed returns a Power times the square of a range near its own, in fixed
// point. The limit keeps the sum of all the echoes of a frame within 64 bits.
func Fixed(x float32) uint64 { return uint64(kernel.Clamp(x, 0, 1<<13)*Unit + 0.5) }

// Fade returns the power of a steady signal plus complex Gaussian noise of a
// mean power. With no signal it is exponentially distributed.
func Fade(signal, noise float32, random *kernel.Rand) float32 {
	deviation := kernel.Sqrt(noise / 2)
	inPhase := kernel.Sqrt(signal) + deviation*random.Normal()
	quadrature := deviation * random.Normal()
	return inPhase*inPhase + quadrature*quadrature
}

// Bins divides a span of ranges equally.
type Bins struct {
	Count      int32
	Min, Width float32
}

// NewBins returns count bins from lo to hi.
func NewBins(lo, hi float64, count int) Bins {
	return Bins{int32(count), float32(lo), float32((hi - lo) / float64(count))}
}

// Center returns the range in the middle of a bin.
func (b Bins) Center(bin int32) float32 { return b.Min + (float32(bin)+0.5)*b.Width }
