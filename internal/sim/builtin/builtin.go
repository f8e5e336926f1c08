// Package builtin lists the types of sensor that come with Atrium. It is the
// only part of the simulator that imports them, so a program that holds a user's
// sensor links none. A new built-in sensor is one more line in [Types].
package builtin

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/sim/imu"
	"github.com/atrium-gpu/atrium/internal/sim/rig"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/camera"
	"github.com/atrium-gpu/atrium/sensor/lidar"
	"github.com/atrium-gpu/atrium/sensor/radar"
	"github.com/atrium-gpu/atrium/sensor/sonar"
	"github.com/atrium-gpu/atrium/sensor/thermal"
)

// Types is what a rig may give as a sensor's "type".
var Types = rig.Types{
	"camera":  define(camera.Defaults, camera.Like, camera.New),
	"imu":     defineIMU,
	"lidar":   define(lidar.Defaults, lidar.Like, lidar.New),
	"radar":   define(radar.Defaults, radar.Like, radar.New),
	"sonar":   define(sonar.Defaults, sonar.Like, sonar.New),
	"thermal": define(thermal.Defaults, thermal.Like, thermal.New),
}

// define makes an entry of the table from a sensor package's Defaults, Like and New.
func define[C interface{ Validate() error }, S sensor.Sensor](defaults func() C, like func(string) (C, error), build func(*atrium.Client, string, uint64, C) (S, error)) func() rig.Config {
	return func() rig.Config {
		settings := defaults()
		return rig.Config{
			Settings: &settings, AddPackets: addPackets(&settings),
			Like:      func(device string) (err error) { settings, err = like(device); return err },
			Complete:  func(given func(key string) bool) { complete(&settings, given) },
			Validate:  func() error { return settings.Validate() },
			CheckRate: func(rate float64) error { return checkRate(&settings, rate) },
			Doubts: func(given func(string) bool, rate, nearClip float64) map[string]string {
				return doubts(&settings, given, rate, nearClip)
			},
			Lens:  hasLens(&settings),
			Sweep: func(period time.Duration) time.Duration { return sweep(&settings, period) },
			Open: func(c *atrium.Client, name string, seed uint64) (sensor.Sensor, error) {
				s, err := build(c, name, seed, settings)
				if err != nil {
					return nil, err // and not a nil S, which is no nil Sensor
				}
				return s, nil
			},
		}
	}
}

func addPackets(settings any) func() {
	c, ok := settings.(*lidar.Config)
	if !ok {
		return nil
	}
	return func() {
		if !slices.Contains(c.Produce, "packets") {
			c.Produce = append(c.Produce, "packets")
		}
	}
}

// complete sets the defaults that depend on other settings.
func complete(settings any, given func(key string) bool) {
	if c, ok := settings.(*camera.Config); ok && c.Render == "path_traced" && !given("samples") {
		c.Samples = 16
	}
}

const rounding = 1.001 // so that 16.67 ms fits 60 frames a second

// checkRate refuses a shutter that is still open when the next frame begins.
func checkRate(settings any, rate float64) error {
	if c, ok := settings.(*camera.Config); ok && c.ExposureTime > rounding*1000/rate {
		return &sensor.ConfigError{Key: "exposure_ms", Err: fmt.Errorf(
			`%g is longer than a frame, which lasts %.4g ms at a "rate" of %g; lower one of the two`, c.ExposureTime, 1000/rate, rate)}
	}
	return nil
}

// sweep returns the time from the first ray of a frame to the last.
func sweep(settings any, period time.Duration) time.Duration {
	switch c := settings.(type) {
	case *lidar.Config:
		if c.MotionDistortion {
			return period
		}
	case *camera.Config:
		return time.Duration((c.Readout + c.ExposureTime) * float64(time.Millisecond))
	}
	return 0
}

func hasLens(settings any) bool {
	switch settings.(type) {
	case *camera.Config, *thermal.Config:
		return true
	}
	return false
}

// defineIMU is apart, since a run takes an IMU's samples itself and no station does.
func defineIMU() rig.Config {
	settings := imu.Defaults()
	return rig.Config{
		Settings: &settings,
		Validate: settings.Validate,
		Doubts: func(given func(string) bool, rate, nearClip float64) map[string]string {
			return doubts(&settings, given, rate, nearClip)
		},
		Open: func(*atrium.Client, string, uint64) (sensor.Sensor, error) {
			return nil, &sensor.ConfigError{Key: "type", Err: errors.New(`an IMU needs the accelerations of a rig's paths, and a published scene has none; use "atrium run" or "atrium ros2"`)}
		},
	}
}
