package radar

import (
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/internal/plot"
)

// newChart lays out the range-Doppler map: range upward, speed across, and a
// scale of power beside it.
func newChart(b *sensor.Base, cfg Config, r receiver) *plot.Chart {
	const (
		width, height = 640, 480
		left, top     = 76, 36
		across, down  = 448, 408
		bar           = left + across + 16
	)
	l := plot.NewLayout(width, height)
	for y := range down {
		row := (down - 1 - y) * cfg.RangeBins / down
		for x := range across {
			l.Show(left+x, top+y, row*cfg.DopplerBins+x*cfg.DopplerBins/across)
		}
	}

	l.Write("m", left-8, top-20, 1)
	for _, tick := range plot.Ticks(cfg.MinRange, cfg.MaxRange, 8) {
		y := top + int((down-1)*(cfg.MaxRange-tick.Value)/(cfg.MaxRange-cfg.MinRange))
		l.Write(tick.Label, left-8, y, 1)
		for x := range across {
			l.Draw(left+x, y, plot.Ink, 28)
		}
	}

	slowest := -(float64(r.speeds/2) + 0.5) * float64(r.speedStep)
	l.Write("m/s", bar+8, top+down+18, 0)
	for _, tick := range plot.Ticks(slowest, slowest+2*cfg.MaxSpeed, 7) {
		x := left + int((across-1)*(tick.Value-slowest)/(2*cfg.MaxSpeed))
		l.Write(tick.Label, x, top+down+18, 0.5)
		for y := range down {
			l.Draw(x, top+y, plot.Ink, 28)
		}
	}

	scale := plot.Scale{Palette: plot.Ocean(), Lo: r.floor - 5, Hi: r.floor + 70}
	for y := range down {
		for x := range 14 {
			l.Draw(bar+x, top+y, scale.Palette.At(1-float32(y)/down), 255)
		}
	}
	l.Write("dBm", bar+22, top-20, 0)
	for _, tick := range plot.Ticks(float64(scale.Lo), float64(scale.Hi), 6) {
		l.Write(tick.Label, bar+22, top+int((down-1)*(scale.Hi-float32(tick.Value))/(scale.Hi-scale.Lo)), 0)
	}
	return plot.NewChart(b, l, scale)
}
