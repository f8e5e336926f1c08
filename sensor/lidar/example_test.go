package lidar_test

import (
	"context"
	"fmt"
	"log"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/lidar"
)

func Example() {
	ctx := context.Background()
	c, err := atrium.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	world := scene.NewWorld(c, "lidar-example")
	defer world.Close()
	world.AddInstance(scene.Instance{Mesh: world.AddMesh(scene.Box(2, 20, 20)), Transform: scene.Translation(11, 0, 0)})
	if err := world.Commit(0); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = c.Remove("lidar-example") }()
	version, err := scene.Open(ctx, c, "lidar-example")
	if err != nil {
		log.Fatal(err)
	}
	defer version.Release()

	cfg := lidar.Defaults()
	cfg.Model = "hdl32e"
	s, err := lidar.New(c, "front", 1, cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	frame, err := s.Capture(ctx, version, sensor.Shot{})
	if err != nil {
		log.Fatal(err)
	}
	points := frame.Output("points")
	fmt.Printf("%v points; the first is %.2f m ahead\n", points.Shape, sensor.Values[lidar.Point](points)[0].X)
	// Output: [32 2170] points; the first is 10.00 m ahead
}
