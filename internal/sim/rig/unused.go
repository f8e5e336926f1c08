package rig

import (
	"maps"
	"slices"
	"strings"

	"github.com/atrium-gpu/atrium/internal/format/yamldoc"
)

// calibratedKeys are the keys of a lens that its camera_info file replaces.
var calibratedKeys = []string{"width", "height", "hfov_deg", "focal_px", "center_px", "distortion_model", "distortion"}

func (r *Rig) warn(at yamldoc.Value, format string, args ...any) {
	r.Warnings = append(r.Warnings, at.Errorf(format, args...).Error())
}

// warnOfUnusedKeys adds a warning for each place where the rig sets something that can have no effect.
func (r *Rig) warnOfUnusedKeys() {
	for _, s := range r.Sensors {
		has := func(key string) bool { return s.place.Find(key).Present() }
		given := slices.DeleteFunc(slices.Clone(calibratedKeys), func(key string) bool { return !has(key) })
		if file := s.place.Find("camera_info"); file.Text() != "" && len(given) > 0 {
			r.warn(file, "this file gives the whole lens and the image's size, so these keys are not used: %s", strings.Join(given, ", "))
		}
		if s.Config.Doubts != nil {
			doubts := s.Config.Doubts(has, s.Rate, s.NearClip)
			for _, key := range slices.Sorted(maps.Keys(doubts)) {
				r.warn(s.place.Near(key), "%s", doubts[key])
			}
		}
	}
	maySeeLights := func(s *Sensor) bool { return s.Command != nil || s.place.Find("render").Text() == "path_traced" }
	if r.lighting != nil && len(r.Sensors) > 0 && !slices.ContainsFunc(r.Sensors, maySeeLights) {
		r.warn(r.place.Near("lights"), `no sensor sees these; give a camera "render: path_traced"`)
	}
}
