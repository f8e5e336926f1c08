package run

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/testing/servertest"
)

var mixedRates = []string{
	smallLidar,
	`{name: radar, type: radar, rate: 13, mount: cart, rays: 400, range_bins: 32, doppler_bins: 8, azimuth_bins: 4, noise: true, produce: [detections, range_doppler]}`,
	`{name: sonar, type: sonar, rate: 20, position: [-3, 0, 1], rays: 400, beams: 8, range_bins: 32, speckle: true, produce: [polar]}`,
	smallCamera,
	`{name: thermal, type: thermal, rate: 60, position: [-3, 0, 1], width: 16, height: 12, netd_k: 0.1, produce: [temperature]}`,
}

func TestMixedRatesEqualTheirSoloRuns(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		const top = "duration: 1s"
		together := complete(t, c, rigText(top, mixedRates...))
		summary, pids := summaryIn(t, together), map[int]bool{os.Getpid(): true}
		for _, m := range summary.Sensors {
			if pids[m.PID] || alive(m.PID) || m.Frames != uint64(m.Rate) || m.Rays == 0 || m.SceneAddress != summary.Sensors[0].SceneAddress {
				t.Errorf("%+v", m)
			}
			pids[m.PID] = true
		}
		if summary.Status != "complete" || summary.SceneBytes == 0 || summary.Device != c.Device().Name {
			t.Errorf("%+v", summary)
		}

		killed := t.TempDir()
		_, err := Run(t.Context(), c, parse(t, rigText(top, mixedRates...)), Options{Dir: killed, Taken: func(m *SensorSummary, _ time.Duration) {
			if m.Name == "camera" && m.Frames == 5 {
				_ = syscall.Kill(m.PID, syscall.SIGKILL)
			}
		}})
		wantError(t, err, `sensor "camera"`, "killed")
		if s := summaryIn(t, killed); s.Status != "failed" || s.Sensors[3].Error == "" || s.Sensors[0].Error != "" {
			t.Errorf("%+v", s)
		}

		t.Setenv("GOMAXPROCS", "1") // for the sensors' processes
		for i, m := range summary.Sensors {
			solo := contents(t, filepath.Join(complete(t, c, rigText(top, mixedRates[i])), m.Name))
			if len(solo) < int(m.Frames) || !maps.Equal(solo, contents(t, filepath.Join(together, m.Name))) {
				t.Errorf("the %s's frames differ from its solo run", m.Name)
			}
			got := contents(t, filepath.Join(killed, m.Name))
			if m.Name == "camera" {
				if len(got) < 10 || len(got) == len(solo) {
					t.Errorf("the killed camera left %d files of %d", len(got), len(solo))
				}
				maps.DeleteFunc(solo, func(name, _ string) bool { return got[name] == "" })
			}
			if !maps.Equal(solo, got) {
				t.Errorf("with the camera killed, the %s's frames differ from its solo run", m.Name)
			}
		}
		nothingLeft(t, s)
	})
}

