package kernel

import "math"

// The functions in this file are exact or correctly rounded, and each is an
// instruction or two on a GPU.

const signBit = 1 << 31

// Inf returns positive infinity.
func Inf() float32 { return math.Float32frombits(0x7f800000) }

func nan() float32 { return math.Float32frombits(0x7fc00000) }

// IsNaN reports whether x is not a number.
func IsNaN(x float32) bool { return x != x }

// IsFinite reports whether x is neither infinite nor NaN.
func IsFinite(x float32) bool { return Abs(x) <= math.MaxFloat32 }

// Abs returns the absolute value of x.
func Abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ signBit) }

// Copysign returns the magnitude of x with the sign of y.
func Copysign(x, y float32) float32 {
	return math.Float32frombits(math.Float32bits(x)&^signBit | math.Float32bits(y)&signBit)
}

// Sqrt returns the square root of x.
func Sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

// Floor returns the greatest whole number that is at most x.
func Floor(x float32) float32 { return float32(math.Floor(float64(x))) }

// Ceil returns the least whole number that is at least x.
func Ceil(x float32) float32 { return float32(math.Ceil(float64(x))) }

// Round returns the whole number nearest to x, and the even one of two.
func Round(x float32) float32 { return float32(math.RoundToEven(float64(x))) }

// Min returns the lesser of a and b, or the other if one is NaN. On a GPU it
// is much faster than Go's min, which passes NaN on.
func Min(a, b float32) float32 {
	if a != a {
		return b
	}
	if b != b {
		return a
	}
	return min(a, b)
}

// Max returns the greater of a and b, or the other if one is NaN. On a GPU it
// is much faster than Go's max, which passes NaN on.
func Max(a, b float32) float32 {
	if a != a {
		return b
	}
	if b != b {
		return a
	}
	return max(a, b)
}

// Clamp returns the number from lo to hi that is nearest to x, and lo if x is NaN.
func Clamp(x, lo, hi float32) float32 { return Min(Max(x, lo), hi) }
