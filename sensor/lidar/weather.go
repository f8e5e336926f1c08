package lidar

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/internal/weather"
)

// The beam that meets the weather is that of a common lidar.
const (
	wavelength     = 905   // nanometres
	pulseLength    = 1.5   // metres of range: 10 ns
	beamWidth      = 0.01  // metres, at the window
	beamDivergence = 0.003 // radians
	nearField      = 4     // metres; the least distance at which the receiver sees all the beam
)

// fogShare is the part of the fog's echo that counts toward a return. That echo is a long swell, and a
// receiver looks for short pulses. The value is an estimate: with it a VLP-16 sees no fog that is thinner
// than 65 m of visibility. Linnhoff and others (2022) fit no false returns at all to one in natural fog.
const fogShare = 1.0 / 8

// air is the weather, as the kernels take it.
type air struct {
	extinction    float32 // for a metre, one way
	wet           float32
	fogAlbedo     float32 // of one pulse's length of fog
	drops, flakes weather.Particles

	// A lidar with no limit of its own would see every drop, and through any fog. These are
	// the least albedo over range squared that it sees in weather.
	faintestSurface, faintestAir float32
}

func (h *head) airOf(w sensor.Weather) air {
	a := air{
		extinction: float32(weather.Light(w, wavelength)), wet: float32(w.Wet),
		fogAlbedo: float32(math.Pi * weather.Backscatter(w) * pulseLength * fogShare), drops: weather.Drops(w), flakes: weather.Flakes(w),
	}
	if a.extinction > 0 && h.minPower == 0 && h.receiver.halfLost == 0 {
		a.faintestAir = 1 / (h.maxRange * h.maxRange)
		a.faintestSurface = a.faintestAir / 10
	}
	return a
}

// scatter offers the false returns from the air along the open part of a beam. Fog gives one
// from the near field, as in Hahner and others (2021). Rain and snow give that of the largest
// particle in each stretch of the beam, as in Kilic and others (2021).
func (h *head) scatter(s *shot, open float32, random *kernel.Rand) {
	offer := func(distance, albedo float32) {
		albedo *= kernel.Exp(-2 * h.air.extinction * distance)
		seenFrom := kernel.Max(distance, kernel.Max(h.receiver.fullOverlap, nearField))
		if distance >= open || albedo <= h.air.faintestAir*seenFrom*seenFrom {
			return
		}
		// The receiver knows only its own overlap, so the rest is taken off here.
		own := kernel.Max(distance, h.receiver.fullOverlap) / seenFrom
		p := h.pulseOf(distance, albedo*own*own)
		p.fromAir = true
		s.offer(h, p)
	}
	nearest := kernel.Max(h.minRange, 0.5)
	if h.air.fogAlbedo > 0 {
		offer(nearest+nearField*random.Float32(), h.air.fogAlbedo)
	}
	const stretches, growth = 3, 4 // to 32 m at least, beyond which no particle is seen
	for _, kind := range [2]weather.Particles{h.air.drops, h.air.flakes} {
		for i, from := 0, nearest; i < stretches && kind.Count > 0 && from < open; i, from = i+1, from*growth {
			length := from * (growth - 1)
			distance := from + length*random.Float32()
			width := beamWidth + beamDivergence*distance
			count := kind.Count * math.Pi / 4 * width * width * length
			// The largest of a Poisson number of exponential sizes has Gumbel's distribution.
			if largest := kind.Diameter * kernel.Log(count/kernel.Max(-kernel.Log(1-random.Float32()), 1e-8)); largest > 0 {
				offer(distance, kind.Reflectance*kernel.Min(largest*largest/(width*width), 1))
			}
		}
	}
}