func TestTwoRunsShareAServerAndGiveTheSameBytes(t *testing.T) {
	s := servertest.Start(t, "cpu")
	dirs := []string{t.TempDir(), t.TempDir()}
	var runs sync.WaitGroup
	for _, dir := range dirs {
		c, r := s.Open(t), parse(t, rigText("duration: 0.5s", smallLidar, smallCamera))
		runs.Go(func() {
			if _, err := Run(t.Context(), c, r, Options{Dir: dir}); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	for _, name := range []string{"run.mcap", "lidar.poses.csv", "camera/000014.png"} {
		if !slices.Equal(read(t, dirs[0], name), read(t, dirs[1], name)) {
			t.Errorf("%s differs", name)
		}
	}
	nothingLeft(t, s)

	for keys, same := range map[string]bool{"seed: 8": false, "seed: 7\nstart: 1700000000.123456789": true} {
		other := complete(t, s.Open(t), strings.Replace(rigText("duration: 0.5s", smallLidar), "seed: 7", keys, 1))
		if slices.Equal(read(t, other, "lidar/000004.pcd"), read(t, dirs[0], "lidar/000004.pcd")) != same {
			t.Errorf("with %q, a sweep is the same: %v", keys, !same)
		}
	}
}

// Users' scripts read these names, so they are only added to.
func TestVersion1OfTheSummaryKeepsItsFields(t *testing.T) {
	dir := complete(t, servertest.Start(t, "cpu").Open(t), rigText("duration: 0.1s", smallLidar))
	var run map[string]any
	if err := json.Unmarshal(read(t, dir, "run.json"), &run); err != nil || run["version"] != 1.0 {
		t.Fatal(run, err)
	}
	has := func(object map[string]any, fields string) {
		for field := range strings.FieldsSeq(fields) {
			if object[field] == nil {
				t.Errorf("%v lacks %s", object, field)
			}
		}
	}
	has(run, "status device timing seed start_ns simulated_seconds wall_seconds triangles scene_bytes")
	has(run["sensors"].([]any)[0].(map[string]any), "name type status rate device pid frames skipped simulated_seconds rays capture_seconds rays_per_second scene_address")
	if poses := string(read(t, dir, "lidar.poses.csv")); !strings.HasPrefix(poses, "frame,time_ns,x,y,z,qx,qy,qz,qw") {
		t.Error(poses)
	}
}

// last returns the numbers that end an NPY file.
func last[T any](t *testing.T, n int, path ...string) []T {
	t.Helper()
	data, values := read(t, path...), make([]T, n)
	if _, err := binary.Decode(data[len(data)-binary.Size(values):], binary.LittleEndian, values); err != nil {
		t.Fatal(err)
	}
	return values
}

func TestAMountedSensorRidesInAHousingThatOnlyOthersSee(t *testing.T) {
	const pixel = "type: camera, rate: 2, width: 1, height: 1, produce: [depth]"
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		dir := complete(t, s.Open(t), rigText("duration: 1.5s\nstart: 1.7e9",
			"{name: inside, mount: cart, position: [0.25, 0, 0], "+pixel+"}",
			"{name: behind, position: [-3, 0, 0.5], "+pixel+"}",
			"{name: flying, waypoints: [{time: 0, position: [0, 5, 3]}, {time: 2, position: [8, 5, 3]}], "+pixel+"}",
			"{name: walled, mount: wall, position: [0, 0, -3.5], rpy_deg: [0, 0, 180], "+pixel+"}"))
		for frame := range 3 {
			x := float64(frame) // of the cart
			for name, want := range map[string]float64{"inside": 9.75 - x, "behind": 2.5 + x, "flying": 10 - 2*x, "walled": 10 - x} {
				if got := last[float32](t, 1, dir, name, fmt.Sprintf("%06d.depth.npy", frame))[0]; !(math.Abs(float64(got)-want) < 1e-4) {
					t.Errorf("%s sees %v m in frame %d, want %v", name, got, frame, want)
				}
			}
		}
		if poses := string(read(t, dir, "inside.poses.csv")); !strings.Contains(poses, "\n000001,1700000000500000000,1.250000,0.000000,0.500000,") {
			t.Error(poses)
		}
	})
}

func TestMaterialsAndLabelsGoByName(t *testing.T) {
	c := servertest.Start(t, "cpu").Open(t)
	const pixel = "width: 1, height: 1, position: [0, 5, 1]"
	dir := complete(t, c, rigText("duration: 1ms\nlabels: {\"w*\": 42}\nmaterials: {\"*\": skin, \"wa?l\": {emissivity: 1, temperature_k: 350}}",
		"{name: heat, type: thermal, produce: [radiance], "+pixel+"}", "{name: eye, type: camera, produce: [label], "+pixel+"}"))
	if got := last[float32](t, 1, dir, "heat/000000.radiance.npy")[0]; math.Abs(float64(got)-106.4445) > 0.1 {
		t.Errorf("the wall's radiance is %v", got)
	}
	if got := last[uint32](t, 1, dir, "eye/000000.label.npy")[0]; got != 42 {
		t.Errorf("the wall's label is %v", got)
	}
}

func TestLockStepLetsOthersRunAheadOfASlowSensor(t *testing.T) {
	c, dir := servertest.Start(t, "cpu").Open(t), t.TempDir()
	// The slow one takes its first frame only once the fast one has come to its third.
	mark := filepath.Join(t.TempDir(), "mark")
	r := parse(t, rigText("duration: 1s",
		probeWith("slow", fmt.Sprintf("mount: cart, settings: {gain: 3, wait_for: %q}", mark)),
		probeWith("fast", fmt.Sprintf("rate: 13, settings: {mark: %q}", mark))))
	var log strings.Builder
	if _, err := Run(t.Context(), c, r, Options{Dir: dir, Log: &log}); err != nil {
		t.Fatal(err)
	}
	for frame := range 10 {
		ns := float64(frame) * 1e8
		if got := last[float64](t, 4, dir, "slow", fmt.Sprintf("%06d.reading.npy", frame)); got[0] != ns || got[1] != ns || got[2] != 6 || math.Abs(got[3]-2*ns/1e9) > 1e-9 {
			t.Errorf("frame %d is %v", frame, got)
		}
	}
	if !strings.Contains(log.String(), `slow: hello \x1b[2J from slow`) || !strings.Contains(log.String(), "23 of 23 frames") {
		t.Error(log.String())
	}
}

func TestFreeRunningWaitsForNoSensor(t *testing.T) {
	c, dir := servertest.Start(t, "cpu").Open(t), t.TempDir()
	gate := filepath.Join(t.TempDir(), "gate")
	r := parse(t, rigText("duration: 0.5s\ntiming: free", probeWith("stuck", fmt.Sprintf("settings: {wait_for: %q}", gate)), probeWith("fast", "rate: 20")))
	summary, err := Run(t.Context(), c, r, Options{Dir: dir, Taken: func(m *SensorSummary, _ time.Duration) {
		if m.Name == "fast" && m.Frames+m.Skipped == 10 {
			_ = os.WriteFile(gate, nil, 0o666)
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	stuck := summary.Sensors[0]
	if stuck.Frames > 2 || stuck.Frames+stuck.Skipped != 5 || len(contents(t, filepath.Join(dir, "stuck"))) != int(stuck.Frames) || summary.Seconds < 0.45 {
		t.Errorf("%+v in %v s", stuck, summary.Seconds)
	}
	if got := last[float64](t, 4, dir, "stuck", fmt.Sprintf("%06d.reading.npy", stuck.Frames-1)); got[0] != 4.5e8 || got[1] != got[0] {
		t.Errorf("its last frame is at %v ns, of the version of %v ns", got[0], got[1])
	}
}

func TestSenseGivesTheFramesOfARun(t *testing.T) {
	c := servertest.Start(t, "cpu").Open(t)
	text := strings.Replace(rigText("duration: 0.2s", smallLidar, smallCamera), "[4, 0, 0.5]", "[0, 0, 0.5]", 1)
	r, whole, dir := parse(t, text), complete(t, c, text), t.TempDir()
	_, err := Sense(t.Context(), c, r, "lidar", "room", Options{Dir: dir})
	if !errors.Is(err, atrium.ErrNotFound) {
		t.Fatal(err)
	}
	w, err := r.NewWorld(t.Context(), c, "room")
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	if err := w.Commit(0); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"lidar", "camera", "lidar"} {
		if _, err := Sense(t.Context(), c, r, name, "room", Options{Dir: dir}); err != nil {
			t.Fatal(err)
		}
	}
	_, err = Sense(t.Context(), c, parse(t, rigText("", "{name: lidar, type: lidar, mount: kart}")), "lidar", "room", Options{Dir: dir})
	wantError(t, err, `rig.yaml:13:39: sensors[0].mount: scene "room" has no object "kart"`)
	var log strings.Builder
	_, err = Sense(t.Context(), c, parse(t, rigText("", "{name: u, type: imu}", "{name: v, type: lidar, beam_rays: 2}")), "u", "room", Options{Dir: dir, Log: &log})
	if wantError(t, err, "an IMU needs the accelerations"); !strings.Contains(log.String(), "beam_rays: this is not used") {
		t.Errorf("the rig's warning is not in %q", &log)
	}
	_, err = Run(t.Context(), c, parse(t, rigText("", "{name: room, type: lidar, publish: true}")), Options{Dir: dir})
	wantError(t, err, `the name "room" is in use`)
	for _, name := range []string{"lidar", "camera"} {
		if !maps.Equal(contents(t, filepath.Join(dir, name)), contents(t, filepath.Join(whole, name))) || !exists(filepath.Join(dir, name+".sense.mcap")) {
			t.Errorf("the %s's output differs", name)
		}
	}
	if s := summaryIn(t, dir); len(s.Sensors) != 2 || s.Sensors[0].SceneAddress != s.Sensors[1].SceneAddress {
		t.Errorf("%+v", s)
	}
}

func TestTheLatestFrameIsPublished(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c, reader, dir := s.Open(t), s.Open(t), t.TempDir()
		r := parse(t, rigText("duration: 0.5s", strings.Replace(smallCamera, "rate: 30", "rate: 30, publish: eye", 1)))
		var kept *atrium.Buffer[byte]
		_, err := Run(t.Context(), c, r, Options{Dir: dir, Taken: func(*SensorSummary, time.Duration) {
			if kept == nil {
				kept, _ = atrium.Lookup[byte](reader, "eye")
				_, err := Run(t.Context(), reader, r, Options{Dir: t.TempDir()})
				if err == nil || !strings.Contains(err.Error(), `sensors[0].publish: the name "eye" is in use`) {
					t.Errorf("a second publisher got %v", err)
				}
			}
		}})
		if err != nil || kept == nil {
			t.Fatal(kept, err)
		}
		arrays := map[string]atrium.Array{}
		for _, a := range kept.Arrays() {
			arrays[a.Name] = a
		}
		depth := arrays["depth"]
		if depth.DType != "float32" || !slices.Equal(depth.Shape, []int64{24, 32}) || !slices.Equal(arrays["color"].Shape, []int64{24, 32, 3}) {
			t.Fatal(arrays)
		}
		frame := binary.LittleEndian.Uint64(kept.Slice()[arrays["frame"].Offset:])
		if !slices.Equal(kept.Slice()[depth.Offset:][:4*24*32], last[byte](t, 4*24*32, dir, "camera", fmt.Sprintf("%06d.depth.npy", frame))) {
			t.Errorf("what the reader kept is not frame %d", frame)
		}
		kept.Release()
		nothingLeft(t, s)
	})
}
