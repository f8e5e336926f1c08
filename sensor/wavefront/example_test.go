package wavefront_test

import (
	"context"
	"fmt"
	"log"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/wavefront"
	"github.com/atrium-gpu/atrium/sensor/wavefront/internal/split"
)

// This kernel pushes two rays for most of those that it pops, so that the queue
// runs over. The project's examples/uvmeter is a whole sensor.
func Example() {
	ctx := context.Background()
	c, err := atrium.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	b := sensor.NewBase(c, "example", 0)
	defer b.Close()

	const capacity, bounces = 100, 3
	queue := wavefront.New[split.Node](b, capacity, bounces)
	sums := sensor.Results[uint64](b, bounces)
	err = queue.Run(90, func(threads int, w wavefront.Wave[split.Node]) error {
		return split.LaunchSplit(b.Flow(), threads, w, sums)
	})
	if err := b.Finish(ctx, err); err != nil {
		log.Fatal(err)
	}
	_, err = queue.Rays()
	fmt.Println(err)
	// Output: wavefront: bounce 0 pushed 120 rays into a queue of 100; raise its capacity
}
