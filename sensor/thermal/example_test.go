package thermal_test

import (
	"context"
	"fmt"
	"log"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/thermal"
)

func Example() {
	ctx := context.Background()
	c, err := atrium.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	world := scene.NewWorld(c, "thermal-example")
	defer world.Close()
	world.AddInstance(scene.Instance{
		Mesh: world.AddMesh(scene.Box(2, 20, 20)), Transform: scene.Translation(11, 0, 0),
		Material: world.AddMaterial(scene.Material{Properties: scene.Properties{Temperature: 350, Emissivity: 0.9}}),
	})
	if err := world.Commit(0); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = c.Remove("thermal-example") }()
	version, err := scene.Open(ctx, c, "thermal-example")
	if err != nil {
		log.Fatal(err)
	}
	defer version.Release()

	cfg := thermal.Defaults()
	cfg.Width, cfg.Height, cfg.Reflections = 32, 24, 0
	s, err := thermal.New(c, "front", 1, cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	frame, err := s.Capture(ctx, version, sensor.Shot{})
	if err != nil {
		log.Fatal(err)
	}
	counts := sensor.Values[uint16](frame.Output("temperature"))
	fmt.Printf("%.1f K\n", float64(counts[0])*cfg.Resolution)
	// Output: 345.3 K
}
