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
	if l.CameraInfo != "" {
		var err error
		if l, err = load(l.CameraInfo); err != nil {
			return nil, &sensor.ConfigError{Key: "camera_info", Err: err}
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
		Model: l.Model, Distortion: make([]float64, camerainfo.Coefficients(l.Model)),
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

// load returns the checked lens that a camera_info file describes.
func load(path string) (sensor.Lens, error) {
	info, err := camerainfo.Load(path)
	if err != nil {
		return sensor.Lens{}, err
	}
	l := Default(info.Width, info.Height, 90) // the focal lengths replace the angle
	l.Focal, l.Center = []float64{info.K[0], info.K[4]}, []float64{info.K[2], info.K[5]}
	l.Model, l.Distortion = info.Model, info.D
	var s check.Settings
	if Check(&s, l); s.Err() != nil {
		return l, fmt.Errorf("%s: %w", path, s.Err())
	}
	return l, nil
}
