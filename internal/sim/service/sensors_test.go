package service

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/sim/rig"
	"github.com/atrium-gpu/atrium/internal/sim/service/simpb"
	"github.com/atrium-gpu/atrium/internal/sim/service/simpb/simpbconnect"
	"github.com/atrium-gpu/atrium/internal/testing/servertest"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
)

const (
	tinyCamera = `{"type": "camera", "width": 9, "height": 7, "rate": 10}`
	noisyLidar = `{"type": "lidar", "model": "vlp16", "columns": 64, "rate": 13, "range_noise": 0.05, "dropout": 0.1}`
)

func centreDepth(frame *simpb.Frame) float64 {
	depth := output(frame, "depth")
	return float64(float32At(depth, len(depth)/8))
}

func (s *site) subscribe(client simpbconnect.SimServiceClient, r *simpb.SubscribeRequest) *connect.ServerStreamForClient[simpb.SubscribeResponse] {
	s.t.Helper()
	stream := must(client.Subscribe(s.ctx, r))(s.t)
	if !stream.Receive() || stream.Msg().Frame != nil {
		s.t.Fatalf("the subscription did not begin: %v", stream.Err())
	}
	return stream
}

func TestLockStepCapturesWhatIsDue(t *testing.T) {
	s := start(t)
	s.wallScene(lockStep)
	const epoch = 1.7e18
	s.commit("s", epoch, cube("box"), instance(&simpb.AddInstance{Name: "car", Mesh: "box", Velocity: &simpb.Velocity{Linear: vec(10, 0, 0)}}))
	must(s.CreateSensor(s.ctx, &simpb.CreateSensorRequest{Name: "eye", Scene: "s", Settings: tinyCamera, Mount: "car", Pose: at(0.25, 0, 0)}))(t)
	s.sensor("roof", "s", noisyLidar)

	var got []string
	for _, until := range []int64{-1, 0, 0, 99_980_000, 200e6} {
		for _, f := range s.advance("s", epoch+until) {
			got = append(got, fmt.Sprint(f.Sensor, f.Index, "@", (f.TimeNs-epoch)/1e6))
			// The camera rides inside the car, which it does not see.
			if want := 4.75 - float64(f.Index); f.Sensor == "eye" && (math.Abs(centreDepth(f)-want) > 1e-4 || f.Intrinsics.GetFx() <= 0 || f.SceneTimeNs != epoch) {
				t.Errorf("frame %d sees the wall at %g, want %g", f.Index, centreDepth(f), want)
			}
		}
		got = append(got, "|")
	}
	if got, want := strings.Join(got, " "), "| eye0@0 roof0@0 | | roof1@76 | eye1@100 roof2@153 eye2@200 |"; got != want {
		t.Errorf("frames: %s\nwant:   %s", got, want)
	}

	s.commit("s", epoch, remove("car"))
	wantError(t, second(s.Advance(s.ctx, &simpb.AdvanceRequest{Scene: "s", TimeNs: epoch + 300e6})), connect.CodeFailedPrecondition, `sensor "eye", frame 3`)
	list := must(s.ListSensors(s.ctx, &simpb.ListSensorsRequest{}))(t).Sensors
	if !strings.Contains(list[0].Error, "car") || list[1].Frames != 4 {
		t.Errorf("with its mount gone: %v", list)
	}
}

func TestLockStepGivesTheSameBytes(t *testing.T) {
	servertest.Each(t, func(t *testing.T, server *servertest.Server) {
		s := startOn(t, server, Config{}, defaultLimits())
		run := func(cores int, others ...string) (sweeps []*simpb.Frame) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
			s.wallScene(lockStep)
			for i, settings := range others {
				s.sensor(fmt.Sprint("other", i), "s", settings)
			}
			s.sensor("roof", "s", noisyLidar)
			for step := range int64(6) {
				s.commit("s", step*50e6, move("wall", at(5+float64(step), 0, 0)))
				sweeps = append(sweeps, slices.DeleteFunc(s.advance("s", step*50e6), func(f *simpb.Frame) bool { return f.Sensor != "roof" })...)
			}
			return sweeps
		}
		alone, together := run(1), run(4, tinyCamera, strings.Replace(noisyLidar, "13", "30", 1))
		if len(alone) != 4 || !slices.EqualFunc(alone, together, func(a, b *simpb.Frame) bool { return proto.Equal(a, b) }) {
			t.Errorf("%d sweeps alone on one core differ from %d in company", len(alone), len(together))
		}
		if bytes.Equal(output(alone[0], "points"), output(alone[1], "points")) {
			t.Error("two sweeps are the same")
		}
	})
}

