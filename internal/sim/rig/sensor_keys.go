package rig

import (
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/atrium-gpu/atrium/internal/format/yamldoc"
)

const minRate, maxRate = 1e-3, 1e4

// typeKeys are all that a remote caller may give, beside the type's own keys.
type typeKeys struct {
	Type     string  `yaml:"type"`
	Rate     float64 `yaml:"rate"`
	NearClip float64 `yaml:"near_clip"`
}

// rigKeys are those that every sensor in a rig has too.
type rigKeys struct {
	Name    string        `yaml:"name"`
	Path    pathKeys      `yaml:",inline"`
	Mount   string        `yaml:"mount"`
	Ignore  yamldoc.Value `yaml:"ignore"`
	Output  yamldoc.Value `yaml:"output"`
	Publish string        `yaml:"publish"`

	Names        nameKeys `yaml:",inline"`
	Topic        string   `yaml:"topic"`
	OpticalFrame string   `yaml:"optical_frame"`
}

// likeKey names the real device whose settings the sensor's other keys change.
type likeKey struct {
	Like string `yaml:"like"`
}

// commandKeys stand in place of a built-in type's own.
type commandKeys struct {
	Command  yamldoc.Value `yaml:"command"`
	Settings yamldoc.Value `yaml:"settings"`
}

// ParseRemote reads one built-in sensor's type, rate and settings from YAML or
// JSON sent by a caller who may name no command, and only the files whose paths are
// given by their names. The sensor rests at the origin until the caller sets its Path and Mount.
func ParseRemote(name, settings string, files map[string]string, types Types) (*Sensor, error) {
	return parseAlone(name, settings, types, func(name string) (string, error) {
		if path, ok := files[name]; ok {
			return path, nil
		}
		return "", errors.New("a remote caller cannot name a file on the server; send its contents among the request's files")
	})
}

// ParseLocal is ParseRemote for this program's own settings, whose files are relative to its folder.
func ParseLocal(name, settings string, types Types) (*Sensor, error) {
	return parseAlone(name, settings, types, filepath.Abs)
}

func parseAlone(name, settings string, types Types, file func(string) (string, error)) (*Sensor, error) {
	if strings.TrimSpace(settings) == "" {
		return nil, errors.New(`settings: there are none; give at least the sensor's type, as in "type: lidar"`)
	}
	v, err := yamldoc.Parse("settings", []byte(settings))
	if err != nil {
		return nil, err
	}
	if command, ok := v.Get("command"); ok {
		return nil, command.Errorf("a remote caller cannot start a program on the server")
	}
	s := &Sensor{Name: name, place: v, decoder: yamldoc.Decoder{File: file}}
	var keys struct {
		Ignore  yamldoc.Value `yaml:"ignore"`
		Weather yamldoc.Value `yaml:"weather"` // since there is no rig to give it
	}
	if err := s.parseBuiltIn(types, &keys); err != nil {
		return nil, err
	}
	if s.Weather, err = parseWeather(keys.Weather); err != nil {
		return nil, err
	}
	ignored := keys.Ignore.Items()
	if s.SeesMount = keys.Ignore.Present(); len(ignored) > 1 || len(ignored) == 1 && ignored[0].Text() == "" {
		return nil, keys.Ignore.Errorf("a hosted sensor can ignore one instance, file or robot, by its name")
	} else if len(ignored) == 1 {
		s.Housing = ignored[0].Text()
	}
	return s, nil
}

func (r *Rig) parseSensors(list yamldoc.Value, output Output, types Types) error {
	declared, err := r.declaredSensors()
	if err != nil {
		return err
	}
	items := append(list.Items(), declared...)
	switch {
	case len(items) == 0:
		return r.place.Near("sensors").Errorf("a rig needs at least one sensor")
	case len(items) > maxSensors:
		return list.Errorf("%d sensors are more than the limit of %d", len(items), maxSensors)
	}
	for _, item := range items {
		s, err := r.parseSensor(item, output, types)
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
		r.Sensors = append(r.Sensors, s)
	}
	return nil
}

