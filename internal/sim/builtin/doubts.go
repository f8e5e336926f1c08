package builtin

import (
	"fmt"
	"strings"

	"github.com/atrium-gpu/atrium/internal/sim/imu"
	"github.com/atrium-gpu/atrium/sensor/camera"
	"github.com/atrium-gpu/atrium/sensor/lidar"
	"github.com/atrium-gpu/atrium/sensor/radar"
	"github.com/atrium-gpu/atrium/sensor/sonar"
)

// doubts finds the keys that another setting leaves with no effect, or that no real device could have with it.
// They give warnings and not errors, since release 1 ran such rigs.
func doubts(settings any, given func(key string) bool, rate, nearClip float64) map[string]string {
	found := map[string]string{}
	doubt := func(key string, holds bool, format string, args ...any) {
		if holds && given(key) {
			found[key] = fmt.Sprintf(format, args...)
		}
	}
	reaches := func(maxRange float64) {
		doubt("near_clip", nearClip >= maxRange, `this is not below "max_range", which is %g, so the sensor sees nothing`, maxRange)
	}
	fitsFrame := func(key string, milliseconds float64) {
		doubt(key, milliseconds > rounding*1000/rate, `this is longer than a frame, which lasts %.4g ms at a "rate" of %g`, 1000/rate, rate)
	}
	doubt("hfov_deg", hasLens(settings) && given("focal_px"), `this is not used, since "focal_px" is given`)
	switch c := settings.(type) {
	case *camera.Config:
		fitsFrame("readout_ms", c.Readout)
	case *lidar.Config:
		reaches(c.MaxRange)
		doubt("beam_rays", c.Divergence == 0, `this is not used without "divergence_mrad"`)
	case *radar.Config:
		fitsFrame("integration_ms", c.Integration)
	case *sonar.Config:
		reaches(c.MaxRange)
		doubt("beams", c.Mode == "sidescan", `this is not used with "mode: sidescan"`)
		doubt("tilt_deg", c.Mode != "sidescan", `this is used only with "mode: sidescan"; pitch a multibeam with "rpy_deg"`)
		doubt("speckle_looks", !c.Speckle, `this is not used without "speckle: true"`)
	case *imu.Config:
		warnings := c.Info().Warnings
		doubt("calibration", len(warnings) > 0, "%s", strings.Join(warnings, "; "))
	}
	return found
}
