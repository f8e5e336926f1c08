package rig_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atrium-gpu/atrium/internal/sim/builtin"
	"github.com/atrium-gpu/atrium/internal/sim/rig"
	"github.com/atrium-gpu/atrium/internal/testing/sensortest"
	"github.com/atrium-gpu/atrium/internal/testing/servertest"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
)

const tracedEye = "\nsensors: [{name: eye, type: camera, render: path_traced, width: 8, height: 8, hfov_deg: 0.01, produce: [radiance]}]"

func TestMistakesInLightsAndFinishes(t *testing.T) {
	for text, want := range map[string]string{
		"lights:\n- {type: point, intensity: -1}":                 "rig.yaml:2:28: lights[0].intensity: -1 is not from 0",
		"lights:\n- {type: sky, radiance: [1, .nan, 1]}":          "rig.yaml:2:",
		"lights: [{type: point, radiance: 1}]":                    `unknown key "radiance"`,
		"lights: [{type: area, shadows: false}]":                  `unknown key "shadows"`,
		"lights: [{type: pont}]":                                  `did you mean "point"?`,
		"lights: [{intensity: 1}]":                                `a light needs a "type"`,
		"lights: [{type: spot, direction: [0, 0, 0]}]":            "direction: it has no length",
		"lights: [{type: spot, inner_angle_deg: 50}]":             "50 is not from 0 to 45",
		"lights: [{type: area, size: [1, -1]}]":                   "size: -1 is not",
		"lights: [{type: daylight, elevation_deg: -5}]":           "-5 is not from 0 to 90",
		"lights: [{type: daylight}, {type: sky, file: a.hdr}]":    "lights[1]: only one light",
		"scene:\n- {sphere: 1, material: {emission: [1, -2, 1]}}": "rig.yaml:2:36: scene[0].material.emission: -2",
		"scene:\n- {sphere: 1, material: {emission: .inf}}":       "rig.yaml:2:36:",
		"materials: {a: {metallic: -0.1}}":                        "metallic: -0.1 is not from 0 to 1",
		"materials: {a: {ior: 0.5}}":                              "ior: 0.5 is not from 1 to 10",
	} {
		if _, err := rig.Parse("rig.yaml", []byte(text+tracedEye), builtin.Types); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %s", text, err, want)
		}
	}
}

// The camera looks at a wall 4 m away, which by default has a reflectance of a half.
func TestWhichLightsShine(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"lamp.gltf": `{"asset":{"version":"2.0"},"extensions":{"KHR_lights_punctual":{"lights":[{"type":"point","intensity":32}]}},
			"nodes":[{"extensions":{"KHR_lights_punctual":{"light":0}}}]}`,
		"old.world": `<sdf version="1.6"><world name="w"><scene><ambient>0 0 0 1</ambient></scene><light name="l" type="point">
			<cast_shadows>1</cast_shadows><attenuation><constant>1</constant><linear>0.25</linear></attenuation></light></world></sdf>`,
		"sky.hdr": "#?RADIANCE\n\n-Y 1 +X 1\n\x80\x80\x80\x82",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	wall := func(material string) string {
		return "scene:\n- {name: wall, box: [2, 900, 900], position: [5, 0, 0], material: {" + material + "}}\n"
	}
	grey := wall("color: [0.5, 0.5, 0.5]")
	const lamp, point = "- lamp.gltf\n", "{type: point, intensity: 16}"
	// The camera looks past this screen, which hides the wall from a lamp at (0, 3, 0).
	const screen = "- {box: [0.1, 1, 1], position: [2, 1.5, 0], material: {color: [0, 0, 0]}}\n"
	c := servertest.Start(t, "cpu").Open(t)
	for text, want := range map[string]float64{
		grey + screen + "lights: [{type: point, position: [0, 3, 0]}]":                                0,
		grey + screen + "lights: [{type: point, position: [0, 3, 0], intensity: 25, shadows: false}]": 0.5 * 0.8 / math.Pi,
		grey + screen + "- {file: old.world, position: [0, 3, 0]}":                                    0.5 * 0.8 / (1 + 0.25*5),

		grey:                                    0.5 * (0.55 + 0.75*math.Cos(42*sensortest.Degree)*math.Cos(35*sensortest.Degree)),
		grey + "lights: []":                     0,
		grey + lamp:                             1 / math.Pi,
		grey + lamp + "lights: [" + point + "]": 0.5 / math.Pi,
		grey + lamp + "lights: [" + point + ", {type: files}]": 1.5 / math.Pi,
		grey + "- {name: cart, sphere: 0.1, position: [2, 1, 0], material: {color: [0, 0, 0]}}\n" +
			"lights: [{type: spot, mount: cart, position: [0, -1, 0], direction: [1, 0, 0], intensity: 4}]": 0.5 / math.Pi,
		grey + "lights: [{type: sun, azimuth_deg: 180, elevation_deg: 60}]":                        0.25 / math.Pi,
		grey + "lights: [{type: area, position: [-6, 0, 0], direction: [1, 0, 0], radiance: 100}]": 0.5 / math.Pi,
		grey + "lights: [{type: sky, file: sky.hdr, radiance: 3}]":                                 3,
		wall("emission: [2, 2, 2]") + "lights: []":                                                 2,
		wall("color: [0.8, 0.8, 0.8], metallic: 1") + "lights: [{type: sky}]":                      0.8,
		wall("transmission: 1") + "lights: [{type: sky}]":                                          1,
	} {
		r, err := rig.Parse(filepath.Join(dir, "rig.yaml"), []byte(text+tracedEye), builtin.Types)
		if err != nil {
			t.Fatal(err)
		}
		w, err := r.NewWorld(t.Context(), c, "lit")
		if err != nil {
			t.Fatal(err)
		}
		if err := w.Commit(0); err != nil {
			t.Fatal(err)
		}
		w.Close()
		v, err := scene.Open(t.Context(), c, "lit")
		if err != nil {
			t.Fatal(err)
		}
		eye, err := r.Sensors[0].Config.Open(c, "eye", 0)
		if err != nil {
			t.Fatal(err)
		}
		var got float64
		for _, x := range sensor.Values[float32](sensortest.Capture(t, eye, v, sensor.Shot{}).Output("radiance")) {
			got += float64(x) / (8 * 8 * 3)
		}
		if math.Abs(got-want) > 0.02*want {
			t.Errorf("%s\ngives %.4f, want %.4f", text, got, want)
		}
		eye.Close()
		v.Release()
	}
}

func TestAnExposureFitsItsFrame(t *testing.T) {
	for keys, want := range map[string]string{
		"exposure_ms: 500":             `exposure_ms: 500 is longer than a frame, which lasts 100 ms at a "rate" of 10`,
		"exposure_ms: 17, rate: 60":    "16.67 ms",
		"exposure_ms: 16.67, rate: 60": "",
		"exposure_ms: 500, rate: 2":    "",
	} {
		_, err := rig.Parse("rig.yaml", []byte("sensors: [{name: a, type: camera, render: path_traced, "+keys+"}]"), builtin.Types)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", keys, err, want)
		}
	}
}
