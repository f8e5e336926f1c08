// Package plot holds what the previews share: colours, lettering and charts.
// All but the making of a chart works in kernels too.
package plot

import "github.com/atrium-gpu/atrium/kernel"

// A Color is sRGB, as 0xRRGGBB.
type Color uint32

// The colours of everything that is not data.
const (
	Background Color = 0x0d1117
	Line       Color = 0x2b3442
	Ink        Color = 0xb4bfcc
)

// Store writes c to pixel i of an RGB image.
func (c Color) Store(image []uint8, i int) {
	image[3*i], image[3*i+1], image[3*i+2] = uint8(c>>16), uint8(c>>8), uint8(c)
}

// Mix returns c with a share of d, in 256ths.
func (c Color) Mix(d Color, share uint32) Color {
	a, b := Color(256-share), Color(share)
	return (c&0xff00ff*a+d&0xff00ff*b)>>8&0xff00ff | (c&0xff00*a+d&0xff00*b)>>8&0xff00
}

// A Palette is a gradient through equally spaced colours.
type Palette [8]Color

// At returns the colour at x, from 0 to 1. It takes NaN as 0.
func (p Palette) At(x float32) Color {
	step := uint32(kernel.Clamp(x, 0, 1) * (7*256 - 1))
	return p[step>>8].Mix(p[step>>8+1], step&255)
}

// Rainbow runs from blue to red, and stays bright against the background.
func Rainbow() Palette {
	return Palette{0x4a5fe0, 0x2f9df5, 0x1fd5cf, 0x4df07c, 0xb4f03c, 0xf7cb36, 0xfb8122, 0xe8391a}
}

// Iron runs from black through purple and orange to white, as hot metal does.
func Iron() Palette {
	return Palette{0x02020f, 0x220a6e, 0x6c0b99, 0xb3208c, 0xe0502f, 0xf5900a, 0xfdd02e, 0xfffdf0}
}

// Ocean runs from dark blue through green to yellow.
func Ocean() Palette {
	return Palette{0x0a1033, 0x1c2f78, 0x1f5d9e, 0x1a8da3, 0x2cb88c, 0x7fd650, 0xe2e52e, 0xfffbd6}
}

// Amber runs from black through bronze to white.
func Amber() Palette {
	return Palette{0x050302, 0x2b1505, 0x5c2e08, 0x8f4f0d, 0xc27618, 0xe8a433, 0xfad272, 0xfff8e0}
}
