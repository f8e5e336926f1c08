package lens

import (
	"fmt"
	"math"

	"github.com/atrium-gpu/atrium/internal/format/camerainfo"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/internal/check"
)

// Intrinsics works out the calibration of a lens that has passed [Check], and
// reads its file if it names one.
func Intrinsics(l sensor.Lens) (*sensor.Intrinsics, error) {
	if path := l.CameraInfo; path != "" {
		info, err := camerainfo.Load(path)
		if err != nil {
			return nil, err
		}
		l.Width, l.Height, l.Model, l.Distortion = info.Width, info.Height, info.Model, info.D
		l.Focal, l.Center, l.HFOV = []float64{info.K[0], info.K[4]}, []float64{info.K[2], info.K[5]}, 90
		var s check.Settings
		if Check(&s, l); s.Err() != nil {
			return nil, fmt.Errorf("%s: %s", path, s.Err().Error())
		}
	}
	half := l.HFOV * math.Pi / 360
	if l.Model != equidistant {
		half = math.Tan(half)
	}
	focal := float64(l.Width) / 2 / half
	in := &sensor.Intrinsics{
		Width: l.Width, Height: l.Height, Fx: focal, Fy: focal,
		Cx: float64(l.Width-1) / 2, Cy: float64(l.Height-1) / 2,
		Model: l.Model, Distortion: make([]float64, coefficients[l.Model]),
	}
	if len(l.Focal) > 0 {
		in.Fx, in.Fy = l.Focal[0], l.Focal[1]
	}
	if len(l.Center) > 0 {
		in.Cx, in.Cy = l.Center[0], l.Center[1]
	}
	copy(in.Distortion, l.Distortion)
	return in, nil
}
