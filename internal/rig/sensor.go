package rig

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/rig/motion"
	"github.com/atrium-gpu/atrium/internal/rig/strict"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
)

const minRate, maxRate = 1e-3, 1e4

// A Sensor is the checked description of one sensor.
type Sensor struct {
	Name string
	Type string  // a built-in type, or what a user calls their own
	Rate float64 // frames a second

	Path  motion.Path // on the mount or, with none, in the world
	Mount string      // the instance that carries it, and that it does not see

	Command []string // a user's program and its arguments; nil for a built-in sensor
	Output  Output
	Publish string // the name of its latest frame, or ""

	config  config       // of a built-in sensor
	place   strict.Value // its entry
	decoder strict.Decoder
}

// kindKeys are all that a remote caller may give, beside the type's own keys.
type kindKeys struct {
	Type string  `yaml:"type"`
	Rate float64 `yaml:"rate"`
}

type rigKeys struct {
	Name    string       `yaml:"name"`
	Path    pathKeys     `yaml:",inline"`
	Mount   string       `yaml:"mount"`
	Output  strict.Value `yaml:"output"`
	Publish string       `yaml:"publish"`
}

type commandKeys struct {
	Command  strict.Value `yaml:"command"`
	Settings strict.Value `yaml:"settings"`
}

// ParseRemote reads one built-in sensor's type, rate and settings from YAML or
// JSON sent by a caller who may name no file and no command. The sensor rests at
// the origin until the caller sets its Path and Mount.
func ParseRemote(name, settings string) (*Sensor, error) {
	v, err := strict.Parse("settings", []byte(settings))
	if err != nil {
		return nil, err
	}
	if command, ok := v.Get("command"); ok {
		return nil, command.Errorf("a remote caller cannot start a program on the server")
	}
	s := &Sensor{Name: name, place: v, decoder: strict.Decoder{File: func(string) (string, error) {
		return "", errors.New("a remote caller cannot name a file on the server")
	}}}
	if err := s.parseBuiltIn(); err != nil {
		return nil, err
	}
	return s, nil
}

func (r *Rig) parseSensors(list strict.Value, output Output) error {
	items := list.Items()
	switch {
	case len(items) == 0:
		return r.place.Near("sensors").Errorf("a rig needs at least one sensor")
	case len(items) > maxSensors:
		return list.Errorf("%d sensors are more than the limit of %d", len(items), maxSensors)
	}
	for _, item := range items {
		s, err := r.parseSensor(item, output)
		if err != nil {
			return err
		}
		for _, other := range r.Sensors {
			switch {
			case s.Name == other.Name:
				return item.Near("name").Errorf("two sensors are named %q", s.Name)
			case strings.EqualFold(s.FrameID(), other.FrameID()):
				return item.Near("name").Errorf("%q and %q are too alike to name different folders and topics", other.Name, s.Name)
			case s.Publish != "" && s.Publish == other.Publish:
				return item.Near("publish").Errorf("sensor %q publishes as %q too", other.Name, s.Publish)
			}
		}
		if n := r.Frames(s); n > maxFrames {
			return item.Near("rate").Errorf("%g frames a second for %v make %d frames; the limit is %d", s.Rate, r.Duration, n, maxFrames)
		}
		r.Sensors = append(r.Sensors, s)
	}
	return nil
}

