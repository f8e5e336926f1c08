package sonar

import "math"

// SoundSpeed returns the speed of sound in metres a second, by Mackenzie's
// nine-term equation (1981).
func (w Water) SoundSpeed() float64 {
	t, s, d := w.Temperature, w.Salinity-35, w.Depth
	return 1448.96 + 4.591*t - 5.304e-2*t*t + 2.374e-4*t*t*t + 1.340*s +
		1.630e-2*d + 1.675e-7*d*d - 1.025e-2*t*s - 7.139e-13*t*d*d*d
}

// Absorption returns the loss at a frequency in kilohertz, in dB a kilometre,
// by Ainslie and McColm's formula (1998).
func (w Water) Absorption(frequency float64) float64 {
	t, s, km, f2 := w.Temperature, w.Salinity/35, w.Depth/1000, frequency*frequency
	relaxation := func(at float64) float64 { return at * f2 / (at*at + f2) }
	boricAcid := 0.106 * relaxation(0.78*math.Sqrt(s)*math.Exp(t/26)) * math.Exp((w.PH-8)/0.56)
	magnesiumSulphate := 0.52 * (1 + t/43) * s * relaxation(42*math.Exp(t/17)) * math.Exp(-km/6)
	viscosity := 0.00049 * f2 * math.Exp(-(t/27 + km/17))
	return boricAcid + magnesiumSulphate + viscosity
}
