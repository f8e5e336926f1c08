package kernel

import "math"

// A Rand is a counter-based source of random numbers: what it returns depends
// only on the arguments of [NewRand] and on how many numbers came before, never
// on the device or the order of threads. It is not for cryptography.
type Rand struct {
	counter uint64
}

// NewRand returns the sequence that a seed, a stream and an index select, such
// as a sensor's seed, the frame and the ray.
func NewRand(seed, stream, index uint64) Rand {
	return Rand{scramble(scramble(scramble(seed+golden)+stream+golden) + index + golden)}
}

const golden = 0x9e3779b97f4a7c15

// scramble is the output function of SplitMix64.
func scramble(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// Uint64 returns 64 random bits.
func (r *Rand) Uint64() uint64 {
	r.counter += golden
	return scramble(r.counter)
}

// Uint32 returns 32 random bits.
func (r *Rand) Uint32() uint32 { return uint32(r.Uint64() >> 32) }

// Float32 returns a number spread evenly from 0 up to, but not including, 1.
func (r *Rand) Float32() float32 { return float32(float32(r.Uint32()>>8) * 0x1p-24) }

// Normal returns a normally distributed number with mean 0 and deviation 1.
func (r *Rand) Normal() float32 {
	radius := Sqrt(-2 * Log(1-r.Float32()))
	return float32(radius * Cos(2*math.Pi*r.Float32()))
}
