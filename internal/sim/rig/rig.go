// Package rig reads rigs: files that say what a scene holds, which sensors look
// at it, and for how long. It builds their worlds and their sensors, and
// package run runs them. It knows no type of sensor: callers pass in [Types].
package rig

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/atrium-gpu/atrium/internal/display"
	"github.com/atrium-gpu/atrium/internal/format/text"
	"github.com/atrium-gpu/atrium/internal/format/yamldoc"
)

// version is that of the format, and of every rig that gives none. A key may be
// added within a version; a change to the meaning or the default of one needs the next.
const version = 1

// The limits of a rig.
const (
	maxSensors  = 256
	maxParts    = 10_000
	maxFrames   = 1_000_000 // of one sensor: a frame's number has six digits
	maxDistance = 1e9       // metres from the origin
)

// A Rig is a checked rig file.
type Rig struct {
	File string // its path, for messages and for the paths inside it

	Parts   []Part
	Sensors []*Sensor

	Start    int64 // the simulated time of the first frames, in nanoseconds
	Duration time.Duration
	Seed     uint64
	Free     bool // sensors follow the wall clock, not each other
	Live     bool // see [Rig.GoLive]
	ROS      ROS

	Warnings []string // of what is valid, and probably not what was meant

	materials       []assignment
	labels          []labelling
	lighting        *lighting // nil if the rig says nothing of lights
	labelNames      map[uint32]string
	randomMaterials []*randomMaterial
	robots          map[string]*robotFile // by the file and the way it is loaded
	clock           fileClock
	place           yamldoc.Value
}

// Load reads a rig file. Of the files that the rig names, it opens only the trajectories and the robots.
func Load(path string, types Types) (*Rig, error) {
	data, err := text.ReadAtMost(path, yamldoc.MaxBytes+1)
	if err != nil {
		return nil, fmt.Errorf("rig %s: %w", path, err)
	}
	return Parse(path, data, types)
}

// Parse reads the text of the rig file at path.
func Parse(path string, data []byte, types Types) (*Rig, error) {
	root, err := yamldoc.Parse(path, data)
	if err != nil {
		return nil, err
	}
	if err := checkVersion(root); err != nil {
		return nil, err
	}
	keys := struct {
		Version    int           `yaml:"version"`
		Scene      yamldoc.Value `yaml:"scene"`
		Materials  yamldoc.Value `yaml:"materials"`
		Labels     yamldoc.Value `yaml:"labels"`
		Lights     yamldoc.Value `yaml:"lights"`
		Sensors    yamldoc.Value `yaml:"sensors"`
		LabelNames yamldoc.Value `yaml:"label_names"`
		Randomize  yamldoc.Value `yaml:"randomize"`
		Duration   time.Duration `yaml:"duration"`
		Start      time.Duration `yaml:"start"`
		Seed       uint64        `yaml:"seed"`
		Timing     string        `yaml:"timing"`
		Output     yamldoc.Value `yaml:"output"`
		ROS        yamldoc.Value `yaml:"ros"`
		Weather    yamldoc.Value `yaml:"weather"`
	}{Duration: time.Second, Timing: "lockstep"}
	if err := root.Decode(&keys); err != nil {
		return nil, err
	}
	r := &Rig{File: path, Start: int64(keys.Start), Duration: keys.Duration, Seed: keys.Seed, place: root}

	if err := r.checkTimes(); err != nil {
		return nil, err
	}
	timing, err := oneOf(root.Near("timing"), strings.ReplaceAll(keys.Timing, "-", ""), "lockstep", "free")
	if err != nil {
		return nil, err
	}
	r.Free = timing == "free"

	output, err := Output{Files: true, MCAP: true, Clouds: []string{"pcd"}}.with(keys.Output)
	if err != nil {
		return nil, err
	}
	if err := r.parseParts(keys.Scene); err != nil {
		return nil, err
	}
	if err := r.parseMaterials(keys.Materials); err != nil {
		return nil, err
	}
	if err := r.parseLabels(keys.Labels); err != nil {
		return nil, err
	}
	if err := r.parseLights(keys.Lights); err != nil {
		return nil, err
	}
	if err := r.parseSensors(keys.Sensors, output, types); err != nil {
		return nil, err
	}
	if err := r.parseROS(keys.ROS); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.prepareCOCO(types), r.parseLabelNames(keys.LabelNames), r.parseRandomize(keys.Randomize)); err != nil {
		return nil, err
	}
	if err := r.checkPackets(output); err != nil {
		return nil, err
	}
	weather, err := parseWeather(keys.Weather)
	if err != nil {
		return nil, err
	}
	for _, s := range r.Sensors {
		s.Weather = weather
	}
	r.followFiles()
	if err := r.checkTimes(); err != nil {
		return nil, err
	}
	r.warnOfUnusedKeys()
	return r, nil
}

// A ROS time stamp holds its seconds in 32 bits, with a sign.
const latest = math.MaxInt32 * time.Second

func (r *Rig) checkTimes() error {
	switch start := time.Duration(r.Start); {
	case r.Duration <= 0:
		return r.place.Near("duration").Errorf("%v is not above 0", r.Duration)
	case start < 0 || start >= latest:
		return r.place.Near("start").Errorf("must be from 0 to %d seconds", math.MaxInt32)
	case r.Duration > latest-start:
		return r.place.Near("duration").Errorf("the run would end after the limit of %d seconds", math.MaxInt32)
	}
	for _, s := range r.Sensors {
		limit := uint64(maxFrames)
		if s.IMU() != nil {
			limit = maxSamples
		}
		if n := r.Frames(s); n > limit {
			return s.Errorf("rate", "%g frames a second for %v make %d frames; the limit is %d", s.Rate, r.Duration, n, limit)
		}
	}
	return nil
}

// checkVersion comes before the other keys, which another version may spell otherwise.
func checkVersion(root yamldoc.Value) error {
	given, _ := root.Get("version")
	n := version
	if err := given.Decode(&n); err != nil {
		return err
	}
	if n != version {
		return given.Errorf("this release reads rigs of version %d, not %d", version, n)
	}
	return nil
}

// Sensor returns the sensor with a name.
func (r *Rig) Sensor(name string) (*Sensor, error) {
	var names []string
	for _, s := range r.Sensors {
		if s.Name == name {
			return s, nil
		}
		names = append(names, s.Name)
	}
	return nil, fmt.Errorf("%s has no sensor %q; %s", r.File, name, display.Suggest(name, names))
}

// Frames returns the number of frames that are due from a sensor in a run.
func (r *Rig) Frames(s *Sensor) uint64 { return s.Schedule(r.Start).Before(r.Duration) }

// decoder reads the paths in settings as relative to the rig.
func (r *Rig) decoder() yamldoc.Decoder {
	return yamldoc.Decoder{File: func(name string) (string, error) { return r.resolve(name), nil }}
}

func (r *Rig) resolve(name string) string {
	name = strings.ReplaceAll(name, `\`, "/")
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	dir, _ := filepath.Split(r.File)
	if filepath.IsAbs(name) {
		return name
	}
	return dir + name // not cleaned: ".." after a symbolic link is for the system to follow
}

// oneOf returns the choice that word spells, in any letter case.
func oneOf(place yamldoc.Value, word string, choices ...string) (string, error) {
	for _, choice := range choices {
		if strings.EqualFold(strings.TrimSpace(word), choice) {
			return choice, nil
		}
	}
	return "", place.Errorf("unknown value %.60q; %s", word, display.Suggest(word, choices))
}
