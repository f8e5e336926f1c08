package kernel

import "math"

// The functions in this file use only correctly rounded arithmetic, so every
// device gets the same bits. Each is within 4 units in the last place of the
// true value. The single-precision polynomials are Moshier's.

// Sincos returns the sine and the cosine of x radians, within 4 units in the
// last place for |x| up to 1e6. Beyond that they lose accuracy gradually.
func Sincos(x float32) (sin, cos float32) {
	const halfPiHigh = 0x1.921fb54p0 // few enough bits for its multiples to be exact
	turns := float64(float64(x) * (2 / math.Pi))
	k := math.RoundToEven(turns) + 0 // never -0, which would cost r its sign
	r := float32(float64(x) - float64(k*halfPiHigh) - float64(k*(math.Pi/2-halfPiHigh)))
	if !(Abs(x) < 1e7) {
		r = float32((turns - k) * (math.Pi / 2))
		k -= float64(4 * math.Floor(k/4))
		if k != k {
			return r, r
		}
	}
	z := r * r
	sin = step(step(-1.9515295891e-4, z, 8.3321608736e-3), z, -1.6666654611e-1)
	sin = float32(r * step(sin, z, 1))
	cos = step(step(2.443315711809948e-5, z, -1.388731625493765e-3), z, 4.166664568298827e-2)
	cos = step(step(cos, z, -0.5), z, 1)
	quadrant := int32(k)
	if quadrant&1 != 0 {
		sin, cos = cos, -sin
	}
	if quadrant&2 != 0 {
		sin, cos = -sin, -cos
	}
	return sin, cos
}

// step is one step of Horner's rule.
func step(p, x, c float32) float32 { return float32(p*x) + c }

// Sin returns the sine of x radians, as [Sincos] does.
func Sin(x float32) float32 {
	sin, _ := Sincos(x)
	return sin
}

// Cos returns the cosine of x radians, as [Sincos] does.
func Cos(x float32) float32 {
	_, cos := Sincos(x)
	return cos
}

// Tan returns the tangent of x radians, within 4 units in the last place for
// |x| up to 1e6.
func Tan(x float32) float32 {
	sin, cos := Sincos(x)
	return sin / cos
}

// Atan returns the arctangent of x, within 4 units in the last place.
func Atan(x float32) float32 {
	r, base := Abs(x), float32(0)
	if r > math.Sqrt2+1 {
		r, base = -1/r, math.Pi/2
	} else if r > math.Sqrt2-1 {
		r, base = (r-1)/(r+1), math.Pi/4
	}
	z := r * r
	p := step(step(step(8.05374449538e-2, z, -1.38776856032e-1), z, 1.99777106478e-1), z, -3.33329491539e-1)
	return Copysign(base+step(p*z, r, r), x)
}

// Atan2 returns the angle of the point (x, y), from -π to π, within 4 units in
// the last place. Special cases are those of [math.Atan2].
func Atan2(y, x float32) float32 {
	if x != x || y != y {
		return nan()
	}
	slope := Abs(y / x)
	if y == 0 {
		slope = 0
	} else if slope != slope { // both are infinite
		slope = 1
	}
	angle := Atan(slope)
	if math.Float32bits(x)&signBit != 0 {
		angle = math.Pi - angle
	}
	return Copysign(angle, y)
}

// Asin returns the arcsine of x, within 4 units in the last place.
func Asin(x float32) float32 { return Atan2(x, Sqrt((1-x)*(1+x))) }

// Acos returns the arccosine of x, within 4 units in the last place.
func Acos(x float32) float32 { return Atan2(Sqrt((1-x)*(1+x)), x) }

// Exp returns e to the power of x, within 4 units in the last place.
func Exp(x float32) float32 {
	if x != x {
		return x
	}
	x = Clamp(x, -110, 90)
	k := Round(x * math.Log2E)
	r := step(k, 2.12194440e-4, step(k, -0.693359375, x))
	p := step(step(1.9875691500e-4, r, 1.3981999507e-3), r, 8.3334519073e-3)
	p = step(step(step(p, r, 4.1665795894e-2), r, 1.6666665459e-1), r, 0.5)
	p = step(p, r*r, r) + 1
	half := int32(k) >> 1 // in two steps, since 2^k itself may be out of range
	return float32(p * powerOfTwo(half) * powerOfTwo(int32(k)-half))
}

func powerOfTwo(k int32) float32 { return math.Float32frombits(uint32(k+127) << 23) }

// Log returns the natural logarithm of x, within 4 units in the last place.
func Log(x float32) float32 {
	switch {
	case x == 0:
		return -Inf()
	case x < 0:
		return nan()
	case !IsFinite(x):
		return x
	}
	m, e := split(x)
	r := m - 1
	p := step(step(step(7.0376836292e-2, r, -1.1514610310e-1), r, 1.1676998740e-1), r, -1.2420140846e-1)
	p = step(step(step(p, r, 1.4249322787e-1), r, -1.6668057665e-1), r, 2.0000714765e-1)
	p = step(step(step(p, r, -2.4999993993e-1), r, 3.3333331174e-1), r, -0.5)
	return step(e, 0.693359375, r+step(p, r*r, float32(e*-2.12194440e-4)))
}

// split returns m between √½ and √2, and e, such that the finite, positive x is m·2^e.
func split(x float32) (m, e float32) {
	const rootHalf = 0x3f3504f3
	if x < 0x1p-126 {
		x, e = x*0x1p24, -24
	}
	bits := int32(math.Float32bits(x)) - rootHalf
	return math.Float32frombits(uint32(bits&(1<<23-1) + rootHalf)), e + float32(bits>>23)
}

// Log10 returns the decimal logarithm of x, within 4 units in the last place.
func Log10(x float32) float32 { return float32(Log(x) * math.Log10E) }

// Pow returns x to the power of y, within 4 units in the last place. Special
// cases are those of [math.Pow].
func Pow(x, y float32) float32 {
	size := Abs(x)
	var power float32
	switch {
	case y == 0 || x == 1:
		return 1
	case x != x || y != y || x < 0 && IsFinite(x) && y != Floor(y):
		return nan()
	case size == 1:
		power = 1
	case size == 0 || !IsFinite(size):
		if (size == 0) == (y < 0) {
			power = Inf()
		}
	default:
		power = powPositive(size, y)
	}
	if y == Floor(y) && y/2 != Floor(y/2) { // odd
		return Copysign(power, x)
	}
	return power
}

// powPositive works in float64, since the error of the logarithm grows with y.
func powPositive(x, y float32) float32 {
	m, e := split(x)
	s := (float64(m) - 1) / (float64(m) + 1)
	z := s * s
	p := step64(step64(step64(step64(step64(1./11, z, 1./9), z, 1./7), z, 1./5), z, 1./3), z, 1)
	t := max(-200, min(200, float64(y)*step64(p*s, 2*math.Log2E, float64(e))))
	k := math.RoundToEven(t)
	r := (t - k) * math.Ln2
	p = step64(step64(step64(step64(1./5040, r, 1./720), r, 1./120), r, 1./24), r, 1./6)
	p = step64(step64(step64(p, r, 0.5), r, 1), r, 1)
	return float32(p * math.Float64frombits(uint64(int64(k)+1023)<<52))
}

func step64(p, x, c float64) float64 { return float64(p*x) + c }
