package batched_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/atrium-gpu/atrium"
	pb "github.com/atrium-gpu/atrium/internal/runtime/control/controlpb"
	"github.com/atrium-gpu/atrium/internal/runtime/server"
	"github.com/atrium-gpu/atrium/internal/testing/sensortest"
	"github.com/atrium-gpu/atrium/internal/testing/servertest"
	"github.com/atrium-gpu/atrium/internal/testing/testkernels"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/scene/batch"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/batched"
	single "github.com/atrium-gpu/atrium/sensor/camera"
	"github.com/atrium-gpu/atrium/sensor/lidar"
)

func TestSensors(t *testing.T) {
	sensortest.Each(t, shapesHaveTheirClosedForms, meshesLookAsInAScene, lidarIsTheSingleOne, heightScanFindsTheGround,
		aWorldIsTheSameAlone, aBadPoseSpoilsOneWorld, worldsDifferInLooks, eachLightHasItsShadow, samplesAndNoise, badInputIsNamed)
}

func shapesHaveTheirClosedForms(t *testing.T, c *atrium.Client) {
	// The ray runs along +X. It meets each shape 5 m away as it stands, and then with its +Z towards the ray.
	for kind, half := range map[batch.Kind][2]float64{
		batch.Sphere: {0.1, 0.1}, batch.Ellipsoid: {0.1, 0.3}, batch.Capsule: {0.1, 0.3},
		batch.Cylinder: {0.1, 0.2}, batch.Box: {0.1, 0.3}, batch.Plane: {-inf, 0},
	} {
		b := open(t, c, &batch.Model{Bodies: make([]batch.Pose, 1), Shapes: []batch.Shape{{Kind: kind, Size: [3]float32{0.1, 0.2, 0.3}}}}, 3)
		state := batch.State{Positions: upload(c, 5, 0, 0, 5, 0, 0, 0, 0, 0), Rotations: upload(c, 0, 0, 0, 1, 0, -1, 0, 1, 0, 0, 0, 1)}
		for _, backFaces := range []bool{false, true} {
			cfg := batched.CameraDefaults()
			cfg.Width, cfg.Height, cfg.Produce, cfg.BackFaces = 1, 1, []string{"depth", "normals"}, backFaces
			eye := must(batched.NewCamera(b, "eye", 1, cfg, fixed))
			frame, _ := step(t, b, eye, state)
			want := []float64{5 - half[0], 5 - half[1], inf} // the last starts inside
			if backFaces && kind != batch.Plane {
				want[2] = half[0]
			}
			for world, depth := range batched.Output[float32](eye, frame, "depth") {
				facing := batched.Output[float32](eye, frame, "normals")[3*world]
				if float64(depth) != want[world] && !(math.Abs(float64(depth)-want[world]) < 1e-5) || want[world] < inf && facing > -0.9999 {
					t.Errorf("kind %d, world %d, back faces %v: depth %v and normal %v, want %v and -1", kind, world, backFaces, depth, facing, want[world])
				}
			}
			eye.Close()
		}
	}
}

// twins returns a batch and a scene of the same balls and boxes, as meshes.
func twins(t *testing.T, c *atrium.Client) (*batch.Batch, batch.State, *scene.Version) {
	const bodies = 12
	m := &batch.Model{Bodies: make([]batch.Pose, bodies), Meshes: []scene.Mesh{scene.Sphere(0.3, 12), scene.Box(0.2, 0.4, 0.8)}}
	p, r := scatter(bodies)
	v := sensortest.Build(t, c, 0, func(w *scene.World) {
		for i := range bodies {
			m.Shapes = append(m.Shapes, batch.Shape{Kind: batch.Mesh, Body: i, Mesh: i % 2, Label: uint32(7 * i)})
			turn := scene.Quaternion(float64(r[4*i]), float64(r[4*i+1]), float64(r[4*i+2]), float64(r[4*i+3]))
			move := scene.Translation(float64(p[3*i]), float64(p[3*i+1]), float64(p[3*i+2]))
			w.AddInstance(scene.Instance{Mesh: w.AddMesh(m.Meshes[i%2]), Transform: move.Mul(turn), Label: uint32(7 * i)})
		}
	})
	return open(t, c, m, 1), batch.State{Positions: upload(c, p...), Rotations: upload(c, r...)}, v
}

func nearly(a, b float32) bool {
	return a == b || math.Abs(float64(a-b)) < 1e-3*math.Abs(float64(b))+1e-7
}

