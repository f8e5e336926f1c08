package batched_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene/batch"
	"github.com/atrium-gpu/atrium/sensor/batched"
)

func Example() {
	ctx := context.Background()
	c, err := atrium.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	// Three worlds, each with a ball on its one body.
	model := &batch.Model{
		Bodies: make([]batch.Pose, 1),
		Shapes: []batch.Shape{{Kind: batch.Sphere, Body: 0, Size: [3]float32{0.5}}},
	}
	worlds, err := batch.New(ctx, c, model, 3)
	if err != nil {
		log.Fatal(err)
	}
	defer worlds.Close()
	cfg := batched.CameraDefaults()
	cfg.Width, cfg.Height, cfg.Produce = 1, 1, []string{"depth"}
	eye, err := batched.NewCamera(worlds, "eye", 1, cfg, batch.Mount{Body: batch.Fixed})
	if err != nil {
		log.Fatal(err)
	}
	defer eye.Close()

	positions, _ := atrium.Make[float32](c, 3*3)
	rotations, _ := atrium.Make[float32](c, 3*4)
	frame, _ := atrium.Make[byte](c, eye.FrameBytes())
	copy(positions.Slice(), []float32{2, 0, 0, 3, 0, 0, 4, 0, 0})
	copy(rotations.Slice(), []float32{0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0}) // the last has no length

	if err := worlds.Pose(batch.State{Positions: positions.Slice(), Rotations: rotations.Slice()}); err != nil {
		log.Fatal(err)
	}
	if err := eye.Capture(frame.Slice()); err != nil {
		log.Fatal(err)
	}
	spoiled, err := worlds.Wait(ctx)
	fmt.Println(batched.Output[float32](eye, frame.Slice(), "depth"), spoiled, err)
	// Output: [1.5 2.5 NaN] [2] <nil>
}

// floors returns two worlds with a red floor, whose one body stands 1 and 2 m above it, and the state that says so.
func floors(c *atrium.Client) (*batch.Batch, batch.State) {
	worlds := must(batch.New(context.Background(), c, &batch.Model{
		Bodies:  make([]batch.Pose, 1),
		Shapes:  []batch.Shape{{Kind: batch.Plane, Body: batch.Fixed, Color: [4]float32{1, 0, 0, 1}}},
		Ambient: [3]float32{0.5, 0.5, 0.5},
	}, 2))
	return worlds, batch.State{
		Positions: must(atrium.MakeFrom(c, []float32{0, 0, 1, 0, 0, 2})).Slice(),
		Rotations: must(atrium.MakeFrom(c, []float32{0, 0, 0, 1, 0, 0, 0, 1})).Slice(),
	}
}

// A legged robot has a height scan and a lidar on its body.
func ExampleNewHeightScan() {
	ctx := context.Background()
	c := must(atrium.Open(ctx))
	defer c.Close()
	worlds, state := floors(c)
	defer worlds.Close()

	grid := batched.HeightScanDefaults()
	grid.Rows, grid.Columns = 2, 1
	feet := must(batched.NewHeightScan(worlds, "feet", 1, grid, batch.Mount{Body: 0}))
	defer feet.Close()
	beams := batched.LidarDefaults()
	beams.Model = "vlp16"
	roof := must(batched.NewLidar(worlds, "roof", 1, beams, batch.Mount{Body: 0}))
	defer roof.Close()

	heights := must(atrium.Make[byte](c, feet.FrameBytes())).Slice()
	points := must(atrium.Make[byte](c, roof.FrameBytes())).Slice()
	if err := errors.Join(worlds.Pose(state), feet.Capture(heights), roof.Capture(points)); err != nil {
		log.Fatal(err)
	}
	must(worlds.Wait(ctx))
	fmt.Println(batched.Output[float32](feet, heights, "height"), roof.Outputs()[0].Shape)
	// Output: [1 1 2 2] [2 16 1800 4]
}

// lookDown is a kernel with a thread for each world. It finds the colour that lies below the mount.
func lookDown(t kernel.Thread, view batch.View, colors []kernel.Vec3) {
	world, ok := view.World(t.Index())
	if !ok {
		return
	}
	eye := world.Viewpoint()
	ray := eye.Ray(kernel.Vec3{}, kernel.Vec3{Z: -1})
	if hit := world.Trace(ray); hit.Ok() {
		colors[t.Index()] = world.Shade(world.SurfaceAt(ray, hit), ray.Direction, false)
	} else {
		colors[t.Index()] = world.Sky(ray.Direction)
	}
}

// A sensor of your own is a mount, and a kernel that traces the worlds from it.
func Example_ownSensor() {
	ctx := context.Background()
	c := must(atrium.OpenWith(ctx, atrium.Options{Device: "cpu"})) // where the loop below can read the worlds
	defer c.Close()
	worlds, state := floors(c)
	defer worlds.Close()
	mount := must(worlds.Mount(batch.Mount{Body: 0}))
	defer mount.Close()
	colors := must(atrium.Make[kernel.Vec3](worlds.Client(), worlds.Worlds())).Slice()
	if err := errors.Join(worlds.Pose(state), worlds.Flow().Wait(ctx)); err != nil {
		log.Fatal(err)
	}

	// In a program, the launcher that "go generate" writes takes this loop's place, on the batch's flow.
	view := must(mount.View())
	for i := range worlds.Worlds() {
		lookDown(kernel.ThreadAt(i, worlds.Worlds()), view, colors)
	}
	fmt.Println(colors, "with", worlds.Lights(), "lights")
	// Output: [{0.5 0 0} {0.5 0 0}] with 0 lights
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
