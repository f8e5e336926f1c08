package scene_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene"
)

func Example() {
	ctx := context.Background()
	c, err := atrium.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	world := scene.NewWorld(c, "example-yard")
	defer world.Close()
	world.AddInstance(scene.Instance{Name: "ground", Mesh: world.AddMesh(scene.Box(100, 100, 0.1)), Static: true})
	truck := world.AddInstance(scene.Instance{Name: "truck", Mesh: world.AddMesh(scene.Box(6, 2, 3))})
	world.Move(truck, scene.Motion{Transform: scene.Translation(20, 0, 1.5), Velocity: [3]float64{-10, 0, 0}})
	if err := world.Commit(0); err != nil {
		log.Fatal(err)
	}

	// This part could be in any other process.
	version, err := scene.Open(ctx, c, "example-yard")
	if err != nil {
		log.Fatal(err)
	}
	defer version.Release()
	view := version.View([3]float64{0, 0, 1.8}, version.Time())
	ray := scene.Ray{Direction: kernel.Vec3{X: 1}, Time: 0.1}
	if hit := scene.Trace(view, ray); hit.Ok() {
		surface := scene.SurfaceAt(view, ray, hit)
		fmt.Printf("%s at %.3f m, %.1f m/s\n", version.Name(hit.Instance), hit.Distance, surface.Velocity.X)
	}
	// Output: truck at 16.000 m, -10.0 m/s
}

func ExampleWorld_Commit() {
	c, err := atrium.Open(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	world := scene.NewWorld(c, "example-invalid")
	defer world.Close()

	world.AddInstance(scene.Instance{Name: "crate", Mesh: world.AddMesh(scene.Box(1, 1, 1))})
	world.AddInstance(scene.Instance{Name: "barrel", Mesh: 42})
	if item, ok := errors.AsType[*scene.ItemError](world.Commit(0)); ok {
		fmt.Printf("edit %d: %v\n", item.Index, item)
	}
	fmt.Println("instances:", len(world.Find("*")))
	// Output:
	// edit 2: instance "barrel": mesh 42 is unknown
	// instances: 0
}

func ExampleNext() {
	ctx := context.Background()
	c, err := atrium.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	world := scene.NewWorld(c, "example-pane")
	defer world.Close()
	world.AddInstance(scene.Instance{Name: "window", Mesh: world.AddMesh(scene.Box(0.5, 2, 2)), Transform: scene.Translation(3, 0, 0)})

	glass, err := scene.LibraryMaterial("glass")
	if err != nil {
		log.Fatal(err)
	}
	world.Assign("window*", func(m *scene.Material) { m.Properties = glass.Properties })

	if err := world.Commit(0); err != nil {
		log.Fatal(err)
	}
	version, err := scene.Open(ctx, c, "example-pane")
	if err != nil {
		log.Fatal(err)
	}
	defer version.Release()
	view, ray := version.View([3]float64{}, 0), scene.Ray{Direction: kernel.Vec3{X: 1}}
	for hit := scene.Trace(view, ray); hit.Ok(); hit = scene.Next(view, ray, hit) {
		surface := scene.SurfaceAt(view, ray, hit)
		fmt.Println(hit.Distance, surface.Front, scene.PropertiesAt(view, surface).Infrared)
	}
	// Output:
	// 2.75 true 0.06
	// 3.25 false 0.06
}