func meshesLookAsInAScene(t *testing.T, c *atrium.Client) {
	b, state, v := twins(t, c)
	cfg := batched.CameraDefaults()
	cfg.Width, cfg.Height, cfg.Distortion, cfg.Produce = 45, 30, []float64{-0.1}, []string{"depth", "normals", "instance", "label"}
	eye := must(batched.NewCamera(b, "eye", 1, cfg, fixed))
	defer eye.Close()
	got, _ := step(t, b, eye, state)
	want := sensortest.Capture(t, sensortest.Open(t, c, single.New, cfg.Config), v, sensor.Shot{})
	for _, name := range []string{"depth", "normals"} {
		if !slices.EqualFunc(batched.Output[float32](eye, got, name), sensor.Values[float32](want.Output(name)), func(a, b float32) bool {
			return a == b || math.Abs(float64(a-b)) < 1e-4
		}) {
			t.Errorf("%s differs", name)
		}
	}
	for _, name := range []string{"instance", "label"} {
		if ids := batched.Output[uint32](eye, got, name); !slices.Equal(ids, sensor.Values[uint32](want.Output(name))) || slices.Max(ids) < 10 {
			t.Errorf("%s differs, or shows too little", name)
		}
	}
}

func lidarIsTheSingleOne(t *testing.T, c *atrium.Client) {
	b, state, v := twins(t, c)
	cfg := batched.LidarDefaults()
	cfg.Columns, cfg.Divergence, cfg.Returns = 90, 20, []string{"last"}
	roof := must(batched.NewLidar(b, "roof", 1, cfg, fixed))
	defer roof.Close()
	frame, _ := step(t, b, roof, state)
	got, hits := batched.Output[float32](roof, frame, "points"), 0
	for i, p := range sensor.Values[lidar.Point](sensortest.Capture(t, sensortest.Open(t, c, lidar.New, cfg), v, sensor.Shot{}).Output("points")) {
		if want := []float32{p.X, p.Y, p.Z, p.Intensity}; !slices.EqualFunc(got[4*i:4*i+4], want, nearly) {
			t.Fatalf("point %d is %v, want %v", i, got[4*i:4*i+4], want)
		}
		if p.Intensity > 0 {
			hits++
		}
	}
	if hits < 50 {
		t.Errorf("only %d beams hit", hits)
	}
}

func heightScanFindsTheGround(t *testing.T, c *atrium.Client) {
	b := open(t, c, &batch.Model{Bodies: make([]batch.Pose, 1), Shapes: []batch.Shape{
		{Kind: batch.Plane, Body: batch.Fixed},
		{Kind: batch.Box, Body: batch.Fixed, Pose: at(0, 1, 0), Size: [3]float32{0.4, 0.4, 0.75}},
		{Kind: batch.Sphere, Size: [3]float32{0.3}},
	}}, 2)
	cfg := batched.HeightScanDefaults()
	cfg.Rows, cfg.Columns, cfg.Spacing = 3, 1, 1
	scan := must(batched.NewHeightScan(b, "feet", 1, cfg, batch.Mount{Ignore: []int{0}}))
	defer scan.Close()
	// The second robot heads along +Y, towards the step, and has rolled onto its side.
	frame, _ := step(t, b, scan, batch.State{Positions: upload(c, 0, 0, 0.5, 0, 0, 0.5), Rotations: upload(c, 0, 0, 0, 1, 1, 1, 1, 1)})
	if got := batched.Output[float32](scan, frame, "height"); !slices.EqualFunc(got, []float32{0.5, 0.5, 0.5, 0.5, 0.5, -0.25}, nearly) {
		t.Errorf("the heights are %v", got)
	}
}

var everything = []string{"color", "depth", "normals", "instance", "label"}

func aWorldIsTheSameAlone(t *testing.T, c *atrium.Client) {
	const worlds = 5
	many, one := open(t, c, clutter(), worlds), open(t, c, clutter(), 1)
	eyes, eye := camera(t, many, 21, fixed, everything...), camera(t, one, 21, fixed, everything...)
	p, r := scatter(3 * worlds)
	all, _ := step(t, many, eyes, batch.State{Positions: upload(c, p...), Rotations: upload(c, r...)})
	for i := range worlds {
		alone, _ := step(t, one, eye, batch.State{Positions: upload(c, p[9*i:][:9]...), Rotations: upload(c, r[12*i:][:12]...)})
		if !bytes.Equal(worldOf(eyes, all, i), worldOf(eye, alone, 0)) || bytes.Equal(worldOf(eyes, all, (i+1)%worlds), worldOf(eye, alone, 0)) {
			t.Errorf("world %d differs from itself alone, or equals the next", i)
		}
	}
}