func TestFreeRunningSensorFollowsTheScene(t *testing.T) {
	s := start(t)
	s.wallScene(free)
	s.sensor("eye", "s", strings.Replace(tinyCamera, "10", "200", 1))
	wantError(t, second(s.Advance(s.ctx, &simpb.AdvanceRequest{Scene: "s"})), connect.CodeFailedPrecondition, "runs free")
	frames := s.subscribe(s, &simpb.SubscribeRequest{Sensor: "eye", Outputs: []string{"depth"}})
	for step := range int64(20) {
		s.commit("s", step, move("wall", at(5+float64(step), 0, 0)))
		for frames.Receive() {
			f := frames.Msg().Frame
			if want := 5 + float64(f.SceneTimeNs); len(f.Outputs) != 1 || math.Abs(centreDepth(f)-want) > 1e-4 {
				t.Fatalf("a frame of the version at %d ns has the wall at %g", f.SceneTimeNs, centreDepth(f))
			}
			if f.SceneTimeNs == step {
				break
			}
		}
	}
	later := frames.Msg().Frame.Index + 3
	if f := must(s.GetFrame(s.ctx, &simpb.GetFrameRequest{Sensor: "eye", MinIndex: later}))(t).Frame; f.Index < later {
		t.Errorf("got frame %d, want %d or later", f.Index, later)
	}
	wantError(t, second(s.GetFrame(s.ctx, &simpb.GetFrameRequest{Sensor: "eye", Outputs: []string{"dept"}})), connect.CodeInvalidArgument, "it has color, depth")

	must(s.DeleteScene(s.ctx, &simpb.DeleteSceneRequest{Name: "s"}))(t)
	for frames.Receive() {
	}
	wantError(t, frames.Err(), connect.CodeNotFound, `sensor "eye" was deleted`)
}

func TestSlowSubscriberLosesItsOwnOldestFrames(t *testing.T) {
	s := start(t)
	s.wallScene(lockStep)
	s.sensor("eye", "s", `{type: camera, width: 64, height: 48, rate: 10}`)
	narrow := s.dial(&http.Transport{HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 4096}})
	slow := s.subscribe(narrow, &simpb.SubscribeRequest{Sensor: "eye", Queue: 2})
	quick := s.subscribe(s, &simpb.SubscribeRequest{Sensor: "eye", Queue: 1})
	const frames = 30
	for n := range uint64(frames) {
		s.advance("s", int64(n)*100e6)
		if !quick.Receive() || quick.Msg().Frame.Index != n || quick.Msg().Dropped != 0 {
			t.Fatalf("the quick subscriber missed frame %d: %v", n, quick.Err())
		}
	}
	var next, lost uint64
	var got []uint64
	for next < frames && slow.Receive() {
		r := slow.Msg()
		if r.Frame.Index != next+r.Dropped {
			t.Fatalf("frame %d came in place of %d, with %d said to be dropped", r.Frame.Index, next, r.Dropped)
		}
		next, lost, got = r.Frame.Index+1, lost+r.Dropped, append(got, r.Frame.Index)
	}
	if lost < frames/2 || !slices.Equal(got[len(got)-2:], []uint64{frames - 2, frames - 1}) {
		t.Errorf("the slow subscriber got %v", got)
	}
	if _, metrics := s.fetch("/metrics", ""); !strings.Contains(metrics, fmt.Sprintf(`atrium_sensor_dropped_frames_total{sensor="eye",type="camera"} %d`, lost)) {
		t.Errorf("the metrics do not count %d drops:\n%s", lost, metrics)
	}
}

// A stuck sensor holds its version until it is let go.
type stuck struct {
	sensor.Sensor
	entered, letGo chan struct{}
}

func (s stuck) Capture(ctx context.Context, v *scene.Version, shot sensor.Shot) (*sensor.Frame, error) {
	close(s.entered)
	<-s.letGo
	return s.Sensor.Capture(ctx, v, shot)
}

