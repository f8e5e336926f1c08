// Vectoradd adds two vectors on the device, with plain slices and no copies.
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

// Add runs once for each element.
//
//atrium:kernel
func Add(t kernel.Thread, x, y, sum []float32) {
	i := t.Index()
	sum[i] = x[i] + y[i]
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	const n = 1_000_000
	c, err := atrium.Open(ctx)
	if err != nil {
		return err
	}
	defer c.Close()

	x, errX := atrium.Make[float32](c, n)
	y, errY := atrium.Make[float32](c, n)
	sum, errSum := atrium.Make[float32](c, n)
	f, errFlow := c.NewFlow()
	if err := errors.Join(errX, errY, errSum, errFlow); err != nil {
		return err
	}
	for i := range n {
		x.Slice()[i], y.Slice()[i] = float32(i), 0.5
	}
	if err := LaunchAdd(f, n, x.Slice(), y.Slice(), sum.Slice()); err != nil {
		return err
	}
	if err := f.Wait(ctx); err != nil {
		return err
	}
	fmt.Fprintln(out, sum.Slice()[:3], "...", sum.Slice()[n-1])
	return nil
}