var safeName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$`)

func (r *Rig) parseSensor(item yamldoc.Value, output Output, types Types) (*Sensor, error) {
	s := &Sensor{place: item, decoder: r.decoder()}
	var keys rigKeys
	var err error
	if _, ok := item.Get("command"); ok {
		err = s.parseCommand(&keys)
	} else {
		err = s.parseBuiltIn(types, &keys)
	}
	if err != nil {
		return nil, err
	}
	s.Name, s.Mount, s.Publish = keys.Name, keys.Mount, keys.Publish
	s.ignore, s.SeesMount = keys.Ignore, keys.Ignore.Present()
	switch {
	case s.Name == "":
		return nil, item.Errorf(`a sensor needs a "name"`)
	case !safeName.MatchString(s.Name):
		return nil, item.Near("name").Errorf("%.80q cannot name a folder and a topic; use up to 64 of A-Z, a-z, 0-9, _ and -", s.Name)
	case s.FrameID() == worldFrame || strings.HasSuffix(s.FrameID(), opticalSuffix):
		return nil, item.Near("name").Errorf("%q and names that end in %q are kept for frames of the recording", worldFrame, opticalSuffix)
	}
	if publish, ok := yamldoc.Truth(s.Publish); ok {
		if s.Publish = ""; publish {
			s.Publish = s.Name
		}
	}
	if s.Path, err = r.path(keys.Path, item); err != nil {
		return nil, err
	}
	if s.Output, err = output.with(keys.Output); err != nil {
		return nil, err
	}
	if err := s.askForPackets(); err != nil {
		return nil, err
	}
	if err = s.parseNames(keys); err == nil && s.IMU() != nil {
		err = s.completeIMU()
	}
	return s, err
}

func (s *Sensor) parseBuiltIn(types Types, more ...any) error {
	names := slices.Sorted(maps.Keys(types))
	given, ok := s.place.Get("type")
	if !ok {
		// Report a misspelt "type" as that, before reporting that it is absent.
		targets := append(more, new(typeKeys), new(commandKeys), new(likeKey))
		for _, name := range names {
			targets = append(targets, types[name]().Settings)
		}
		if err := s.place.Decode(targets...); err != nil {
			return err
		}
		return s.place.Errorf(`a sensor needs a "type" (%s) or a "command"`, strings.Join(names, ", "))
	}
	name, err := oneOf(given, given.Text(), names...)
	if err != nil {
		return err
	}
	if s.Config = types[name](); s.Config.Like != nil {
		more = append(more, new(likeKey))
		if like, _ := s.place.Get("like"); like.Present() {
			if err := s.Config.Like(strings.ToLower(strings.TrimSpace(like.Text()))); err != nil {
				return s.Blame(err)
			}
		}
	}
	if err := s.parseType(append(more, s.Config.Settings)...); err != nil {
		return err
	}
	if s.Type = name; s.Config.Complete != nil {
		s.Config.Complete(func(key string) bool { return s.place.Find(key).Present() })
	}
	if err = s.Config.Validate(); err == nil && s.Config.CheckRate != nil {
		err = s.Config.CheckRate(s.Rate)
	}
	return s.Blame(err)
}

func (s *Sensor) parseType(more ...any) error {
	keys := typeKeys{Type: "custom", Rate: 10}
	if err := s.decoder.Decode(s.place, append([]any{&keys}, more...)...); err != nil {
		return err
	}
	if keys.Rate < minRate || keys.Rate > maxRate {
		return s.Errorf("rate", "%g is not from %g to %g frames a second", keys.Rate, minRate, maxRate)
	}
	if keys.NearClip < 0 || keys.NearClip > maxDistance {
		return s.Errorf("near_clip", "%g is not from 0 to %g m", keys.NearClip, maxDistance)
	}
	s.Type, s.Rate, s.NearClip = keys.Type, keys.Rate, keys.NearClip
	return nil
}

func (s *Sensor) parseCommand(common *rigKeys) error {
	var keys commandKeys
	if err := s.parseType(common, &keys); err != nil {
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
