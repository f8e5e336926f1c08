package atrium

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/atrium-gpu/atrium/internal/runtime/client/queue"
	pb "github.com/atrium-gpu/atrium/internal/runtime/control/controlpb"
	"github.com/atrium-gpu/atrium/internal/runtime/ring"
)

// A Flow is an ordered queue of work on one device. Flows overlap with each
// other, unless an [Event] orders them. A flow is tied to no thread or
// goroutine, and [Flow.Send] hands it to another process.
type Flow struct {
	c        *Client
	device   int
	index    uint32 // on the board
	urgent   bool
	spare    bool // the client's own: whoever puts work on it waits for that
	detached bool // another client's, or closed or sent away: it can only be waited for
	queue    queue.Queue
	ctx      context.Context // of CancelOn, or nil
	unwatch  func() bool
	proxy    *proxy // set if it only stands for another flow; it has then always ended

	// Guarded by c.mu.
	ended         error     // why it takes no more work
	end           uint64    // the position after its last step
	used          []*object // each has a use by this flow
	links         []link
	pruneAt       int        // twice the length of links after it was last pruned
	prerequisites []position // transfers on the client's other flows that its work waits for
	attached      []*object
	timing        bool
	captures      int // calls of Capture and Update that are recording for it
	logs          []launchLog

	failures     int // reported so far; the last is lastErr
	lastErr      error
	race         error // that this flow's next Wait reports
	givenUp      bool  // it was canceled, or its last Wait ended with its context
	errorPending bool  // lastErr also concerns work that no Wait has covered

	stamp uint64 // if it is the flowTable's, bound is this flow's place in the current frontier
	bound uint64
}

// NewFlow makes a flow. It takes the options [HighPriority], [Polled],
// [OnDevice] and [CancelOn]. The caller closes the flow.
func (c *Client) NewFlow(options ...Option) (*Flow, error) {
	s, err := c.resolveOptions("NewFlow", HighPriority|Polled|onDevice|cancelOn, options)
	if err != nil {
		return nil, err
	}
	if err := c.lock(); err != nil {
		return nil, err
	}
	defer c.unlock()
	f, err := c.openFlow(s.device, s.flags&HighPriority != 0)
	if err != nil {
		return nil, err
	}
	if s.flags&Polled != 0 {
		f.queue.Poll()
	}
	if c.conn.Counters().Flows++; s.ctx != nil {
		f.ctx, f.unwatch = s.ctx, context.AfterFunc(s.ctx, f.Cancel)
	}
	return f, nil
}

// openFlow adds a flow to the client. It may drop the lock.
func (c *Client) openFlow(device int, urgent bool) (*Flow, error) {
	var reply *pb.Reply
	if !c.conn.OnCPU() {
		var err error
		request := &pb.OpenFlow{Device: uint32(device), HighPriority: urgent}
		if reply, err = c.ask(context.Background(), &pb.Request{Op: &pb.Request_OpenFlow{OpenFlow: request}}); err != nil {
			return nil, err
		}
	}
	return c.flows.add(c.newFlow(reply.GetFlow(), device, urgent)), nil
}

// newFlow returns a flow on the cpu device, or on the ring with an index.
func (c *Client) newFlow(index uint32, device int, urgent bool) *Flow {
	f := &Flow{c: c, device: device, index: index, urgent: urgent}
	if c.conn.OnCPU() {
		f.queue = queue.NewCPU(c.conn.Life(), &c.conn.Counters().DeviceNanos)
	} else {
		f.queue, f.end = queue.NewRing(c.conn.Life(), c.conn.Ring(index))
	}
	return f
}

// flowAt returns the client's flow on a ring, or else a stand-in that is only waited for.
func (c *Client) flowAt(index uint32) *Flow {
	if f := c.flows.onRing(index); f != nil {
		return f
	}
	f := c.newFlow(index, c.device, false)
	f.detached = true
	return f
}

// Client returns the client that the flow belongs to.
func (f *Flow) Client() *Client { return f.c }

// Device returns the device that runs the flow's work.
func (f *Flow) Device() Device { return f.c.devices[f.device] }

// lock takes the client's lock, unless the flow takes no more work.
func (f *Flow) lock() error {
	if f == nil || f.c == nil {
		return errorf(ErrArgument, "the flow is nil")
	}
	if err := f.c.lock(); err != nil {
		return err
	}
	if err := f.ended; err != nil {
		f.c.unlock()
		return err
	}
	return nil
}

// submit takes the lock, calls fill to put work on the flow, starts that work,
// and waits if the flow now has too much.
func (f *Flow) submit(fill func() error) error {
	if err := f.lock(); err != nil {
		return err
	}
	defer f.c.unlock()
	if f.ctx != nil && f.ctx.Err() != nil {
		return f.ctx.Err()
	}
	err := fill()
	if ended := f.c.conn.Err(); ended != nil {
		return ended
	}
	f.queue.Flush()
	if end := f.end; err == nil && f.queue.Full(end) {
		return f.c.unlocked(func() error { return f.queue.Throttle(end) })
	}
	return err
}

// put queues a step that is only a head.
func (f *Flow) put(head ring.Head) {
	f.c.plan.step.Head = head
	f.putStep(&f.c.plan.step)
}

func (f *Flow) putStep(w *queue.Step) {
	f.end = f.queue.Put(w)
	f.c.conn.Counters().Count(&w.Head)
}

