package thermal

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
)

// planck holds a black body's radiance in a band, in W/(m² sr), at each whole
// kelvin from 0 to hottest.
type planck []float32

func newPlanck(band [2]float64) planck {
	const (
		c1 = 1.191042972e8 // 2hc², in W µm⁴/(m² sr)
		c2 = 14387.76877   // hc/k, in µm K
	)
	table := make(planck, hottest+1)
	for kelvin := 1; kelvin <= hottest; kelvin++ {
		t := float64(kelvin)
		table[kelvin] = float32(c1 * math.Pow(t/c2, 4) * (tail(c2/(band[1]*t)) - tail(c2/(band[0]*t))))
	}
	return table
}

// tail returns the integral of u³/(eᵘ-1) from x to infinity.
func tail(x float64) float64 {
	if x < 0.5 { // the series below is slow here, and this one is quick
		x2 := x * x
		return math.Pow(math.Pi, 4)/15 - x2*x*(1.0/3-x/8+x2/60-x2*x2/5040+x2*x2*x2/272160)
	}
	var sum float64
	for n := 1.0; (n-1)*x < 30; n++ {
		sum += math.Exp(-n*x) * (x*x*x + (3*x*x+(6*x+6/n)/n)/n) / n
	}
	return sum
}

func (p planck) radiance(kelvin float32) float32 {
	kelvin = kernel.Clamp(kelvin, 0, hottest)
	i := min(int32(kelvin), hottest-1)
	return p[i] + (p[i+1]-p[i])*(kelvin-float32(i))
}

// temperature is the inverse of radiance.
func (p planck) temperature(radiance float32) float32 {
	var i int32 // becomes the last entry that is below radiance
	for step := int32(hottest+1) / 2; step > 0; step /= 2 {
		if p[i+step] < radiance {
			i += step
		}
	}
	if i == hottest {
		return hottest
	}
	return float32(i) + kernel.Clamp((radiance-p[i])/(p[i+1]-p[i]), 0, 1)
}
