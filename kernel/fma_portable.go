//go:build !(amd64.v3 || arm64) || atrium_gpu

package kernel

import "math"

// FMA returns a*b + c, rounded once. Kernels fuse nothing else.
func FMA(a, b, c float32) float32 {
	// The product is exact in float64. Rounding the sum twice goes wrong only
	// if the first rounding lands on a tie between two float32 values. Then the
	// sum is nudged back towards the side that it came from. The function is
	// just small enough to be inlined.
	p := float64(a) * float64(b)
	s := p + float64(c)
	if math.Float64bits(s)<<36 == 0 {
		if lost := p - (s - float64(c)) + (float64(c) - (s - p)); lost*s > 0 {
			s *= 1 + 0x1p-50
		} else if lost*s < 0 {
			s *= 1 - 0x1p-50
		}
	}
	return float32(s)
}
