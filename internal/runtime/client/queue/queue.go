// Package queue runs the steps of a flow in order: on an executor, through a
// ring, or on this process's cores. It knows no buffer and no client.
package queue

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/atrium-gpu/atrium/internal/runtime/control"
	pb "github.com/atrium-gpu/atrium/internal/runtime/control/controlpb"
	"github.com/atrium-gpu/atrium/internal/runtime/ring"
	"github.com/atrium-gpu/atrium/kernel/abi"
)

// A Queue is the steps of one flow. A position counts what was ever put in it.
// Only Await, Throttle, Drain and Stop wait. Those and the methods that only
// read may be called at any time, and the others by one goroutine at a time.
type Queue interface {
	Put(*Step) (end uint64) // keeps nothing of the step
	Flush()                 // starts what was put
	Completed() uint64
	Await(ctx context.Context, at uint64) error
	// Poll makes Await spin for long before it sleeps, where work is not done by the same cores.
	Poll()
	Full(at uint64) bool      // so much is pending that the caller should Throttle
	Throttle(at uint64) error // waits until the queue is no longer full
	Drain()                   // waits until all that was put has left this process
	Stop()                    // once life has ended, waits until the queue no longer touches shared memory

	Cancel()
	Failure() error              // ErrCanceled, a *DeviceFailure, a Fault, a *Panic or nil
	Acknowledge(resumeAt uint64) // clears the failure; work that was being dropped resumes there
	Spoiled(at uint64) bool      // the work that ends there failed, or was dropped
	Suspect(at uint64) bool      // it failed a check, or ran after work that did before that was acknowledged
	Elapsed() time.Duration      // of the last timer; negative if it was lost
}

// A Step is one piece of a flow's work.
type Step struct {
	ring.Record
	Kernel  *abi.Kernel // of a Launch on the cpu device
	Threads int
	Other   Queue // of an After
}

// ErrCanceled is the failure of a queue that was canceled. It matches [context.Canceled].
var ErrCanceled error = control.Errorf(pb.Code_CODE_CANCELED, "the flow was canceled before its work had all begun")

// A DeviceFailure is work that an executor did not finish.
type DeviceFailure struct {
	Device int // as the board has it, unchecked
	Cause  string
	Retry  bool
}

func (f *DeviceFailure) Error() string { return f.Cause }

// A Fault is a check that failed in a kernel on an executor. Only the keeper knows its place in the source.
type Fault abi.Fault

func (f Fault) Error() string { return fmt.Sprintf("check %d of a kernel failed", f.Site) }

// Cause fills the values that the check saw into the text of its site.
func (f Fault) Cause(text string) string {
	return strings.NewReplacer("{a}", strconv.FormatInt(f.A, 10), "{b}", strconv.FormatInt(f.B, 10), "{ua}", fmt.Sprintf("%#x", uint64(f.A))).Replace(text)
}

// A ringQueue hands steps to an executor.
type ringQueue struct {
	w    *ring.Writer
	life context.Context
}

// NewRing returns the queue of an open ring, and the position that it has come to. It stops when life ends.
func NewRing(life context.Context, f ring.Flow) (q Queue, end uint64) {
	return &ringQueue{ring.NewWriter(life, f), life}, f.Head()
}

func (q *ringQueue) Put(s *Step) uint64       { return q.w.Put(&s.Record) }
func (q *ringQueue) Flush()                   { q.w.Flush() }
func (q *ringQueue) Completed() uint64        { return q.w.Completed.Load() }
func (q *ringQueue) Full(at uint64) bool      { return at > q.Completed()+ring.Capacity }
func (q *ringQueue) Throttle(at uint64) error { return q.w.Throttle(q.life, at) }
func (q *ringQueue) Poll()                    { q.w.Polled = true }
func (q *ringQueue) Drain()                   { q.w.Settle() }
func (q *ringQueue) Stop()                    { q.w.Settle() }
func (q *ringQueue) Spoiled(at uint64) bool   { return q.w.Spoiled(at) }
func (q *ringQueue) Suspect(at uint64) bool   { return q.w.Suspect(at) }
func (q *ringQueue) Elapsed() time.Duration   { return q.w.Elapsed() }

func (q *ringQueue) Await(ctx context.Context, at uint64) error { return q.w.Await(ctx, q.life, at) }

func (q *ringQueue) Cancel() {
	q.w.Fail(ring.Failure{Kind: ring.Canceled, At: q.w.Started.Load()})
	q.w.Ring()
}

func (q *ringQueue) Failure() error {
	if q.w.Failed() {
		failure := q.w.Failure()
		if failure.Kind == ring.Canceled {
			return ErrCanceled
		}
		if fault, ok := failure.Fault(); ok {
			return Fault(fault)
		}
		return &DeviceFailure{Device: int(q.w.Device.Load()), Cause: failure.Text, Retry: failure.Kind == ring.Lost}
	}
	if q.w.Faulted() {
		return Fault(q.w.Fault)
	}
	return nil
}

func (q *ringQueue) Acknowledge(resumeAt uint64) {
	if q.w.Failed() {
		q.w.Acknowledge(resumeAt)
	}
	if q.w.Faulted() {
		q.w.TakeFault(resumeAt)
	}
}
