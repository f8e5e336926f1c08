// Addresses prints where three small buffers lie, from two processes. The
// addresses are the same in both, and on the device, and 512 bytes apart.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded" // a private server, if none is running
)

const buffers = 3

// prefixVariable tells the second process which it is, and how the names begin.
const prefixVariable = "ADDRESSES_PREFIX"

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
	if prefix := os.Getenv(prefixVariable); prefix != "" {
		return show(out, c, prefix)
	}

	prefix := fmt.Sprintf("addresses-%d-", os.Getpid())
	for i := range buffers {
		b, err := atrium.Make[int32](c, 10)
		if err != nil {
			return err
		}
		name := fmt.Sprint(prefix, i)
		if err := c.Publish(name, b); err != nil {
			return err
		}
		defer func() { _ = c.Remove(name) }() // a name outlives its publisher
	}
	if err := show(out, c, prefix); err != nil {
		return err
	}

	self, err := os.Executable()
	if err != nil {
		return err
	}
	second := exec.CommandContext(ctx, self)
	second.Env = append(os.Environ(), "ATRIUM_SOCKET="+c.Socket(), prefixVariable+"="+prefix)
	second.Stdout, second.Stderr = out, os.Stderr
	return second.Run()
}

func show(out io.Writer, c *atrium.Client, prefix string) error {
	fmt.Fprintf(out, "process %d:", os.Getpid())
	for i := range buffers {
		b, err := atrium.Lookup[int32](c, fmt.Sprint(prefix, i))
		if err != nil {
			return err
		}
		fmt.Fprintf(out, " %p", b.Slice())
	}
	fmt.Fprintln(out)
	return nil
}
