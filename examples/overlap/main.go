// Overlap streams batches through two flows. While one flow computes, the CPU
// fills the other's buffer and that buffer travels to the device.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded" // a private server, if none is running
	"github.com/atrium-gpu/atrium/kernel"
)

//go:generate go run github.com/atrium-gpu/atrium/cmd/atrium-gen

// collatz replaces each number with the steps that it takes to reach 1.
//
//atrium:kernel
func collatz(t kernel.Thread, numbers []uint64) {
	var steps uint64
	for x := numbers[t.Index()]; x > 1; steps++ {
		if x%2 == 0 {
			x /= 2
		} else {
			x = 3*x + 1
		}
	}
	numbers[t.Index()] = steps
}

const batches, batchSize = 10, 10_000

// A lane is a flow and the buffer that only it uses.
type lane struct {
	flow    *atrium.Flow
	numbers []uint64
	first   uint64 // the number that the batch in flight starts with
}

// start queues the batch's upload, its kernel and its download, and returns at once.
func (l *lane) start(first uint64) error {
	l.first = first
	for i := range l.numbers {
		l.numbers[i] = first + uint64(i)
	}
	if err := launchCollatz(l.flow, len(l.numbers), l.numbers); err != nil {
		return err
	}
	return atrium.FetchRange(l.flow, l.numbers)
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	c, err := atrium.Open(ctx)
	if err != nil {
		return err
	}
	defer c.Close()

	var lanes [2]lane
	for i := range lanes {
		flow, errFlow := c.NewFlow()
		buffer, errBuffer := atrium.Make[uint64](c, batchSize)
		if err := errors.Join(errFlow, errBuffer); err != nil {
			return err
		}
		lanes[i] = lane{flow: flow, numbers: buffer.Slice()}
	}

	var slowest, most uint64
	for batch := range batches + len(lanes) {
		// Collect this lane's last batch, while the other lane keeps the device busy.
		l := &lanes[batch%len(lanes)]
		if err := l.flow.Wait(ctx); err != nil {
			return err
		}
		for i, steps := range l.numbers {
			if steps > most {
				slowest, most = l.first+uint64(i), steps
			}
		}
		if batch < batches {
			if err := l.start(uint64(batch * batchSize)); err != nil {
				return err
			}
		}
	}
	fmt.Fprintf(out, "below %d, %d takes the most steps: %d\n", batches*batchSize, slowest, most)
	return nil
}