func aBadPoseSpoilsOneWorld(t *testing.T, c *atrium.Client) {
	const worlds = 7
	b := open(t, c, clutter(), worlds)
	eye := camera(t, b, 9, fixed, everything...)
	p, r := scatter(3 * worlds)
	good := batch.State{Positions: upload(c, p...), Rotations: upload(c, r...)}
	want, _ := step(t, b, eye, good)
	p[9*1+4], p[9*2], r[12*4+11], r[12*6] = nan, 1e30, float32(inf), nan
	got, spoiled := step(t, b, eye, batch.State{Positions: upload(c, p...), Rotations: upload(c, r...)})
	if !slices.Equal(spoiled, []int{1, 2, 4, 6}) {
		t.Errorf("the spoiled worlds are %v", spoiled)
	}
	for i := range worlds {
		isNumber := func(d float32) bool { return !math.IsNaN(float64(d)) }
		if slices.Contains(spoiled, i) && slices.ContainsFunc(batched.Output[float32](eye, got, "depth")[81*i:][:81], isNumber) {
			t.Errorf("spoiled world %d has depths", i)
		} else if !slices.Contains(spoiled, i) && !bytes.Equal(worldOf(eye, got, i), worldOf(eye, want, i)) {
			t.Errorf("world %d has changed", i)
		}
	}
	if again, spoiled := step(t, b, eye, good); spoiled != nil || !bytes.Equal(again, want) {
		t.Errorf("the next step differs, with %v spoiled", spoiled)
	}
}

func worldsDifferInLooks(t *testing.T, c *atrium.Client) {
	// A camera faces a white ball, which a light 10 m behind the camera shines on. Another ball may lie between.
	b := open(t, c, &batch.Model{
		Shapes: []batch.Shape{
			{Kind: batch.Sphere, Body: batch.Fixed, Pose: at(5, 0, 0), Size: [3]float32{1}, Material: &batch.Material{Color: [4]float32{1, 1, 1, 1}}},
			{Kind: batch.Sphere, Body: batch.Fixed, Pose: at(-5, 0, 0), Size: [3]float32{1}, Color: [4]float32{1, 1, 1, 0}},
		},
		Lights: []batch.Light{{Mount: batch.Mount{Body: batch.Fixed, Pose: at(-10, 0, 0)}, Color: [3]float32{0.8, 0.8, 0.8}, Shadows: true}},
	}, 2)
	eye := camera(t, b, 1, fixed, "color", "depth")
	for name, test := range map[string]struct {
		state batch.State
		from  []float32
		color [3]uint8
		depth float32
	}{
		"alike":          {color: [3]uint8{204, 204, 204}, depth: 4},
		"colour":         {state: batch.State{Colors: upload(c, .5, .5, .5, 1, 0, 0, 0, 0, 1, 0.5, 0, 1, 0, 0, 0, 0)}, color: [3]uint8{204, 102, 0}, depth: 4},
		"shadow":         {state: batch.State{Colors: upload(c, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1)}, depth: 4},
		"size":           {state: batch.State{Sizes: upload(c, 1, 0, 0, 1, 0, 0, 2, 0, 0, 1, 0, 0)}, color: [3]uint8{204, 204, 204}, depth: 3},
		"light's colour": {state: batch.State{LightColors: upload(c, .8, .8, .8, 0, 1, 0)}, color: [3]uint8{0, 255, 0}, depth: 4},
		"light's place":  {state: batch.State{LightPositions: upload(c, -10, 0, 0, 1, 4, 0)}, color: [3]uint8{122, 122, 122}, depth: 4},
		"camera":         {from: upload(c, 0, 0, 0, 1.5, 0, 0), color: [3]uint8{204, 204, 204}, depth: 2.5},
	} {
		eye.Mount.Positions = test.from
		frame, spoiled := step(t, b, eye, test.state)
		color, depth := batched.Output[uint8](eye, frame, "color"), batched.Output[float32](eye, frame, "depth")
		if !slices.Equal(color, append([]uint8{204, 204, 204}, test.color[:]...)) || !slices.Equal(depth, []float32{4, test.depth}) || spoiled != nil {
			t.Errorf("%s: colours %v, depths %v, spoiled %v", name, color, depth, spoiled)
		}
	}
}

