package queue

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/runtime/ring"
	"github.com/atrium-gpu/atrium/internal/runtime/shm"
	"github.com/atrium-gpu/atrium/kernel/abi"
)

// cpuDepth is how many steps may wait in a cpuQueue.
const cpuDepth = 1024

// A cpuQueue runs work in this process. It has a goroutine while it has work.
type cpuQueue struct {
	life   context.Context
	busy   *atomic.Uint64 // nanoseconds spent on steps, by all of a client's queues
	done   atomic.Uint64
	worker sync.WaitGroup
	failed atomic.Bool // ever; until then, asking about a position takes no lock

	mu      sync.Mutex
	steps   []cpuStep
	end     uint64
	begun   uint64
	running bool
	waiters []cpuWaiter
	timedAt time.Time
	timed   time.Duration

	// The steps after failedAt are dropped: all while dropping is set, and then those up to resumeAt.
	dropping bool
	cause    error // ErrCanceled, a *DeviceFailure, or the *Panic of work that the queue was ordered after
	failedAt uint64
	resumeAt uint64

	fault suspicion // the first failed check since the last Acknowledge

	dropped, suspect history // what has been acknowledged
}

// A suspicion is a failed check, and the positions of the work that it leaves suspect.
type suspicion struct {
	cause    error
	from, to uint64
}

// A history is a queue's earlier failures in order, for events that outlive them.
type history []suspicion

// add joins the two oldest once there are many, which takes in the sound work between them.
func (h *history) add(s suspicion) {
	const maxHistory = 256
	if old := *h; len(old) == maxHistory {
		old[1].from, *h = old[0].from, old[1:]
	}
	*h = append(*h, s)
}

func (h history) find(at uint64) error {
	for i := len(h) - 1; i >= 0 && at <= h[i].to; i-- {
		if at >= h[i].from {
			return h[i].cause
		}
	}
	return nil
}

// NewCPU returns a queue that runs its steps in this process until life ends. It adds their nanoseconds to busy.
func NewCPU(life context.Context, busy *atomic.Uint64) Queue {
	return &cpuQueue{life: life, busy: busy}
}

type cpuStep struct {
	ring.Head
	kernel  *abi.Kernel
	threads int
	args    []uint64 // all its pointers lead into buffers, so the collector need not see them
	other   *cpuQueue
}

type cpuWaiter struct {
	at      uint64
	reached chan struct{}
}

func (q *cpuQueue) Put(w *Step) uint64 {
	step := cpuStep{Head: w.Head, kernel: w.Kernel, threads: w.Threads}
	switch w.Op {
	case ring.Launch:
		args := w.Params[unsafe.Sizeof(abi.Header{}):]
		step.args = make([]uint64, len(args)/8+1)
		copy(unsafe.Slice((*byte)(unsafe.Pointer(&step.args[0])), len(args)), args)
	case ring.After:
		step.other = w.Other.(*cpuQueue)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.steps = append(q.steps, step)
	q.end++
	return q.end
}

func (q *cpuQueue) Flush() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.running && len(q.steps) > 0 {
		q.running = true
		q.worker.Go(q.work)
	}
}

func (q *cpuQueue) work() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.steps) > 0 && q.life.Err() == nil {
		step := q.steps[0]
		q.steps[0], q.steps = cpuStep{}, q.steps[1:]
		skip := q.dropping || q.begun < q.resumeAt
		q.begun++
		q.mu.Unlock()
		began := time.Now()
		err := q.run(&step, skip)
		if step.Op != ring.After { // which only waits
			q.busy.Add(uint64(time.Since(began)))
		}
		q.mu.Lock()
		if _, refused := errors.AsType[*DeviceFailure](err); refused || err != nil && step.Op == ring.After {
			q.dropFrom(q.begun-1, err)
		} else if err != nil && q.fault.cause == nil {
			q.failed.Store(true)
			q.fault = suspicion{err, q.begun, math.MaxUint64}
		}
		q.done.Store(q.begun)
		waiting := q.waiters[:0]
		for _, w := range q.waiters {
			if w.at <= q.begun {
				close(w.reached)
			} else {
				waiting = append(waiting, w)
			}
		}
		q.waiters = waiting
	}
	q.running = false
}