// Wait waits for the work queued so far, and for what this client ordered that after.
// The CPU then sees what the work wrote, and may write what it used.
//
// It returns the first [*KernelError] or [*DeviceError] since the last Wait,
// and the flow goes on; what the failed work and the work after it may have written
// is then [Buffer.Damaged]. If ctx ends first the work is still in flight; Wait
// again, or Cancel. It returns [ErrReadOnly] if it finds that the CPU wrote a
// read-only buffer which this client holds.
func (f *Flow) Wait(ctx context.Context) error {
	if err := f.lock(); err != nil {
		return err
	}
	defer f.c.unlock()
	changed := f.checkReadOnly() // first, while the device works
	return cmp.Or(f.wait(ctx), changed)
}

// wait is Wait, and drops the lock.
func (f *Flow) wait(ctx context.Context) error {
	c := f.c
	failures := f.failures
	var store [4]position
	frontier := c.flows.frontier(f, store[:0])
	until := f.end
	covered := until
	for {
		if f.beginAcquire(frontier) {
			until = f.end
			f.queue.Flush()
		}
		var err error
		if f.queue.Completed() < until {
			err = c.unlocked(func() error { return f.queue.Await(ctx, until) })
		} else if c.conn.Mapping() && c.flows.mayDropPages(frontier) {
			err = c.unlocked(func() error { return c.conn.AwaitMapping(ctx) })
		} else {
			break
		}
		if err != nil {
			f.givenUp = true
			return err
		}
		if f.ended != nil {
			return f.ended
		}
	}
	if err := f.finishAcquire(frontier); err != nil {
		return err
	}

	err := f.queue.Failure()
	switch {
	case err != nil:
		f.queue.Acknowledge(f.end)
		f.failures++
		f.lastErr, f.errorPending = err, f.end > until && f.damageAt(f.end) != intact
	case f.failures != failures: // another goroutine's Wait took it
		err = f.lastErr
	case f.errorPending:
		err, f.errorPending = f.lastErr, false
	}
	if f.givenUp = false; err == nil {
		err, f.race = f.race, nil
	}
	err = c.explain(err)
	f.printLogs(covered)
	return err
}

// Cancel drops the launches, copies and fills that the device has not begun,
// and those queued from now until the next Wait. That Wait returns an error
// that matches [context.Canceled], and the buffers that dropped work would have
// written report Damaged. A kernel that is running is not stopped.
func (f *Flow) Cancel() {
	if f.lock() == nil {
		f.queue.Cancel()
		f.givenUp = true
		f.c.unlock()
	}
}

// Time calls launch, which queues work on f, waits, and returns how long the
// device took over that work, uploads included.
func (f *Flow) Time(ctx context.Context, launch func() error) (time.Duration, error) {
	err := f.submit(func() error {
		if f.timing {
			return errorf(ErrArgument, "the flow is already being timed")
		}
		f.timing = true
		f.put(ring.Head{Op: ring.StartTimer})
		return nil
	})
	if err != nil {
		return 0, err
	}
	launched := launch()
	if err := f.lock(); err != nil {
		return 0, errors.Join(launched, err)
	}
	defer f.c.unlock()
	f.put(ring.Head{Op: ring.StopTimer})
	f.queue.Flush()
	err = f.wait(ctx)
	if f.timing = false; launched != nil || err != nil {
		return 0, errors.Join(launched, err)
	}
	if elapsed := f.queue.Elapsed(); elapsed >= 0 {
		return elapsed, nil
	}
	return 0, &DeviceError{Device: f.Device().Name, Cause: "the timer was lost: the executor was replaced, or too many ran at once", Retry: true}
}

// Close waits for the flow's work as Wait does, returns its error, and frees
// the flow. Closing a flow that is closed, or was sent away, does nothing.
//
// After a Cancel, or a Wait whose context ended, Close gives up on work that makes
// no progress for 10 s. It returns a [*DeviceError], and the flow ends with its client.
func (f *Flow) Close() error {
	if err := f.lock(); err != nil {
		if errors.Is(err, ErrServerLost) {
			return err
		}
		return nil
	}
	c := f.c
	defer c.unlock()
	var first error
	for settled := false; !settled; settled = len(f.used) == 0 && f.queue.Completed() >= f.end {
		var err error
		if f.givenUp {
			err = f.waitWhileMoving()
		} else {
			err = f.wait(context.Background())
		}
		if f.ended != nil {
			return first
		} else if c.conn.Err() != nil || err != nil && f.givenUp {
			return err
		} else if first == nil && err != queue.ErrCanceled {
			first = err
		}
	}
	c.conn.Counters().Flows--
	return errors.Join(first, f.close())
}

// close frees a flow that has no work. It may drop the lock.
func (f *Flow) close() error {
	f.retire(errorf(ErrClosed, "the flow is closed"))
	if f.c.conn.OnCPU() {
		return nil
	}
	_, err := f.c.ask(context.Background(), &pb.Request{Op: &pb.Request_CloseFlow{CloseFlow: &pb.CloseFlow{Flow: f.index}}})
	return err
}

// retire lets go of all that the flow holds in this client.
func (f *Flow) retire(why error) {
	c := f.c
	for _, o := range slices.Clone(f.used) {
		c.objects.endUse(o, o.useBy(f))
		if len(o.uses) == 0 {
			o.memory.Return()
		}
	}
	for _, o := range f.attached {
		c.objects.drop(o)
	}
	f.ended, f.attached, f.links, f.prerequisites, f.detached = why, nil, nil, nil, true
	f.stopWatching()
	c.flows.remove(f)
}

func (f *Flow) stopWatching() {
	if f.unwatch != nil {
		f.unwatch()
	}
}
