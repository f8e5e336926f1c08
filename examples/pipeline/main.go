// Pipeline passes flows from one process to another with their work in flight.
// The first process launches a kernel on each and sends it on without waiting;
// the second adds a kernel of its own, and only then waits.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"

	"github.com/atrium-gpu/atrium"
	_ "github.com/atrium-gpu/atrium/embedded" // a private server, if none is running
	"github.com/atrium-gpu/atrium/kernel"
)

//go:generate go run github.com/atrium-gpu/atrium/cmd/atrium-gen

//atrium:kernel
func count(t kernel.Thread, first int64, x []int64) {
	x[t.Index()] = first + int64(t.Index())
}

//atrium:kernel
func sumSquares(t kernel.Thread, x []int64, sum *int64) {
	kernel.AtomicAdd(sum, x[t.Index()]*x[t.Index()])
}

const batches, batchSize = 3, 1000

// mailboxVariable tells the second process which it is, and where flows arrive.
const mailboxVariable = "PIPELINE_MAILBOX"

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
	if mailbox := os.Getenv(mailboxVariable); mailbox != "" {
		return consume(ctx, out, c, mailbox)
	}

	self, err := os.Executable()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	mailbox := fmt.Sprint("pipeline-", os.Getpid())
	consumer := exec.CommandContext(ctx, self)
	consumer.Env = append(os.Environ(), "ATRIUM_SOCKET="+c.Socket(), mailboxVariable+"="+mailbox)
	consumer.Stdout, consumer.Stderr = out, os.Stderr
	if err := consumer.Start(); err != nil {
		return err
	}
	if err = produce(ctx, c, mailbox); err != nil {
		stop()
	}
	return errors.Join(err, consumer.Wait())
}

func produce(ctx context.Context, c *atrium.Client, mailbox string) error {
	for batch := range int64(batches) {
		x, errX := atrium.Make[int64](c, batchSize)
		f, errFlow := c.NewFlow()
		if err := errors.Join(errX, errFlow); err != nil {
			return err
		}
		if err := launchCount(f, batchSize, 1+batch*batchSize, x.Slice()); err != nil {
			return err
		}
		if err := f.Send(ctx, mailbox, x); err != nil { // f is the receiver's from here on
			return err
		}
		x.Release()
	}
	return nil
}

func consume(ctx context.Context, out io.Writer, c *atrium.Client, mailbox string) error {
	for batch := 1; batch <= batches; batch++ {
		f, err := c.Receive(ctx, mailbox)
		if err != nil {
			return err
		}
		x, errX := atrium.Attached[int64](f, 0)
		sum, errSum := atrium.Make[int64](c, 1, atrium.OnDevice(f.Device().Index))
		if err := errors.Join(errX, errSum); err != nil {
			return err
		}
		if err := launchSumSquares(f, x.Len(), x.Slice(), &sum.Slice()[0]); err != nil {
			return err
		}
		if err := f.Wait(ctx); err != nil {
			return err
		}
		fmt.Fprintf(out, "batch %d: the squares sum to %d\n", batch, sum.Slice()[0])
		x.Release()
		sum.Release()
		f.Close()
	}
	return nil
}
