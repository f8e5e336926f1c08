// Histogram throws two dice in each of a million threads, and counts the totals
// with atomic additions. Every device gets the same counts.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded" // a private server, if none is running
	"github.com/atrium-gpu/atrium/kernel"
)

//go:generate go run github.com/atrium-gpu/atrium/cmd/atrium-gen

//atrium:kernel
func throw(t kernel.Thread, seed uint64, counts []uint32) {
	r := kernel.NewRand(seed, 0, uint64(t.Index()))
	total := 2 + r.Uint32()%6 + r.Uint32()%6
	kernel.AtomicAdd(&counts[total], 1)
}

const throws, seed = 1_000_000, 42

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

	counts, err := atrium.Make[uint32](c, 13)
	if err != nil {
		return err
	}
	f, err := c.NewFlow()
	if err != nil {
		return err
	}
	if err := launchThrow(f, throws, seed, counts.Slice()); err != nil {
		return err
	}
	if err := f.Wait(ctx); err != nil {
		return err
	}
	for i, count := range counts.Slice()[2:] {
		fmt.Fprintf(out, "%2d %6d %s\n", i+2, count, strings.Repeat("#", int(count*240/throws)))
	}
	return nil
}
