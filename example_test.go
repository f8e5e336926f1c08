package atrium_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded"
	"github.com/atrium-gpu/atrium/internal/testing/testkernels"
)

// LaunchSaxpy is what "atrium gen" writes for a kernel named Saxpy.
var LaunchSaxpy = testkernels.LaunchSaxpy

func Example() {
	ctx := context.Background()
	c, err := atrium.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	x, _ := atrium.Make[float32](c, 3)
	y, _ := atrium.Make[float32](c, 3)
	copy(x.Slice(), []float32{1, 2, 3})

	f, _ := c.NewFlow()
	if err := LaunchSaxpy(f, 3, 2, x.Slice(), y.Slice()); err != nil { // returns at once
		log.Fatal(err)
	}
	if err := f.Wait(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(y.Slice())
	// Output: [2 4 6]
}

func ExampleLookup() {
	ctx := context.Background()
	producer, _ := atrium.Open(ctx)
	consumer, _ := atrium.Open(ctx) // as a rule, in another process
	defer consumer.Close()

	weights, _ := atrium.Make[float32](producer, 2)
	copy(weights.Slice(), []float32{0.5, 0.25})
	if err := producer.Publish("weights", weights); err != nil {
		log.Fatal(err)
	}
	producer.Close() // the name keeps the buffer

	same, err := atrium.Lookup[float32](consumer, "weights")
	if err != nil {
		log.Fatal(err)
	}
	defer same.Release()
	fmt.Println(same.Slice())
	// Output: [0.5 0.25]
}

func ExampleBuffer_DependOn() {
	c, _ := atrium.Open(context.Background())
	defer c.Close()

	type Mesh struct{ Heights []float32 }
	mesh, _ := atrium.Make[Mesh](c, 1)
	heights, _ := atrium.Make[float32](c, 4)
	mesh.Slice()[0].Heights = heights.Slice()
	if err := mesh.DependOn(heights); err != nil {
		log.Fatal(err)
	}
	heights.Release() // the mesh keeps them

	fmt.Println(mesh.Slice()[0].Heights)
	// Output: [0 0 0 0]
}

func ExampleFlow_Send() {
	ctx := context.Background()
	sender, _ := atrium.Open(ctx)
	receiver, _ := atrium.Open(ctx)
	defer sender.Close()
	defer receiver.Close()

	f, _ := sender.NewFlow()
	b, _ := atrium.Make[int32](sender, 3)
	_ = atrium.Fill(f, b.Slice(), 7)
	if err := f.Send(ctx, "next stage", b); err != nil { // with the fill still in flight
		log.Fatal(err)
	}

	f, _ = receiver.Receive(ctx, "next stage")
	b, _ = atrium.Attached[int32](f, 0)
	if err := f.Wait(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(b.Slice())
	// Output: [7 7 7]
}

// Results that the CPU only reads come down when it asks for them, and never go up again.
func ExampleFetchRange() {
	ctx := context.Background()
	c, _ := atrium.Open(ctx)
	defer c.Close()
	results, _ := atrium.Make[int32](c, 1000, atrium.FetchOnly)
	f, _ := c.NewFlow(atrium.Polled) // spends a core on seeing them sooner
	_ = atrium.Fill(f, results.Slice(), 7)
	_ = atrium.FetchRange(f, results.Slice()[:3])
	if err := f.Wait(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(results.Slice()[:3])
	// Output: [7 7 7]
}

func ExampleFlow_Replay() {
	ctx := context.Background()
	c, _ := atrium.Open(ctx)
	defer c.Close()
	f, _ := c.NewFlow()
	x, _ := atrium.MakeFrom(c, []float32{1, 2, 3})
	y, _ := atrium.Make[float32](c, 3)

	a := float32(1)
	step := func(f *atrium.Flow) error {
		return errors.Join(LaunchSaxpy(f, 3, a, x.Slice(), y.Slice()), LaunchSaxpy(f, 3, a, x.Slice(), y.Slice()))
	}
	g, _ := f.Capture(step) // runs nothing
	_ = f.Replay(g)
	a = 10
	_ = g.Update(step) // the same kernels, with new arguments
	_ = f.Replay(g)

	if err := f.Wait(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(y.Slice())
	// Output: [22 44 66]
}

// A function that takes scratch memory must keep it if its work is being recorded.
func ExampleFlow_Capturing() {
	c, _ := atrium.Open(context.Background())
	defer c.Close()
	f, _ := c.NewFlow()

	fmt.Println(f.Capturing())
	_, _ = f.Capture(func(recorder *atrium.Flow) error {
		fmt.Println(recorder.Capturing())
		return nil
	})
	// Output:
	// false
	// true
}

func ExampleCounted() {
	ctx := context.Background()
	c, _ := atrium.Open(ctx)
	defer c.Close()
	f, _ := c.NewFlow()
	x, _ := atrium.MakeFrom(c, []float32{1, 2, 3})
	y, _ := atrium.Make[float32](c, 3)
	count, _ := atrium.Make[int32](c, 1, atrium.DeviceOnly)

	_ = atrium.Fill(f, count.Slice(), 2) // or a kernel that counts
	_ = LaunchSaxpy(atrium.Counted(f, &count.Slice()[0]), 3, 10, x.Slice(), y.Slice())

	if err := f.Wait(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(y.Slice())
	// Output: [10 20 0]
}

// A table that any client can work out is made by the first that needs it, and ends with its last holder.
func ExampleClient_Publish_cached() {
	c, _ := atrium.Open(context.Background())
	defer c.Close()

	squares, err := atrium.Lookup[int32](c, "squares")
	if errors.Is(err, atrium.ErrNotFound) {
		made, _ := atrium.MakeFrom(c, []int32{0, 1, 4, 9})
		defer made.Release()
		if err := c.Publish("squares", made, atrium.Cached); err != nil {
			log.Fatal(err)
		}
		squares, err = atrium.Lookup[int32](c, "squares") // another client's, if that was first
	}
	if err != nil {
		log.Fatal(err)
	}
	defer squares.Release()
	fmt.Println(squares.Slice())
	// Output: [0 1 4 9]
}
