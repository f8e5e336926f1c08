package plot

import (
	"math"
	"strconv"

	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/sensor"
)

//go:generate go run github.com/atrium-gpu/atrium/cmd/atrium-gen

// A spot says how one pixel of a chart is made.
type spot struct {
	cell    int32  // the value that it shows, or -1
	overlay uint32 // a Color, with its opacity in the top byte
}

// A Layout is the part of a chart that never changes: which value each pixel
// shows, and the axes and lettering.
type Layout struct {
	width, height int
	spots         []spot
}

// NewLayout returns an empty layout.
func NewLayout(width, height int) *Layout {
	l := &Layout{width, height, make([]spot, width*height)}
	for i := range l.spots {
		l.spots[i].cell = -1
	}
	return l
}

// Show makes a pixel show the value with the given index.
func (l *Layout) Show(x, y, cell int) { l.spots[y*l.width+x].cell = int32(cell) }

// Draw lays a colour over a pixel, if it is within the chart.
func (l *Layout) Draw(x, y int, c Color, opacity uint8) {
	if x >= 0 && x < l.width && y >= 0 && y < l.height {
		l.spots[y*l.width+x].overlay = uint32(opacity)<<24 | uint32(c)
	}
}

// Write letters s with its middle height at y. align is the share of its width
// that lies left of x.
func (l *Layout) Write(s string, x, y int, align float64) {
	x -= int(align * float64(len(s)*CharWidth))
	for i := range len(s) {
		for dy := range CharHeight {
			for dx := range CharWidth {
				if Text(s[i]).Covers(int32(dx-CharWidth), int32(dy)) {
					l.Draw(x+i*CharWidth+dx, y-CharHeight/2+dy, Ink, 255)
				}
			}
		}
	}
}

// A Tick is a round number on an axis.
type Tick struct {
	Value float64
	Label string
}

// Ticks returns the multiples of a round step from lo to hi, at most n+1 of them.
func Ticks(lo, hi float64, n int) []Tick {
	least := (hi - lo) / float64(n)
	exponent := math.Floor(math.Log10(least))
	var step float64
	for _, m := range []float64{1, 2, 5, 10} {
		if step = m * math.Pow(10, exponent); step >= least {
			break
		}
	}
	decimals := max(0, -int(math.Floor(math.Log10(step)+1e-9)))
	var ticks []Tick
	for i := int64(math.Ceil(lo / step)); float64(i)*step <= hi; i++ {
		v := float64(i) * step
		ticks = append(ticks, Tick{v, strconv.FormatFloat(v, 'f', decimals, 64)})
	}
	return ticks
}

// A Chart paints values on the device.
type Chart struct {
	base          *sensor.Base
	width, height int
	spots         []spot
	image         []uint8
	scale         Scale
}

// A Scale maps the values from Lo to Hi to colours.
type Scale struct {
	Palette Palette
	Lo, Hi  float32
}

// NewChart returns a chart whose memory belongs to b.
func NewChart(b *sensor.Base, l *Layout, scale Scale) *Chart {
	return &Chart{b, l.width, l.height, sensor.Table(b, l.spots), sensor.Results[uint8](b, 3*len(l.spots)), scale}
}

// Paint launches the painting. The layout's cell 0 is values[first], and the
// cells after it wrap around.
func (c *Chart) Paint(values []float32, first int) error {
	return launchPaint(c.base.Flow(), len(c.spots), c.spots, values, first, c.scale, c.image)
}

// Output describes the picture.
func (c *Chart) Output() sensor.Output { return Preview(c.image, c.width, c.height) }

// Preview describes an RGB picture.
func Preview(image []uint8, width, height int) sensor.Output {
	return sensor.NewOutput("preview", sensor.Image, image, height, width, 3)
}

//atrium:kernel
func paint(t kernel.Thread, spots []spot, values []float32, first int, scale Scale, image []uint8) {
	s := spots[t.Index()]
	color := Background
	if s.cell >= 0 {
		i := int(s.cell) + first
		if i >= len(values) {
			i -= len(values)
		}
		color = scale.Palette.At((values[i] - scale.Lo) / (scale.Hi - scale.Lo))
	}
	color.Mix(Color(s.overlay&0xffffff), s.overlay>>24).Store(image, t.Index())
}
