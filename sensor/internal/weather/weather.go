// Package weather gives what fog, rain and snow do to each band, by published models.
//
// An extinction is for a metre, one way: the air passes exp(-extinction × distance).
package weather

import (
	"math"

	"github.com/atrium-gpu/atrium/sensor"
)

// dBPerKm is the extinction that takes one decibel in a kilometre.
const dBPerKm = math.Ln10 / 10 / 1000

// Ceiling is the metres of weather through which a camera sees the sky.
const Ceiling = 1000

// Light returns the extinction of visible or near-infrared light of a wavelength in nanometres.
func Light(w sensor.Weather, nanometres float64) float64 {
	return Fog(w, nanometres) + precipitation(w)
}

// Fog returns the fog's part of [Light], by Kim, McArthur and Korevaar (2001).
func Fog(w sensor.Weather, nanometres float64) float64 {
	if w.Visibility == 0 {
		return 0
	}
	var q float64 // dense fog is grey
	switch km := w.Visibility / 1000; {
	case km > 50:
		q = 1.6
	case km > 6:
		q = 1.3
	case km > 1:
		q = 0.16*km + 0.34
	case km > 0.5:
		q = km - 0.5
	}
	const contrast = 0.02 // that is left at the limit of visibility
	return -math.Log(contrast) / w.Visibility * math.Pow(nanometres/550, -q)
}

// precipitation is the extinction by drops and flakes, which are far larger than any
// wavelength of light. Rain is from ITU-R P.1814, and dry snow from ITU-R P.1817.
func precipitation(w sensor.Weather) float64 {
	return (1.076*math.Pow(w.Rain, 0.67) + 5.54*math.Pow(w.Snow, 1.38)) * dBPerKm
}

// Thermal returns the extinction in a band around a wavelength in micrometres. Fog is
// from Nebuloni's fits (2005) at 3.7 or 10.6 µm, whichever is nearer.
func Thermal(w sensor.Weather, micrometres float64) float64 {
	var fog float64
	switch km, long := w.Visibility/1000, micrometres > 7; {
	case km == 0:
	case long && km < 0.5:
		fog = 5.30 * math.Pow(km, -1.30)
	case long:
		fog = 2.30 * math.Pow(km, -2.51)
	case km < 0.5:
		fog = 13.07 * math.Pow(km, -1.11)
	default:
		fog = 10.42 * math.Pow(km, -1.43)
	}
	return fog*dBPerKm + precipitation(w)
}

// Radio returns the extinction at a frequency in gigahertz.
func Radio(w sensor.Weather, ghz float64) float64 {
	// Dry snow, by Gunn and East (1954).
	centimetres := 29.9792458 / ghz
	loss := 0.00349*math.Pow(w.Snow, 1.6)/math.Pow(centimetres, 4) + 0.00224*w.Snow/centimetres
	if w.Rain > 0 {
		x := math.Log10(max(ghz, 1)) // where the fits start
		loss += math.Pow(10, rainFactor.at(x)) * math.Pow(w.Rain, rainExponent.at(x))
	}
	if w.Visibility > 0 {
		gramsPerCubicMetre := math.Pow(24/w.Visibility, 1.54) // Altshuler (1984)
		loss += gramsPerCubicMetre * dropletLoss(ghz)
	}
	return loss * dBPerKm
}

// A fit is a line plus bell curves, each with a height, a centre and a width.
type fit struct {
	slope, offset float64
	bells         [][3]float64
}

func (f fit) at(x float64) float64 {
	y := f.slope*x + f.offset
	for _, b := range f.bells {
		widths := (x - b[1]) / b[2]
		y += b[0] * math.Exp(-widths*widths)
	}
	return y
}

// ITU-R P.838-3, for horizontal polarisation.
var (
	rainFactor = fit{-0.18961, 0.71147, [][3]float64{
		{-5.33980, -0.10008, 1.13098}, {-0.35351, 1.26970, 0.45400}, {-0.23789, 0.86036, 0.15354}, {-0.94158, 0.64552, 0.16817}}}
	rainExponent = fit{0.67849, -1.95537, [][3]float64{
		{-0.14318, 1.82442, -0.55187}, {0.29591, 0.77564, 0.19822}, {0.32177, 0.63773, 0.13164},
		{-5.37610, -0.96230, 1.47828}, {16.1721, -3.29980, 3.43990}}}
)

// dropletLoss returns the dB/km of a gram of fog in a cubic metre at 10 °C, by ITU-R P.840:
// Rayleigh's absorption, with two Debye relaxations for water's permittivity.
func dropletLoss(ghz float64) float64 {
	const (
		cold            = 300/283.15 - 1
		static, optical = 77.66 + 103.3*cold, 3.52
		middle          = 0.0671 * static
		relaxation      = 20.20 - 146*cold + 316*cold*cold // GHz
	)
	e := (static-middle)/complex(1, -ghz/relaxation) + (middle-optical)/complex(1, -ghz/(39.8*relaxation)) + optical
	return 0.819 * ghz * imag(e) / (imag(e)*imag(e) + (2+real(e))*(2+real(e)))
}

// Particles are drops or flakes. A cubic metre holds Count × exp(-d / Diameter) that are wider than d.
type Particles struct {
	Count, Diameter, Reflectance float32
}

// Drops returns the rain, by Marshall and Palmer (1948). Water reflects 2%.
func Drops(w sensor.Weather) Particles {
	return exponential(w.Rain, 8000, 4.1*math.Pow(w.Rain, -0.21), 0.02)
}

// Flakes returns the snow, by Gunn and Marshall (1958). One flake sends back far less than a bank
// of snow does. Its 6% is fitted to the false returns of a VLP-16 in Linnhoff and others (2022).
func Flakes(w sensor.Weather) Particles {
	return exponential(w.Snow, 3800*math.Pow(w.Snow, -0.87), 2.55*math.Pow(w.Snow, -0.48), 0.06)
}

// exponential takes a distribution of sizes as papers give it, in millimetres.
func exponential(rate, intercept, slope float64, reflectance float32) Particles {
	if rate == 0 {
		return Particles{}
	}
	return Particles{float32(intercept / slope), float32(1e-3 / slope), reflectance}
}

// Backscatter returns the share of light that a metre of the fog sends back into a
// steradian, by Rasshofer, Spies and Spies (2011).
func Backscatter(w sensor.Weather) float64 {
	if w.Visibility == 0 {
		return 0
	}
	return 0.046 / w.Visibility
}
