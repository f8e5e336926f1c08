package sonar_test

import (
	"context"
	"fmt"
	"log"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/sonar"
)

func Example() {
	ctx := context.Background()
	c, err := atrium.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	world := scene.NewWorld(c, "sonar-example")
	defer world.Close()
	world.AddInstance(scene.Instance{Mesh: world.AddMesh(scene.Box(2, 20, 20)), Transform: scene.Translation(11, 0, 0)})
	if err := world.Commit(0); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = c.Remove("sonar-example") }()
	version, err := scene.Open(ctx, c, "sonar-example")
	if err != nil {
		log.Fatal(err)
	}
	defer version.Release()

	cfg := sonar.Defaults()
	cfg.HFOV, cfg.VFOV, cfg.Beams, cfg.Rays, cfg.Produce = 2, 2, 1, 100, []string{"points"}
	s, err := sonar.New(c, "front", 1, cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	frame, err := s.Capture(ctx, version, sensor.Shot{})
	if err != nil {
		log.Fatal(err)
	}
	echo := sensor.Values[sonar.Point](frame.Output("points"))[0]
	fmt.Printf("%.0f m, after %.0f ms\n", echo.X, 1000*echo.Travel)
	// Output: 10 m, after 13 ms
}