func eachLightHasItsShadow(t *testing.T, c *atrium.Client) {
	// The camera sees a white wall at (4, 0, 0). Lights shine on that at a cosine of 0.8, and in each world a ball hides another.
	m := &batch.Model{Bodies: make([]batch.Pose, 1), Lights: make([]batch.Light, kernel.StackDepth), Shapes: []batch.Shape{
		{Kind: batch.Box, Body: batch.Fixed, Pose: at(5, 0, 0), Size: [3]float32{1, 9, 9}, Color: [4]float32{1, 1, 1, 1}},
		{Kind: batch.Sphere, Size: [3]float32{0.2}},
	}}
	from := func(y, z float32) batch.Mount { return batch.Mount{Body: batch.Fixed, Pose: at(0, y, z)} }
	m.Lights[0] = batch.Light{Mount: from(3, 0), Color: [3]float32{1, 0, 0}, Shadows: true}
	m.Lights[1] = batch.Light{Mount: from(0, 3), Color: [3]float32{0, 1, 0}}
	m.Lights[63] = batch.Light{Direction: [3]float32{4, 3, 0}, Directional: true, Color: [3]float32{0, 0, 1}, Shadows: true}
	b := open(t, c, m, 4)
	eye := camera(t, b, 1, fixed, "color")
	frame, _ := step(t, b, eye, batch.State{
		Positions: upload(c, 2, 1.5, 0, 2, 0, 1.5, -4, -6, 0, -4, 6, 0), // the last is beyond the red light
		Rotations: upload(c, slices.Repeat([]float32{0, 0, 0, 1}, 4)...),
	})
	if got, want := batched.Output[uint8](eye, frame, "color"), []uint8{0, 204, 204, 204, 204, 204, 204, 204, 0, 204, 204, 204}; !slices.Equal(got, want) {
		t.Errorf("the colours are %v, want %v", got, want)
	}

	m.Lights = append(m.Lights, batch.Light{})
	b, cfg := open(t, c, m, 1), batched.CameraDefaults()
	if _, err := batched.NewCamera(b, "eye", 1, cfg, fixed); !errors.Is(err, atrium.ErrLimit) {
		t.Errorf("shadows of too many lights: %v", err)
	}
	cfg.Width, cfg.Height, cfg.Shadows = 1, 1, false
	eye = must(batched.NewCamera(b, "eye", 1, cfg, fixed))
	defer eye.Close()
	frame, _ = step(t, b, eye, batch.State{Positions: upload(c, 2, 1.5, 0), Rotations: upload(c, 0, 0, 0, 1)})
	if got := batched.Output[uint8](eye, frame, "color"); !slices.Equal(got, []uint8{204, 204, 204}) {
		t.Errorf("without shadows the colour is %v", got)
	}
}

func samplesAndNoise(t *testing.T, c *atrium.Client) {
	// A white box fills the left half of a camera's one pixel, and a little more.
	const worlds = 400
	b := open(t, c, &batch.Model{Ambient: [3]float32{1, 1, 1}, Shapes: []batch.Shape{
		{Kind: batch.Box, Body: batch.Fixed, Pose: at(5, 8.999, 0), Size: [3]float32{1, 9, 9}, Color: [4]float32{1, 1, 1, 1}},
	}}, worlds)
	cfg := batched.CameraDefaults()
	cfg.Width, cfg.Height, cfg.Samples, cfg.DepthNoise = 1, 1, 32, 0.1
	eye := must(batched.NewCamera(b, "eye", 1, cfg, fixed))
	defer eye.Close()
	frame, _ := step(t, b, eye, batch.State{})
	sensortest.Near(t, "the colour", float64(batched.Output[uint8](eye, frame, "color")[0]), 128, 16)
	var squares float64
	for _, depth := range batched.Output[float32](eye, frame, "depth") {
		squares += float64((depth - 4) * (depth - 4))
	}
	sensortest.Near(t, "the noise among worlds", math.Sqrt(squares/worlds), 0.1, 0.015)
	depths := batched.Output[float32](eye, frame, "depth")
	if next, _ := step(t, b, eye, batch.State{}); bytes.Equal(next, frame) || depths[0] == depths[1] {
		t.Error("two frames, or two worlds, have the same noise")
	}
}

