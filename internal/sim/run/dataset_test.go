package run

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/atrium-gpu/atrium/internal/format/coco"
	"github.com/atrium-gpu/atrium/internal/sim/builtin"
	"github.com/atrium-gpu/atrium/internal/sim/rig"
	"github.com/atrium-gpu/atrium/internal/testing/servertest"
)

// crateRun runs a rig in which a camera faces a crate, for four frames.
func crateRun(t *testing.T, s *servertest.Server, keys string, shard Shard) (dir string, err error) {
	dir = filepath.Join(t.TempDir(), "out")
	r, err := rig.Parse("rig.yaml", []byte(`duration: 0.4s
scene: [{name: crate_a, box: [1, 1, 1], position: [4, 0, 0]}]
sensors: [{name: eye, type: camera, width: 32, height: 24}]
`+keys), builtin.Types)
	if err == nil {
		_, err = Run(t.Context(), s.Open(t), r, Options{Dir: dir, Shard: shard})
	}
	return dir, err
}

func TestCOCOOfRandomPoses(t *testing.T) {
	const keys = "output: {coco: true}\nlabels: {crate_*: 3}\nrandomize: {poses: {crate*: {position: [[0, -1, 0], [0, 1, 0]]}}}"
	dir, err := crateRun(t, servertest.Start(t, "cpu"), keys, Shard{})
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Categories  []coco.Category
		Images      []coco.Image
		Annotations []coco.Annotation
	}
	if err := json.Unmarshal(read(t, dir, "eye.coco.json"), &file); err != nil {
		t.Fatal(err)
	}
	if fmt.Sprint(file.Categories) != "[{3 crate}]" || len(file.Images) != 4 || len(file.Annotations) != 4 || !exists(filepath.Join(dir, file.Images[3].File)) {
		t.Fatalf("%+v", file)
	}
	places := map[float32]bool{}
	for _, a := range file.Annotations {
		if places[a.Centre[1]] = true; a.Centre[0] != 4 || a.Centre[1] < -1 || a.Centre[1] > 1 || a.Visibility != 1 {
			t.Errorf("%+v", a)
		}
	}
	if objects := read(t, dir, "eye.objects.json"); len(places) != 4 || !bytes.Contains(objects, []byte(`"name": "crate_a"`)) {
		t.Errorf("the crate is at %v, and the objects are %s", places, objects)
	}
}

func TestRandomFramesFollowTheSeed(t *testing.T) {
	s := servertest.Start(t, "cpu")
	for _, keys := range []string{
		"randomize: {poses: {eye: {rpy_deg: [[0, -9, -9], [0, 9, 9]]}}}",
		"randomize: {materials: {crate_a: {color: [[0, 0, 0], [1, 1, 1]]}}}",
		"randomize: {light: {intensity: [0, 1]}}",
	} {
		frame := func(more string, shard Shard, number int) []byte {
			dir, err := crateRun(t, s, keys+more, shard)
			if err != nil {
				t.Fatal(err)
			}
			return read(t, dir, "eye", fmt.Sprintf("%06d.png", number))
		}
		last := frame("", Shard{}, 3)
		if !bytes.Equal(last, frame("", Shard{1, 2}, 3)) || bytes.Equal(last, frame("", Shard{1, 2}, 2)) || bytes.Equal(last, frame("\nseed: 1", Shard{3, 4}, 3)) {
			t.Errorf("with %s, a frame does not depend on just its number and the seed", keys)
		}
	}
}

func TestMistakesInDatasets(t *testing.T) {
	s := servertest.Start(t, "cpu")
	for keys, want := range map[string]string{
		"output: {coco: true}":                                   "no object has a label",
		"output: {coco: true, files: false}":                     `cannot go with "files: false"`,
		"randomize: {poses: {ey: {position: [0, 1]}}}":           "rig.yaml:4:36: randomize.poses.ey.position: expected the least and the greatest value",
		"randomize: {light: {ambient: [0, -1]}}":                 "-1 is not from 0 to 100",
		"randomize: {materials: {cart: {roughness: [0, 1]}}}":    `the scene has no object "cart"`,
		"randomize: {poses: {ey: {rpy_deg: [[0,0,0],[0,0,1]]}}}": `no entry or sensor "ey"; did you mean "eye"`,
	} {
		dir, err := crateRun(t, s, keys, Shard{})
		if wantError(t, err, want); exists(dir) {
			t.Errorf("%s left a folder", keys)
		}
	}
}

func TestAnIMURefusesRandomPoses(t *testing.T) {
	r, err := rig.Parse("rig.yaml", []byte(`{scene: {box: [1, 1, 1]}, sensors: [{name: a, type: imu, mount: box}],
randomize: {poses: {box: {position: [[0, 0, 0], [1, 1, 1]]}}}}`), builtin.Types)
	if err == nil {
		_, err = Run(t.Context(), servertest.Start(t, "cpu").Open(t), r, Options{Dir: t.TempDir()})
	}
	wantError(t, err, `these make IMU "a" jump`)
}

func TestAKilledRunKeepsItsCOCOFile(t *testing.T) {
	s := servertest.Start(t, "cpu")
	const keys = "labels: {\"*\": 1}\noutput: {coco: true}\nduration: "
	cmd, dir, _ := startRun(t, s, rigText(keys+"1h", tinyCamera), 0)
	eventually(t, "frames", func() bool { return exists(filepath.Join(dir, "eye/000025.png")) })
	if err := cmd.Process.Kill(); err != nil || cmd.Wait() == nil {
		t.Fatal("the run was not killed:", err)
	}
	var file struct {
		Images      []coco.Image
		Annotations []coco.Annotation
	}
	if err := json.Unmarshal(read(t, dir, "eye.coco.json"), &file); err != nil {
		t.Fatal(err)
	}
	n := len(file.Images)
	if n < 25 || len(file.Annotations) < n || !exists(filepath.Join(dir, file.Images[n-1].File)) || exists(filepath.Join(dir, fmt.Sprintf("eye/%06d.png", n+1))) {
		t.Errorf("the file has %d images and %d annotations, which are not those on disk", n, len(file.Annotations))
	}
	if _, err := Run(t.Context(), s.Open(t), parse(t, rigText(keys+"0.1s", tinyCamera)), Options{Dir: dir}); err != nil {
		t.Error("a later run does not know the file as its own:", err)
	}
}
