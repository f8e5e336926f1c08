package radar_test

import (
	"context"
	"fmt"
	"log"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/radar"
)

func Example() {
	ctx := context.Background()
	c, err := atrium.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	world := scene.NewWorld(c, "radar-example")
	defer world.Close()
	world.AddInstance(scene.Instance{Mesh: world.AddMesh(scene.Box(2, 20, 20)), Transform: scene.Translation(11, 0, 0)})
	if err := world.Commit(0); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = c.Remove("radar-example") }()
	version, err := scene.Open(ctx, c, "radar-example")
	if err != nil {
		log.Fatal(err)
	}
	defer version.Release()

	cfg := radar.Defaults()
	cfg.HFOV, cfg.VFOV, cfg.Rays, cfg.MaxRange = 2, 2, 100, 60
	s, err := radar.New(c, "front", 1, cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	frame, err := s.Capture(ctx, version, sensor.Shot{Velocity: [3]float64{5, 0, 0}})
	if err != nil {
		log.Fatal(err)
	}
	for _, d := range sensor.Values[radar.Detection](frame.Output("detections")) {
		fmt.Printf("%.1f m at %.1f m/s\n", d.Range, d.Speed)
	}
	// Output: 10.0 m at -5.0 m/s
}