func badInputIsNamed(t *testing.T, c *atrium.Client) {
	refused := func(err error, words string) {
		t.Helper()
		if !errors.Is(err, atrium.ErrArgument) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	for words, spoil := range map[string]func(*batch.Model){
		"shape 2: there is no body 3 among 3":  func(m *batch.Model) { m.Shapes[2].Body = 3 },
		"shape 1: there is no mesh 1 among 1":  func(m *batch.Model) { m.Shapes[1].Mesh = 1 },
		"shape 2: the size":                    func(m *batch.Model) { m.Shapes[2].Size[0] = 0 },
		"shape 0: there is no texture":         func(m *batch.Model) { m.Shapes[0].Material = &batch.Material{Texture: 1} },
		"mesh 0: triangle 0 has the index 999": func(m *batch.Model) { m.Meshes[0].Triangles[0][1] = 999 },
		"light 0: the pose":                    func(m *batch.Model) { m.Lights[0].Position[0] = nan },
	} {
		m := clutter()
		spoil(m)
		_, err := batch.New(t.Context(), c, m, 1)
		refused(err, words)
	}
	b := open(t, c, clutter(), 2)
	eye := camera(t, b, 4, fixed, "depth")
	refused(eye.Capture(must(atrium.Make[byte](c, eye.FrameBytes())).Slice()), "must be posed first")
	refused(eye.Capture(nil), "must have 128")
	refused(b.Pose(batch.State{Positions: upload(c, 1, 2, 3)}), "Positions has 3 numbers, and not 2 × 3 × 3")
	cfg := batched.CameraDefaults()
	cfg.Sun.Azimuth++
	_, err := batched.NewCamera(b, "eye", 1, cfg, fixed)
	sensortest.Refused(t, err, "sun")
	cfg = batched.CameraDefaults()
	cfg.Render = "path_traced"
	_, err = batched.NewCamera(b, "eye", 1, cfg, fixed)
	sensortest.Refused(t, err, "render")
	_, err = batched.NewLidar(b, "roof", 1, lidar.Defaults(), fixed)
	sensortest.Refused(t, err, "motion_distortion")
}

func TestBatchesShareTheirGeometry(t *testing.T) {
	s := servertest.Start(t, "emulated")
	first, second := open(t, s.Open(t), clutter(), 1), open(t, s.Open(t), clutter(), 2)
	if names := s.Status(t).Objects; len(names) != 1 {
		t.Errorf("two batches have %d geometries", len(names))
	}
	first.Close()
	p, r := scatter(6)
	c := second.Client()
	step(t, second, camera(t, second, 4, fixed, "depth"), batch.State{Positions: upload(c, p...), Rotations: upload(c, r...)})
	second.Close()
	s.Await(t, "the geometry to end", func(r *pb.Report) bool { return len(r.Objects) == 0 })
}

func TestTooManyWorldsAreRefusedAtOnce(t *testing.T) {
	s := servertest.StartWith(t, server.Config{Devices: "emulated", MemoryLimit: 64 << 20})
	c := s.Open(t)
	for _, worlds := range []int{100_000, 2_000_000_000} {
		_, err := batch.New(t.Context(), c, clutter(), worlds)
		if !errors.Is(err, atrium.ErrNoMemory) || !strings.Contains(err.Error(), "worlds need") {
			t.Errorf("got %v", err)
		}
		t.Log(err)
	}
	if d := s.Status(t).Devices[0]; d.UsedBytes+d.PooledBytes != 0 {
		t.Errorf("%d bytes were taken", d.UsedBytes+d.PooledBytes)
	}
}

func TestABatchOutlivesFailedWork(t *testing.T) {
	s := servertest.Start(t, "emulated")
	c := s.Open(t)
	b := open(t, c, clutter(), 2)
	eye := camera(t, b, 8, fixed, "depth")
	p, r := scatter(6)
	state := batch.State{Positions: upload(c, p...), Rotations: upload(c, r...)}
	want, _ := step(t, b, eye, state)
	overrun := testkernels.LaunchAdd(b.Flow(), 2, 1, must(atrium.Make[uint32](c, 1)).Slice())
	if err := errors.Join(overrun, b.Pose(state)); err != nil {
		t.Fatal(err)
	}
	if _, err := b.Wait(t.Context()); !errors.As(err, new(*atrium.KernelError)) {
		t.Fatalf("got %v", err)
	}
	if got, _ := step(t, b, eye, state); !bytes.Equal(got, want) {
		t.Error("the frame differs")
	}
}
