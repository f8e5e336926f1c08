package rig_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atrium-gpu/atrium/internal/sim/builtin"
	"github.com/atrium-gpu/atrium/internal/sim/rig"
	"github.com/atrium-gpu/atrium/internal/testing/servertest"
)

func TestKeysWithNoEffectGiveAWarning(t *testing.T) {
	c := servertest.Start(t, "cpu").Open(t)
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		return path
	}
	imu := file("{gyroscope_noise_density: 0, gyroscope_random_walk: 0, accelerometer_noise_density: 0, accelerometer_random_walk: 0, update_rat: 9}")
	poses := func(rows ...string) string { return file(strings.Join(rows, " 0 0 0 0 1\n") + " 0 0 0 0 1") }
	gap, turn := poses("0 0 0", "0.1 0.1 0", "0.2 0.2 0", "100 1 0", "100.1 1.1 0"), poses("0 0 0", "1 9 0", "2 9 9", "3 0 9", "4 0 0")
	for text, want := range map[string]string{
		"sensors: [{name: a, type: camera, camera_info: a.yaml, width: 32, hfov_deg: 9}]": "are not used: width, hfov_deg",
		"sensors: [{name: a, type: thermal, camera_info: a.yaml, height: 32}]":            "rig.yaml:2:49: sensors[0].camera_info: ",
		"sensors: [{name: a, type: camera, camera_info: a.yaml, like: d435}]":             "",
		"sensors: [{name: a, type: camera, camera_info: '', width: 32}]":                  "",
		"lights: [{type: sky}]\nsensors: [{name: a, type: camera}]":                       "rig.yaml:2:9: lights: no sensor sees these",
		"sensors: [{name: a, type: thermal, hfov_deg: 9, focal_px: [9, 9]}]":              `hfov_deg: this is not used, since "focal_px"`,
		"sensors: [{name: a, type: camera, readout_ms: 500}]":                             "readout_ms: this is longer than a frame, which lasts 100 ms",
		"sensors: [{name: a, type: radar, integration_ms: 500}]":                          "integration_ms: this is longer than a frame",
		"sensors: [{name: a, type: lidar, near_clip: 200}]":                               `near_clip: this is not below "max_range", which is 120`,
		"sensors: [{name: a, type: lidar, beam_rays: 9}]":                                 "beam_rays: this is not used",
		"sensors: [{name: a, type: sonar, tilt_deg: 9}]":                                  `pitch a multibeam with "rpy_deg"`,
		"sensors: [{name: a, type: sonar, mode: sidescan, beams: 9}]":                     "beams: this is not used",
		"sensors: [{name: a, type: sonar, speckle_looks: 2}]":                             "speckle_looks: this is not used",
		"sensors: [{name: a, type: sonar, mode: sidescan, tilt_deg: 9}]":                  "",
		"sensors: [{name: a, type: imu, calibration: " + imu + "}]":                       `the key "update_rat" is not used`,
		"sensors: [{name: a, type: imu, trajectory: " + gap + "}]":                        "after its pose at 0.200 s the path swings",
		"sensors: [{name: a, type: imu, trajectory: " + turn + "}]":                       "",
		"lights: [{type: sky}]" + tracedEye:                                               "",
	} {
		r, err := rig.Parse("rig.yaml", []byte("scene: {sphere: 1}\n"+text), builtin.Types)
		if err != nil {
			t.Fatal(err)
		}
		w, err := r.NewWorld(t.Context(), c, "unused")
		if err != nil {
			t.Fatal(err)
		}
		w.Close()
		if got := strings.Join(w.Warnings, "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