var safeName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$`)

func (r *Rig) parseSensor(item strict.Value, output Output) (*Sensor, error) {
	s := &Sensor{place: item, decoder: r.decoder()}
	var keys rigKeys
	var err error
	if _, ok := item.Get("command"); ok {
		err = s.parseCommand(&keys)
	} else {
		err = s.parseBuiltIn(&keys)
	}
	if err != nil {
		return nil, err
	}
	s.Name, s.Mount, s.Publish = keys.Name, keys.Mount, keys.Publish
	switch {
	case s.Name == "":
		return nil, item.Errorf(`a sensor needs a "name"`)
	case !safeName.MatchString(s.Name):
		return nil, item.Near("name").Errorf("%.80q cannot name a folder and a topic; use up to 64 of A-Z, a-z, 0-9, _ and -", s.Name)
	case s.FrameID() == WorldFrame || strings.HasSuffix(s.FrameID(), OpticalSuffix):
		return nil, item.Near("name").Errorf("%q and names that end in %q are kept for frames of the recording", WorldFrame, OpticalSuffix)
	}
	if publish, ok := strict.Truth(s.Publish); ok {
		if s.Publish = ""; publish {
			s.Publish = s.Name
		}
	}
	if s.Path, err = keys.Path.path(item); err != nil {
		return nil, err
	}
	if s.Output, err = output.with(keys.Output); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Sensor) parseBuiltIn(more ...any) error {
	types := slices.Sorted(maps.Keys(builtIn))
	given, ok := s.place.Get("type")
	if !ok {
		// Report a misspelt "type" as that, before reporting that it is absent.
		targets := append(more, new(kindKeys), new(commandKeys))
		for _, name := range types {
			targets = append(targets, builtIn[name]().target())
		}
		if err := s.place.Decode(targets...); err != nil {
			return err
		}
		return s.place.Errorf(`a sensor needs a "type" (%s) or a "command"`, strings.Join(types, ", "))
	}
	name, err := oneOf(given, given.Text(), types...)
	if err != nil {
		return err
	}
	s.config = builtIn[name]()
	if err := s.parseKind(append(more, s.config.target())...); err != nil {
		return err
	}
	s.Type = name
	return s.Blame(s.config.validate())
}

func (s *Sensor) parseKind(more ...any) error {
	keys := kindKeys{Type: "custom", Rate: 10}
	if err := s.decoder.Decode(s.place, append([]any{&keys}, more...)...); err != nil {
		return err
	}
	if keys.Rate < minRate || keys.Rate > maxRate {
		return s.Errorf("rate", "%g is not from %g to %g frames a second", keys.Rate, minRate, maxRate)
	}
	s.Type, s.Rate = keys.Type, keys.Rate
	return nil
}

func (s *Sensor) parseCommand(common *rigKeys) error {
	var keys commandKeys
	if err := s.parseKind(common, &keys); err != nil {
		return err
	}
	if !safeName.MatchString(s.Type) {
		return s.Errorf("type", "use up to 64 of A-Z, a-z, 0-9, _ and -")
	}
	if keys.Command.IsList() {
		if err := keys.Command.Decode(&s.Command); err != nil {
			return err
		}
	} else if strings.ContainsAny(keys.Command.Text(), `"'|&;<>$`) {
		return keys.Command.Errorf("no shell reads this; write it as a list: [program, argument, ...]")
	} else {
		s.Command = strings.Fields(keys.Command.Text())
	}
	if len(s.Command) == 0 || s.Command[0] == "" {
		return keys.Command.Errorf("expected a program and its arguments")
	}
	return nil
}

// The names of frames in a recording, beside the sensors' own.
const (
	WorldFrame    = "world"
	OpticalSuffix = "_optical"
)

// FrameID returns the sensor's name as ROS allows it in topics and frames.
func (s *Sensor) FrameID() string {
	id := strings.ReplaceAll(s.Name, "-", "_")
	if id != "" && id[0] >= '0' && id[0] <= '9' {
		return "sensor_" + id
	}
	return id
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

// Open builds a built-in sensor. The caller closes it.
func (s *Sensor) Open(c *atrium.Client, seed uint64) (sensor.Sensor, error) {
	if s.config == nil {
		return nil, fmt.Errorf("sensor %q is a program of its own", s.Name)
	}
	opened, err := s.config.open(c, s.Name, seed)
	return opened, s.Blame(err)
}

// Schedule returns the times of the sensor's frames from a start.
func (s *Sensor) Schedule(start int64) Schedule { return Schedule{Start: start, Rate: s.Rate} }

// Shot returns the shot of a frame that is taken of v at the simulated time
// now, when the sensor has followed its path for elapsed.
func (s *Sensor) Shot(v *scene.Version, frame uint64, now int64, elapsed time.Duration) (sensor.Shot, error) {
	state := s.Path.At(elapsed)
	if s.Mount != "" {
		id, _ := v.Find(s.Mount)
		m, ok := v.Motion(id, now)
		if !ok {
			return sensor.Shot{}, fmt.Errorf("its mount %q is not in the scene", s.Mount)
		}
		mount := motion.State{Position: m.Transform.Position(), Rotation: motion.Rigid(m.Transform), Velocity: m.Velocity, Spin: m.Spin}
		state = mount.Carry(state)
	}
	return sensor.Shot{
		Frame: frame, Time: now, Housing: s.Mount,
		Pose:     sensor.Pose{Position: state.Position, Rotation: state.Rotation},
		Velocity: state.Velocity, AngularVelocity: state.Spin,
	}, nil
}
