package camera_test

import (
	"context"
	"fmt"
	"log"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/camera"
)

func Example() {
	ctx := context.Background()
	c, err := atrium.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	world := scene.NewWorld(c, "camera-example")
	defer world.Close()
	world.AddInstance(scene.Instance{Mesh: world.AddMesh(scene.Box(2, 20, 20)), Transform: scene.Translation(11, 0, 0)})
	if err := world.Commit(0); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = c.Remove("camera-example") }()
	version, err := scene.Open(ctx, c, "camera-example")
	if err != nil {
		log.Fatal(err)
	}
	defer version.Release()

	cfg := camera.Defaults()
	cfg.Width, cfg.Height = 64, 48
	s, err := camera.New(c, "front", 1, cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	frame, err := s.Capture(ctx, version, sensor.Shot{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("colour %v, depth %.2f m\n", frame.Output("color").Shape, sensor.Values[float32](frame.Output("depth"))[0])
	// Output: colour [48 64 3], depth 10.00 m
}