func (q *cpuQueue) run(step *cpuStep, skip bool) error {
	switch {
	case step.Op == ring.After:
		at := step.After().Position
		if step.other.Await(q.life, at) == nil && step.Flags&ring.Strict != 0 {
			return step.other.outcome(at)
		}
	case step.Op == ring.StartTimer:
		q.timedAt = time.Now()
	case step.Op == ring.StopTimer:
		q.mu.Lock()
		defer q.mu.Unlock()
		q.timed = time.Since(q.timedAt)
	case skip:
	case step.Op == ring.Copy:
		args := step.Copy()
		copy(shm.Bytes(args.To, args.Size), shm.Bytes(args.From, args.Size))
	case step.Op == ring.Fill:
		args := step.Fill()
		to := shm.Bytes(args.To, args.Size)
		for n := copy(to, args.Bytes()); n < len(to); n *= 2 {
			copy(to[n:], to[:n])
		}
	case step.Op == ring.Launch:
		if count := step.Count(); step.Flags&ring.Counted != 0 {
			threads, err := count.Threads(shm.Bytes(count.Address, uint64(count.Width)), int64(step.threads), int64(step.kernel.Block))
			if err != nil {
				return &DeviceFailure{Cause: err.Error()}
			} else if step.threads = int(threads); threads == 0 {
				return nil
			}
		}
		if p := runThreads(q.life, step.kernel, unsafe.Pointer(&step.args[0]), step.threads); p != nil {
			p.Kernel = step.kernel.Name
			return p
		}
	}
	return nil
}

func (q *cpuQueue) Await(ctx context.Context, at uint64) error {
	q.mu.Lock()
	if q.done.Load() >= at {
		q.mu.Unlock()
		return nil
	}
	reached := make(chan struct{})
	q.waiters = append(q.waiters, cpuWaiter{at, reached})
	q.mu.Unlock()
	select {
	case <-reached:
		return nil
	case <-q.life.Done():
		return context.Cause(q.life)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *cpuQueue) Completed() uint64        { return q.done.Load() }
func (q *cpuQueue) Full(at uint64) bool      { return at > q.Completed()+cpuDepth }
func (q *cpuQueue) Throttle(at uint64) error { return q.Await(q.life, at-cpuDepth/2) }
func (q *cpuQueue) Poll()                    {}
func (q *cpuQueue) Drain()                   {}
func (q *cpuQueue) Stop()                    { q.worker.Wait() }

func (q *cpuQueue) Cancel() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.dropFrom(q.begun, ErrCanceled)
}

func (q *cpuQueue) dropFrom(at uint64, cause error) {
	if !q.dropping {
		q.failed.Store(true)
		q.dropping, q.cause, q.failedAt = true, cause, at
	}
}

func (q *cpuQueue) Failure() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.dropping {
		return q.cause
	}
	return q.fault.cause
}

func (q *cpuQueue) Acknowledge(resumeAt uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.dropping {
		q.dropping, q.resumeAt = false, resumeAt
		q.dropped.add(suspicion{q.cause, q.failedAt + 1, resumeAt})
	}
	if q.fault.cause != nil {
		q.suspect.add(suspicion{q.fault.cause, q.fault.from, resumeAt})
		q.fault = suspicion{}
	}
}

func (q *cpuQueue) Spoiled(at uint64) bool { return q.failed.Load() && q.droppedBy(at) != nil }
func (q *cpuQueue) Suspect(at uint64) bool { return q.failed.Load() && q.suspectedOf(at) != nil }

// outcome returns what went wrong with the work that ends at a position, or nil.
func (q *cpuQueue) outcome(at uint64) error { return cmp.Or(q.droppedBy(at), q.suspectedOf(at)) }

func (q *cpuQueue) droppedBy(at uint64) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.dropping && at > q.failedAt {
		return q.cause
	}
	return q.dropped.find(at)
}

func (q *cpuQueue) suspectedOf(at uint64) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if cause := q.suspect.find(at); cause != nil || at < q.fault.from {
		return cause
	}
	return q.fault.cause
}

func (q *cpuQueue) Elapsed() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.timed
}
