// Package check validates the settings of the built-in sensors.
package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atrium-gpu/atrium/sensor"
)

// Settings keeps the first fault among the settings that it is shown.
type Settings struct{ err error }

// Err returns that fault as a *sensor.ConfigError, or nil.
func (s *Settings) Err() error { return s.err }

// That requires ok.
func (s *Settings) That(ok bool, key, format string, args ...any) {
	if !ok && s.err == nil {
		s.err = &sensor.ConfigError{Key: key, Err: fmt.Errorf(format, args...)}
	}
}

// Float requires lo <= v <= hi, which NaN never meets.
func (s *Settings) Float(key string, v, lo, hi float64) {
	s.That(v >= lo && v <= hi, key, "%g is not between %g and %g", v, lo, hi)
}

// Int requires lo <= v <= hi.
func (s *Settings) Int(key string, v, lo, hi int) {
	s.That(v >= lo && v <= hi, key, "%d is not between %d and %d", v, lo, hi)
}

// Ranges checks min_range and max_range.
func (s *Settings) Ranges(lo, hi float64) {
	s.Float("min_range", lo, 0, 1e6)
	s.Float("max_range", hi, 1e-3, 1e6)
	s.That(float32(lo) < float32(hi), "max_range", "%g is not above min_range, which is %g", hi, lo)
}

// OneOf requires v to be among the choices.
func (s *Settings) OneOf(key, v string, choices ...string) {
	s.That(slices.Contains(choices, v), key, "%q is not one of %s", v, strings.Join(choices, ", "))
}

// SomeOf requires a list of one or more different choices.
func (s *Settings) SomeOf(key string, list []string, choices ...string) {
	s.That(len(list) > 0, key, "the list is empty; choose from %s", strings.Join(choices, ", "))
	for i, v := range list {
		if s.err != nil {
			return
		}
		s.OneOf(key, v, choices...)
		s.That(!slices.Contains(list[:i], v), key, "%q is listed twice", v)
	}
}
