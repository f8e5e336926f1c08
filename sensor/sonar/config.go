package sonar

import "github.com/atrium-gpu/atrium/sensor/internal/check"

// Config holds a sonar's settings. Start from [Defaults]. Angles are in
// degrees, and levels in dB re 1 µPa.
type Config struct {
	// Mode is "multibeam", a fan of beams that looks along +X, or "sidescan",
	// one beam to each side.
	Mode string `yaml:"mode"`

	Frequency   float64 `yaml:"frequency_khz"`
	SourceLevel float64 `yaml:"source_level_db"` // at 1 m
	Water       Water   `yaml:"water"`
	// SoundSpeed is the speed by which the sonar turns time into range, in
	// metres a second. 0 takes the water's true one.
	SoundSpeed float64 `yaml:"sound_speed"`

	// HFOV and VFOV are the width and height of the fan, or of each side's
	// beam. 0 takes 120 by 20 for multibeam and 1 by 60 for side-scan.
	HFOV  float64 `yaml:"hfov_deg"`
	VFOV  float64 `yaml:"vfov_deg"`
	Beams int     `yaml:"beams"`    // of a multibeam fan
	Tilt  float64 `yaml:"tilt_deg"` // of the side-scan beams below the horizontal

	Rays    int     `yaml:"rays"`
	Bounces int     `yaml:"bounces"`  // surfaces that a ray may meet; 1 gives no multipath
	Lobe    float64 `yaml:"lobe_deg"` // the tilt at which a smooth surface returns half its peak

	MinRange  float64 `yaml:"min_range"` // metres
	MaxRange  float64 `yaml:"max_range"`
	RangeBins int     `yaml:"range_bins"`

	Speckle    bool    `yaml:"speckle"`
	NoiseLevel float64 `yaml:"noise_level_db"` // the mean in a cell; 0 is no noise

	// Produce lists the outputs: "polar", "points" and "preview".
	Produce []string `yaml:"produce"`
}

// Water describes the sea around the sonar.
type Water struct {
	Temperature float64 `yaml:"temperature_c"`
	Salinity    float64 `yaml:"salinity"` // parts per thousand
	PH          float64 `yaml:"ph"`
	Depth       float64 `yaml:"depth"` // metres
}

// Defaults returns the settings of a 900 kHz imaging sonar with no noise.
func Defaults() Config {
	return Config{
		Mode: "multibeam", Frequency: 900, SourceLevel: 210,
		Water: Water{Temperature: 10, Salinity: 35, PH: 8},
		Beams: 128, Tilt: 40, Rays: 50000, Bounces: 2, Lobe: 4,
		MinRange: 0, MaxRange: 20, RangeBins: 256,
		Produce: []string{"polar", "preview"},
	}
}

const sideScan = "sidescan"

// Validate returns a *sensor.ConfigError for the first setting that cannot be used.
func (c Config) Validate() error {
	var s check.Settings
	s.OneOf("mode", c.Mode, "multibeam", sideScan)
	s.Float("frequency_khz", c.Frequency, 0.1, 1e4)
	s.Float("source_level_db", c.SourceLevel, 0, 300)
	s.Float("water.temperature_c", c.Water.Temperature, -2, 35)
	s.Float("water.salinity", c.Water.Salinity, 0, 50)
	s.Float("water.ph", c.Water.PH, 6, 9)
	s.Float("water.depth", c.Water.Depth, 0, 11000)
	if c.SoundSpeed != 0 {
		s.Float("sound_speed", c.SoundSpeed, 1000, 2000)
	}
	if c.HFOV != 0 {
		s.Float("hfov_deg", c.HFOV, 1e-3, 360)
		s.That(c.Mode != sideScan || c.HFOV <= 90, "hfov_deg", "a side-scan beam is at most 90 wide, not %g", c.HFOV)
	}
	if c.VFOV != 0 {
		s.Float("vfov_deg", c.VFOV, 1e-3, 180)
	}
	s.Int("beams", c.Beams, 1, 2048)
	s.Float("tilt_deg", c.Tilt, -90, 90)
	s.Int("rays", c.Rays, 2, 1<<22)
	s.That(c.Mode == sideScan || c.Rays >= c.Beams, "rays", "%d is fewer than the %d beams", c.Rays, c.Beams)
	s.Int("bounces", c.Bounces, 1, 8)
	s.Float("lobe_deg", c.Lobe, 0.5, 20)
	s.Ranges(c.MinRange, c.MaxRange)
	s.Int("range_bins", c.RangeBins, 1, 8192)
	s.Float("noise_level_db", c.NoiseLevel, 0, 300)
	s.SomeOf("produce", c.Produce, "polar", "points", "preview")
	return s.Err()
}
