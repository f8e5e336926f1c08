package sonar

import (
	"math"

	"github.com/atrium-gpu/atrium/sensor/internal/plot"
)

const previewWidth, previewMargin = 720, 28

// brightness returns a scale on which ground is dim and a wall is bright. It is
// set by the rays that a bin would get if a beam's were spread evenly in range.
func brightness(cfg Config, r receiver) plot.Scale {
	even := float32(10 * math.Log10(float64(r.pulse.Fan.Rays())/float64(cfg.Beams*cfg.RangeBins)))
	return plot.Scale{Palette: plot.Amber(), Lo: even - 38, Hi: even + 4}
}

// layOut returns the preview's layout and the number of pings that it shows.
func layOut(cfg Config) (*plot.Layout, int) {
	if cfg.Mode == sideScan {
		return waterfall(cfg)
	}
	return fan(cfg), 1
}

// fan draws the beams from above, with the sonar looking up the picture.
func fan(cfg Config) *plot.Layout {
	const height, side = 420, 56
	half := cfg.HFOV * math.Pi / 360
	behind := max(0, -math.Cos(half))
	radius := min((previewWidth/2-side)/math.Sin(min(half, math.Pi/2)), (height-2*previewMargin)/(1+behind))
	apex := height/2 + radius*(1-behind)/2
	metres := cfg.MaxRange / radius // in a pixel
	ticks := plot.Ticks(cfg.MinRange, cfg.MaxRange, 5)

	l := plot.NewLayout(previewWidth, height)
	for y := range height {
		for x := range previewWidth {
			right, ahead := float64(x)+0.5-previewWidth/2, apex-float64(y)-0.5
			angle, distance := math.Atan2(right, ahead), math.Hypot(right, ahead)*metres
			if math.Abs(angle) >= half || distance < cfg.MinRange || distance >= cfg.MaxRange {
				continue
			}
			beam := int((angle + half) / (2 * half) * float64(cfg.Beams))
			l.Show(x, y, min(beam, cfg.Beams-1)*cfg.RangeBins+bin(cfg, distance))
			off := min((half-math.Abs(angle))*distance, cfg.MaxRange-distance)
			for _, tick := range ticks {
				off = min(off, math.Abs(distance-tick.Value))
			}
			if off < metres {
				l.Draw(x, y, plot.Ink, uint8(80*(1-off/metres)))
			}
		}
	}
	sin, cos := math.Sincos(min(half, math.Pi/2))
	for _, tick := range ticks {
		if r := tick.Value / metres; r > 0 {
			l.Write(tick.Label+" m", previewWidth/2+int(r*sin+4*cos), int(apex-r*cos+14*sin), 0)
		}
	}
	return l
}

// waterfall draws the latest ping at the top, with port on the left.
func waterfall(cfg Config) (l *plot.Layout, pings int) {
	const rows, rowHeight, half = 192, 2, previewWidth/2 - previewMargin
	const bottom = previewMargin + rows*rowHeight
	l = plot.NewLayout(previewWidth, bottom+previewMargin+8)
	span := cfg.MaxRange - cfg.MinRange
	for y := range rows * rowHeight {
		for x := range half {
			cell := y/rowHeight*2*cfg.RangeBins + bin(cfg, cfg.MinRange+span*(float64(x)+0.5)/half)
			l.Show(previewWidth/2-1-x, previewMargin+y, cell)
			l.Show(previewWidth/2+x, previewMargin+y, cell+cfg.RangeBins)
		}
	}
	for _, tick := range plot.Ticks(cfg.MinRange, cfg.MaxRange, 4) {
		x := int(half * (tick.Value - cfg.MinRange) / span)
		l.Write(tick.Label+" m", previewWidth/2-x, bottom+18, 0.5)
		l.Write(tick.Label+" m", previewWidth/2+x, bottom+18, 0.5)
	}
	return l, rows
}

func bin(cfg Config, distance float64) int {
	return min(int((distance-cfg.MinRange)/(cfg.MaxRange-cfg.MinRange)*float64(cfg.RangeBins)), cfg.RangeBins-1)
}