func TestCommitsDoNotWaitForASensor(t *testing.T) {
	api := newService(servertest.Start(t, "cpu").Open(t), defaultLimits(), slog.New(slog.DiscardHandler))
	defer api.close()
	ctx := t.Context()
	commit := func(time int64, changes ...*simpb.Change) {
		must(api.Commit(ctx, &simpb.CommitRequest{Scene: "s", TimeNs: time, Changes: changes}))(t)
	}
	must(api.CreateScene(ctx, &simpb.CreateSceneRequest{Name: "s", Clock: lockStep}))(t)
	commit(0, sheet("sheet"), place("wall", "sheet", at(5, 0, 0)))
	eye := stuck{nil, make(chan struct{}), make(chan struct{})}
	api.build = func(spec *rig.Sensor, c *atrium.Client, seed uint64) (_ sensor.Sensor, err error) {
		eye.Sensor, err = spec.Open(c, seed)
		return eye, err
	}
	must(api.CreateSensor(ctx, &simpb.CreateSensorRequest{Name: "eye", Scene: "s", Settings: tinyCamera}))(t)

	advanced := make(chan *simpb.AdvanceResponse)
	go func() {
		r, _ := api.Advance(ctx, &simpb.AdvanceRequest{Scene: "s", WithOutputs: true})
		advanced <- r
	}()
	<-eye.entered
	for time := range int64(50) {
		commit(time, move("wall", at(9, 0, 0)))
	}
	commit(50, remove("wall"), removeMesh("sheet"))
	close(eye.letGo)
	if frames := (<-advanced).GetFrames(); len(frames) != 1 || math.Abs(centreDepth(frames[0])-5) > 1e-4 {
		t.Errorf("the sensor did not see the version that it held: %v", frames)
	}
}

func TestMaterialsReachSensors(t *testing.T) {
	s := start(t)
	green := &simpb.Texture{Width: 1, Height: 1, Rgba: []byte{0, 255, 0, 255}}
	s.scene("s", ros, lockStep, setMaterial(&simpb.SetMaterial{Name: "paint", Color: []float32{1, 0, 0}}))
	wall := sheet("sheet")
	wall.GetAddMesh().Uvs = make([]byte, 32)
	s.commit("s", 0, wall, instance(&simpb.AddInstance{Name: "wall", Mesh: "sheet", Material: "paint", Transform: at(5, 0, 0), Fixed: true}))
	s.sensor("eye", "s", tinyCamera)
	if c := output(s.advance("s", 0)[0], "color"); c[0] == 0 || c[1] != 0 {
		t.Errorf("red paint looks like %v", c[:3])
	}
	s.commit("s", 0, setMaterial(&simpb.SetMaterial{Name: "paint", Texture: green}))
	if c := output(s.advance("s", 100e6)[0], "color"); c[0] != 0 || c[1] == 0 {
		t.Errorf("a green texture looks like %v", c[:3])
	}
}

func TestWrongSensorsAreRefused(t *testing.T) {
	s := start(t)
	s.wallScene(lockStep)
	s.sensor("eye", "s", tinyCamera)
	file := filepath.Join(t.TempDir(), "beams.csv")
	if err := os.WriteFile(file, []byte("Channel,Elevation,Azimuth\n1,0,0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		r    *simpb.CreateSensorRequest
		code connect.Code
		text string
	}{
		{&simpb.CreateSensorRequest{Settings: fmt.Sprintf(`{type: lidar, calibration: %q}`, file)}, connect.CodeInvalidArgument, "cannot name a file"},
		{&simpb.CreateSensorRequest{Settings: fmt.Sprintf(`{type: lidar, firing_times: %q}`, file)}, connect.CodeInvalidArgument, "cannot name a file"},
		{&simpb.CreateSensorRequest{Settings: fmt.Sprintf(`{type: thermal, camera_info: %q}`, file)}, connect.CodeInvalidArgument, "cannot name a file"},
		{&simpb.CreateSensorRequest{Settings: `{command: ["true"]}`}, connect.CodeInvalidArgument, "cannot start a program"},
		{&simpb.CreateSensorRequest{Settings: `{type: imu}`}, connect.CodeInvalidArgument, "an IMU needs the accelerations"},
		{&simpb.CreateSensorRequest{Settings: `{type: camera, widtth: 4}`}, connect.CodeInvalidArgument, "width"},
		{&simpb.CreateSensorRequest{Pose: &simpb.Transform{Scale: vec(-1, 1, 1)}}, connect.CodeInvalidArgument, "mirrored"},
		{&simpb.CreateSensorRequest{Mount: "boat"}, connect.CodeNotFound, "boat"},
		{&simpb.CreateSensorRequest{Scene: "sea"}, connect.CodeNotFound, "sea"},
		{&simpb.CreateSensorRequest{Name: "eye"}, connect.CodeAlreadyExists, "replace"},
	} {
		r := &simpb.CreateSensorRequest{Name: "new", Scene: "s", Settings: tinyCamera}
		proto.Merge(r, c.r)
		wantError(t, second(s.CreateSensor(s.ctx, r)), c.code, c.text)
	}
	must(s.DeleteSensor(s.ctx, &simpb.DeleteSensorRequest{Name: "eye"}))(t)
	if list := must(s.ListSensors(s.ctx, &simpb.ListSensorsRequest{}))(t); len(list.Sensors) != 0 {
		t.Errorf("left over: %v", list)
	}
}
