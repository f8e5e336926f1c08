package rig

import (
	"errors"
	"fmt"
	"time"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/format/yamldoc"
	"github.com/atrium-gpu/atrium/internal/sim/motion"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
)

// A Sensor is the checked description of one sensor.
type Sensor struct {
	Name string
	Type string  // a built-in type, or what a user calls their own
	Rate float64 // frames a second

	Path  motion.Path // on the mount or, with none, in the world
	Mount string      // the instance that carries it

	NearClip  float64 // how far out its rays start, in metres
	SeesMount bool    // it has a list of what to ignore, in place of its mount
	Housing   string  // with SeesMount, the one instance that a remote caller has it ignore
	Mask      uint32  // of its rays, which hides what it ignores; [Rig.NewWorld] sets it

	Light   *RandomLight   // nil if the light stays as its settings say
	Weather sensor.Weather // the rig's

	Command []string // a user's program and its arguments; nil for a built-in sensor
	Config  Config   // of a built-in sensor
	Output  Output
	Publish string // the name of its latest frame, or ""

	// The names in its messages. [Rig.NewWorld] may change those of the frames.
	Frame, OpticalFrame string
	Topic               string            // of its main output, or ""
	Topics              map[string]string // by output

	carrier carrier
	place   yamldoc.Value // its entry
	ignore  yamldoc.Value
	decoder yamldoc.Decoder
}

// Types gives, for each built-in type of sensor, a new Config with its defaults.
type Types map[string]func() Config

// A Config is the settings of one built-in sensor, with the functions that use them.
type Config struct {
	Settings any // points to the struct that the rig's keys are decoded into
	// Complete, unless it is nil, is told which keys were given, before Validate.
	Complete func(given func(key string) bool)
	Validate func() error
	// CheckRate, unless it is nil, refuses settings that do not fit so many frames a second.
	CheckRate func(rate float64) error
	// Doubts, unless it is nil, says of each key that is valid but cannot do what was meant, why not.
	Doubts func(given func(key string) bool, rate, nearClip float64) map[string]string
	Open   func(c *atrium.Client, name string, seed uint64) (sensor.Sensor, error)
	Lens   bool // its frames have intrinsics
	// Like replaces the settings by those of a real device. It is nil if the type has none.
	Like func(device string) error
	// AddPackets asks for the output "packets". It is nil if the type has none.
	AddPackets func()
	// Sweep returns the time from a frame's first ray to its last. It may be nil if that is 0.
	Sweep func(period time.Duration) time.Duration
}

// Decode stores the "settings" of a user's program in what target points to.
func (s *Sensor) Decode(target any) error {
	settings, _ := s.place.Get("settings")
	return s.decoder.Decode(settings, target)
}

// Errorf returns an error at the place of one of the sensor's keys.
func (s *Sensor) Errorf(key, format string, args ...any) error {
	return s.place.Near(key).Errorf(format, args...)
}

// Blame places a [*sensor.ConfigError] at the key that it names. It returns any
// other error as it is.
func (s *Sensor) Blame(err error) error {
	bad, ok := errors.AsType[*sensor.ConfigError](err)
	if !ok {
		return err
	}
	settings := s.place
	if s.Command != nil {
		settings = settings.Near("settings")
	}
	return settings.Near(bad.Key).Errorf("%w", bad.Err)
}

// Open builds a sensor that has no Command. The caller closes it.
func (s *Sensor) Open(c *atrium.Client, seed uint64) (sensor.Sensor, error) {
	opened, err := s.Config.Open(c, s.Name, seed)
	return opened, s.Blame(err)
}

// Schedule returns the times of the sensor's frames from a start.
func (s *Sensor) Schedule(start int64) Schedule { return Schedule{Start: start, Rate: s.Rate} }

// Shot returns the shot of a frame that is taken of v at the simulated time
// now, when the sensor has followed its path for elapsed.
func (s *Sensor) Shot(v *scene.Version, frame uint64, now int64, elapsed time.Duration) (sensor.Shot, error) {
	at := func(after time.Duration) motion.State { return s.Path.At(elapsed + after) }
	if s.Mount != "" {
		id, _ := v.Find(s.Mount)
		if _, ok := v.Motion(id, now); !ok {
			return sensor.Shot{}, fmt.Errorf("its mount %q is not in the scene", s.Mount)
		}
		at = func(after time.Duration) motion.State {
			mount, _ := v.Motion(id, now+int64(after))
			return stateOf(mount).Carry(s.Path.At(elapsed + after))
		}
	}
	state := at(0)
	return sensor.Shot{
		Frame: frame, Time: now, Housing: s.housing(), Mask: s.Mask, NearClip: s.NearClip, Daylight: s.Light.at(elapsed), Weather: s.Weather,
		Pose:     sensor.Pose{Position: state.Position.Array(), Rotation: state.Rotation},
		Velocity: state.Velocity.Array(), AngularVelocity: state.Spin.Array(), Path: s.pathWithin(at),
	}, nil
}
