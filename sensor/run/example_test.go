package run_test

import (
	"errors"

	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/lidar"
	"github.com/atrium-gpu/atrium/sensor/run"
)

// A program for a planar laser scanner, with one setting of its own.
func ExampleMain() {
	run.Main(func(s run.Setup) (sensor.Sensor, error) {
		settings := struct {
			Step float64 `yaml:"step_deg"`
		}{Step: 0.25}
		if err := s.Decode(&settings); err != nil {
			return nil, err
		}
		if settings.Step < 0.01 || settings.Step > 90 {
			return nil, &sensor.ConfigError{Key: "step_deg", Err: errors.New("must be from 0.01 to 90")}
		}
		config := lidar.Defaults()
		config.Elevations, config.Columns, config.Rate = []float64{0}, int(360/settings.Step), s.Rate
		return lidar.New(s.Client, s.Name, s.Seed, config)
	})
}
