package ring

import (
	"context"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/atrium-gpu/atrium/internal/runtime/shm"
)

// A Flow is a view of one flow on the board.
type Flow struct {
	*Status
	Index  uint32
	Polled bool // Await spins for pollFor

	slot   *slot
	past   *histories
	bells  *[MaxDevices][MaxWorkers]Bell
	worker uint32
}

// Flow returns the flow with an index below MaxFlows, on a server whose
// executors have so many workers.
func (b *Board) Flow(index uint32, workers int) Flow {
	return Flow{&b.Status[index], index, false, &b.slots[index], &b.past[index], &b.Bells, index % uint32(workers)}
}

// Head returns the position that the owner has written up to.
func (f *Flow) Head() uint64 { return f.slot.head.Load() }

// Ring tells the executor to look at the flow.
func (f *Flow) Ring() { f.bells[f.Device.Load()%MaxDevices][f.worker].Ring(f.Index) }

// Reset readies a closed flow for its next owner.
func (f *Flow) Reset() {
	at := f.Completed.Load()
	f.slot.head.Store(at)
	f.Started.Store(at)
	if f.Failed() {
		f.Acknowledge(at)
	}
	f.slot.resumeAt.Store(min(at, f.slot.resumeAt.Load()))
	f.sleepers.Store(0)
	f.TakeFault(at)
}

// SetElapsed stores the result of a StopTimer.
func (f *Flow) SetElapsed(d time.Duration) { f.slot.elapsed.Store(int64(d)) }

// Elapsed returns the result of the last StopTimer that is complete.
func (f *Flow) Elapsed() time.Duration { return time.Duration(f.slot.elapsed.Load()) }

// A Kind is a kind of failure.
type Kind uint32

// The kinds of failure.
const (
	Lost       Kind = iota + 1 // the work was sound as far as is known, and may be tried again
	Blamed                     // the work caused the failure
	Canceled                   // the owner dropped the work
	AfterFault                 // the work was ordered after a kernel that failed a check
)

// A Failure concerns the work after a position.
type Failure struct {
	Kind Kind
	At   uint64
	Text string
}

// Fail records a failure, unless an earlier one is not yet acknowledged.
func (f *Flow) Fail(failure Failure) {
	if f.Failed() {
		f.failedAt.Store(min(failure.At, f.failedAt.Load()))
		return
	}
	f.past.spoiled.add(f.failedAt.Load(), f.slot.resumeAt.Load(), Kind(f.failure.Load())) // first, so that Spoiled finds one or the other
	f.slot.textSize = uint32(copy(f.slot.text[:], failure.Text))
	f.failure.Store(uint32(failure.Kind))
	f.failedAt.Store(failure.At)
	f.failures.Store(f.slot.acked.Load() + 1) // last: whoever sees Failed sees all of the above
}

// Failed reports whether a failure is not yet acknowledged.
func (f *Flow) Failed() bool { return f.failures.Load() != f.slot.acked.Load() }

// Failure returns the last failure.
func (f *Flow) Failure() Failure {
	text := f.slot.text[:min(int(f.slot.textSize), len(f.slot.text))]
	return Failure{Kind(f.failure.Load()), f.failedAt.Load(), strings.ToValidUTF8(string(text), "")}
}

// Acknowledge lets launches run again from a position.
func (f *Flow) Acknowledge(resumeAt uint64) {
	f.slot.resumeAt.Store(resumeAt) // first, or Skips would let dropped launches run in between
	f.slot.acked.Store(f.failures.Load())
}

// Skips reports whether a launch at a position must not run.
func (f *Flow) Skips(at uint64) bool { return f.Failed() || at < f.slot.resumeAt.Load() }

// Spoiled reports whether the work that ends at a position failed, or was dropped.
func (f *Flow) Spoiled(at uint64) bool {
	return f.inLastFailure(at) || at <= f.failedAt.Load() && f.past.spoiled.find(at) != 0
}

func (f *Flow) inLastFailure(at uint64) bool {
	return (f.Failed() || at <= f.slot.resumeAt.Load()) && at > f.failedAt.Load()
}

// Notify wakes those who wait for the flow. A device cannot do that itself.
// Call it after the change. A sleeper counts itself before it looks, so either
// it sees the change, or Notify sees it.
func (f *Flow) Notify() {
	if f.sleepers.Load() != 0 {
		f.wake.Add(1)
		shm.Wake(&f.wake)
	}
}

// Waking a sleeper costs more than a short kernel, so waiters spin at first.
const (
	spinFor = 2 * time.Millisecond
	pollFor = 50 * time.Millisecond
	// A yield that takes this long has run another thread: cores are scarce.
	slowYield = 200 * time.Microsecond
	// Each sleeper costs a thread, and every Notify wakes them all. Waiters beyond this many poll instead.
	maxSleepers = 8
)

var (
	spinners    atomic.Int32
	maxSpinners = int32(max(1, runtime.GOMAXPROCS(0)*3/4))
)

// Await waits until the flow has completed a position. If ctx or lifetime ends
// first, it returns that context's cause.
func (f *Flow) Await(ctx, lifetime context.Context, at uint64) error {
	if f.Completed.Load() >= at || f.spin(at) {
		return nil
	}
	return f.sleep(ctx, lifetime, func() bool { return f.Completed.Load() >= at })
}

// AwaitClosed waits until the flow is Closed, or ctx ends.
func (f *Flow) AwaitClosed(ctx context.Context) error {
	return f.sleep(ctx, ctx, func() bool { return f.State.Load() == Closed })
}

func (f *Flow) spin(at uint64) bool {
	defer spinners.Add(-1)
	if spinners.Add(1) > maxSpinners {
		return false
	}
	start := time.Now()
	for before := time.Duration(0); before < spinFor || f.Polled && before < pollFor; {
		for range 128 {
			if f.Completed.Load() >= at {
				return true
			}
			if shm.ManyCores {
				shm.Pause()
			}
		}
		shm.Yield()
		now := time.Since(start)
		if now-before > slowYield {
			break
		}
		before = now
	}
	return f.Completed.Load() >= at
}

// sleep allocates nothing unless the wait is long.
func (f *Flow) sleep(ctx, lifetime context.Context, done func() bool) error {
	const firstTimeout = 10 * time.Millisecond
	mustPoll := f.sleepers.Add(1) > maxSleepers
	defer f.sleepers.Add(^uint32(0))
	for timeout := firstTimeout; ; timeout = min(2*timeout, 10*firstTimeout) {
		seen := f.wake.Load() // before done: a Notify in between changes it, and the futex will not sleep
		switch {
		case done():
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case lifetime.Err() != nil:
			return context.Cause(lifetime)
		}
		if mustPoll {
			time.Sleep(timeout / 10)
		} else {
			shm.Sleep(&f.wake, seen, timeout)
		}
	}
}
