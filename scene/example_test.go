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

// build commits what fill stages in a new world. It returns that version, and a function that ends it all.
func build(fill func(world *scene.World)) (version *scene.Version, end func()) {
	ctx := context.Background()
	c, err := atrium.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	world := scene.NewWorld(c, "example")
	fill(world)
	if err := world.Commit(0); err != nil {
		log.Fatal(err)
	}
	if version, err = scene.Open(ctx, c, "example"); err != nil {
		log.Fatal(err)
	}
	return version, func() {
		version.Release()
		world.Close()
		_ = c.Remove("example")
		c.Close()
	}
}

// A ray through a tinted pane crosses two faces, each of which lets half the light pass.
func ExampleTransmittance() {
	version, end := build(func(world *scene.World) {
		tinted := world.AddMaterial(scene.Material{Transparency: 0.5})
		world.AddInstance(scene.Instance{Mesh: world.AddMesh(scene.Box(0.1, 2, 2)), Material: tinted, Transform: scene.Translation(3, 0, 0)})
	})
	defer end()

	view, ray := version.View([3]float64{}, 0), scene.Ray{Direction: kernel.Vec3{X: 1}}
	face := scene.SurfaceAt(view, ray, scene.Trace(view, ray))
	fmt.Println(view.IsOpaque(), scene.OpacityAt(view, face), scene.Transmittance(view, ray))
	fmt.Println(scene.Transmittance(scene.Opaque(view), ray))
	// Output:
	// false 0.5 0.25
	// 0
}

// A truck brakes to a stop a tenth of a second after the commit, and later rays find it where it stopped.
func ExampleWorld_SetLegs() {
	version, end := build(func(world *scene.World) {
		truck := world.AddInstance(scene.Instance{Mesh: world.AddMesh(scene.Box(6, 2, 3))})
		world.Move(truck, scene.Motion{Transform: scene.Translation(20, 0, 0), Velocity: [3]float64{-10, 0, 0}})
		world.SetLegs(truck, []scene.Leg{{Start: 0.1, Motion: scene.Motion{Transform: scene.Translation(19, 0, 0)}}})
	})
	defer end()

	view := version.View([3]float64{}, 0)
	for _, seconds := range []float32{0, 0.05, 0.1, 0.15} {
		fmt.Printf("%.1f m\n", scene.Trace(view, scene.Ray{Direction: kernel.Vec3{X: 1}, Time: seconds}).Distance)
	}
	// Output:
	// 17.0 m
	// 16.5 m
	// 16.0 m
	// 16.0 m
}

// Sensors report all the instances of a file as one object.
func ExampleWorld_Group() {
	version, end := build(func(world *scene.World) {
		if _, _, err := world.Load("../examples/rigs/rover.urdf", scene.LoadOptions{Name: "cart"}); err != nil {
			log.Fatal(err)
		}
		world.Group("cart")
	})
	defer end()

	view := version.View([3]float64{0, 0, 2}, 0)
	hit := scene.Trace(view, scene.Ray{Direction: kernel.Vec3{Z: -1}})
	for _, object := range version.Objects(0) {
		fmt.Printf("%s is %.2f m long; the ray hit it: %v\n", object.Name, object.Size[0], scene.ObjectAt(view, hit) == object.ID)
	}
	// Output: cart is 0.80 m long; the ray hit it: true
}

// A renderer of your own finds what shines, and how each surface looks.
func ExampleAppearanceAt() {
	version, end := build(func(world *scene.World) {
		glowing := world.AddMaterial(scene.Material{Finish: scene.Finish{Emission: kernel.Vec3{X: 5}}})
		lamp := world.AddInstance(scene.Instance{Mesh: world.AddMesh(scene.Box(1, 1, 1)), Material: glowing, Transform: scene.Translation(3, 0, 0)})
		world.SetLights(lamp, []scene.Light{
			{Kind: scene.PointLight, Color: kernel.Vec3{Y: 10}, Position: [3]float64{0, 0, 1}},
			// This one shines out through the box, evenly, for 5 m.
			{Kind: scene.PointLight, Color: kernel.Vec3{X: 1}, NoShadows: true, Attenuation: [3]float32{1, 0, 0}, Range: 5},
		})
	})
	defer end()
	view, ray := version.View([3]float64{}, 0), scene.Ray{Direction: kernel.Vec3{X: 1}}

	fmt.Println("a light at", version.Lights(0)[0].Position)
	var area float32
	for _, emitter := range version.Emitters(0, 0) {
		_, ab, ac := scene.TriangleAt(view, emitter.Hit, 0)
		area += ab.Cross(ac).Length() / 2
	}
	hit := scene.Trace(view, ray)
	look := scene.AppearanceAt(view, ray, hit, scene.SurfaceAt(view, ray, hit), 0)
	fmt.Printf("%.1f m² glows with %v; glass: %v\n", area, look.Finish.Emission, version.HasGlass())
	// Output:
	// a light at [3 0 1]
	// 6.0 m² glows with {5 0 0}; glass: false
}
