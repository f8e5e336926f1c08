package executor

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/runtime/device"
	"github.com/atrium-gpu/atrium/internal/runtime/link"
	"github.com/atrium-gpu/atrium/internal/runtime/ring"
	"github.com/atrium-gpu/atrium/internal/runtime/shm"
)

const (
	// A flow's turn is one batch, and it has only a few batches on the device.
	// So a flood delays others little, and work that is dropped stops soon.
	batchWeight  = 32
	launchWeight = 4
	maxBatches   = 4

	pollsPerYield = 64 // with many cores

	spinFor   = 3 * time.Millisecond   // how long a worker polls after a flow last moved
	lingerFor = 30 * time.Microsecond  // and how long it then reads that flow's ring, which is quicker than the bell
	slowYield = 200 * time.Microsecond // a yield this long ran another thread, so cores are scarce
	slowAfter = 2 * time.Millisecond   // work this old may be long, or may have faulted
)

// A worker is a thread that serves its share of the flows, in turn.
type worker struct {
	*executor
	context device.Context // its own branch of the executor's
	index   int
	bell    *ring.Bell

	flows      map[uint32]*flow // open, and seen by this executor
	active     []*flow
	streams    streams
	reader     ring.Reader
	launch     device.Launch
	ranges     [2]device.Range
	ahead      ring.Reader // for the launches of a graph
	gathered   []device.Launch
	countSlots []*countSlot // free ones

	began      time.Time
	now        time.Duration // since began, at the start of this round
	progressAt time.Duration // when a flow last moved
	queriedAt  time.Duration // when streams were last asked for errors
}

// A flow is a worker's view of one.
type flow struct {
	ring.Flow
	active bool

	started     uint64        // the next record
	seen        uint64        // Completed, when last read
	signals     []uint64      // positions that the stream has yet to store
	needsSignal bool          // the stream has work that no signal follows
	movedAt     time.Duration // when work last began or ended

	stream     *stream
	lastStream *stream
	timing     bool // a timer is running, so the stream must stay
	stopQueued bool // the timer's end is on the stream

	printing bool // it has the console, so the stream must stay
	count    count
	graphs   []graph // the one used last is last

	toGuard []device.Range // for the next launch
	guards  []guard        // of the last, until it is verified

	rejected      bool
	rejectedOwner uint32      // the row that owned it then; a flow that is sent on is tried again for its next owner
	grantsFresh   bool        // the owner's grants were fetched for the next record
	parked        atomic.Bool // a goroutine works for the flow, and rings when it is done
	ending        atomic.Bool // endAbandoned is running for it
	afterPark     func()      // what that goroutine leaves for the worker to do
}

func newWorker(e *executor, index int) *worker {
	return &worker{executor: e, index: index, bell: &e.board.Bells[e.Index][index], flows: map[uint32]*flow{}, began: time.Now()}
}

func (w *worker) run() {
	w.context = w.executor.context.Branch()
	w.must(w.context.Bind)
	shm.ReduceTimerSlack()
	w.streams.prepare(w.context)
	var rung []uint32
	for round, coresScarce := uint64(1), false; ; round++ {
		w.watches[w.index].round.Store(round)
		before := w.now
		w.now = time.Since(w.began)
		rung = w.bell.Take(rung[:0])
		for _, index := range rung {
			w.activate(index)
		}
		w.active = slices.DeleteFunc(w.active, func(f *flow) bool {
			f.active = w.serve(f)
			return !f.active
		})
		if w.now-w.queriedAt > slowAfter || len(w.active) == 0 {
			w.checkSlowWork()
		}
		w.watches[w.index].round.Store(0)

		switch idle := w.now - w.progressAt; {
		case idle == 0:
			coresScarce = false
		case idle < spinFor && !coresScarce:
			coresScarce = w.now-before > slowYield && before != w.progressAt
			if shm.ManyCores && round%pollsPerYield != 0 {
				shm.Pause()
			} else {
				shm.Yield()
			}
		case len(w.active) == 0:
			w.bell.Sleep(0)
		default:
			w.bell.Sleep(min(max(idle/32, 20*time.Microsecond), 500*time.Microsecond))
		}
	}
}

func (w *worker) activate(index uint32) {
	f := w.flows[index]
	if f == nil {
		view := w.board.Flow(index, w.Workers)
		mine := int(view.Device.Load()) == w.Index && int(index)%w.Workers == w.index
		if view.State.Load() == ring.Closed || !mine {
			return
		}
		at := view.Completed.Load()
		f = &flow{Flow: view, started: at, seen: at}
		w.flows[index] = f
	}
	if !f.active {
		f.active = true
		w.active = append(w.active, f)
	}
}

// serve gives a flow its turn, and reports whether it needs another even if
// its bell does not ring.
func (w *worker) serve(f *flow) bool {
	w.noteCompleted(f)
	if f.parked.Load() {
		return len(f.signals) > 0
	}
	if f.count.stillComing(w) {
		return true
	}
	if f.State.Load() == ring.Closing {
		return !w.close(f)
	}
	if f.afterPark != nil {
		f.afterPark()
		f.afterPark = nil
	}
	f.rejected = f.rejected && f.rejectedOwner == owner(&f.Flow)
	more := false
	if len(f.signals) < maxBatches && !f.rejected {
		more = w.issueBatch(f)
		w.signal(f)
	}
	if len(f.signals) > 0 || f.count.slot != nil {
		return true
	}
	w.streams.put(f)
	return more || shm.ManyCores && w.now-f.movedAt < lingerFor
}

// noteCompleted notices work that has ended.
func (w *worker) noteCompleted(f *flow) {
	if len(f.signals) == 0 {
		return
	}
	completed := f.Completed.Load()
	if completed == f.seen {
		return
	}
	f.signals = slices.DeleteFunc(f.signals, func(at uint64) bool { return at <= completed })
	f.Notify()
	w.board.Rows[owner(&f.Flow)].DeviceNanos.Add(uint64(w.now - f.movedAt))
	f.seen, f.movedAt, w.progressAt = completed, w.now, w.now
}

// signal makes Completed reach the records begun so far: at once if the stream
// has no work, or else by a store that the stream does after that work.
func (w *worker) signal(f *flow) {
	last := f.seen
	if len(f.signals) > 0 {
		last = f.signals[len(f.signals)-1]
	}
	switch {
	case f.started == last:
		return
	case len(f.signals) == 0 && !f.needsSignal:
		f.seen = f.started
		f.Completed.Store(f.started)
		f.Notify()
	default:
		word := unsafe.Pointer(&f.Completed)
		w.must(func() error { return f.stream.Signal(word, w.onDevice(word), f.started) })
		w.expectSignal(f, f.started)
	}
	w.progressAt = w.now
}

// expectSignal notes that the flow's stream will store a position, after all its work.
func (w *worker) expectSignal(f *flow, at uint64) {
	if len(f.signals) == 0 {
		f.movedAt = w.now
	}
	f.signals, f.needsSignal, w.progressAt = append(f.signals, at), false, w.now
}

// onDevice returns the device's address for a part of a flow's status.
func (w *worker) onDevice(p unsafe.Pointer) uint64 {
	return w.statusOnDevice + uint64(uintptr(p)-uintptr(unsafe.Pointer(w.board)))
}

// checkSlowWork asks the streams of slow work for faults and lost signals, and enforces the kernel timeout.
func (w *worker) checkSlowWork() {
	w.queriedAt = w.now
	long := false
	for _, f := range w.active {
		age := w.now - f.movedAt
		if len(f.signals) == 0 || age < slowAfter {
			continue
		}
		if err := f.stream.Err(); err != nil {
			w.die(err, nil)
		}
		if f.stream.Drained() { // a kernel that fails a check does not signal
			f.Completed.Store(f.signals[len(f.signals)-1])
			w.noteCompleted(f)
			continue
		}
		if f.LaunchedTo.Load() <= f.seen {
			continue
		}
		long = true
		if age > abandonedAfter && f.State.Load() == ring.Closing && !f.ending.Swap(true) {
			go w.endAbandoned(f, f.seen)
		}
		if w.KernelTimeout > 0 && age > w.KernelTimeout && f.Completed.Load() == f.seen {
			w.die(fmt.Errorf("a kernel ran for more than the server's limit of %v", w.KernelTimeout), f)
		}
	}
	if flag := &w.longRunning[w.index]; flag.Load() != long {
		flag.Store(long)
	}
}

// close ends a flow once what it began has ended, and reports whether it has.
func (w *worker) close(f *flow) bool {
	if len(f.signals) > 0 {
		return false
	}
	if w.verify(f) != begun {
		return false
	}
	w.leaveConsole(f)
	w.streams.setTiming(f, false)
	w.streams.put(f)
	if dropped := f.Head() - f.started; dropped > 0 {
		// Events in the dropped work count as reached, and as failed. Some may lie
		// in a backlog that the ring never saw; the keeper knows of those.
		f.Fail(ring.Failure{Kind: ring.Lost, At: f.started, Text: "the flow was closed, or its owner ended, before the work ran"})
		f.Completed.Store(f.started + min(dropped, ring.Capacity))
	}
	f.closeGraphs()
	delete(w.flows, f.Index)
	f.State.Store(ring.Closed)
	f.Notify()
	w.progressAt = w.now
	return true
}

// park runs slow work for a flow. What it returns, if not nil, runs in the worker afterwards.
func (w *worker) park(f *flow, slow func() func()) {
	f.parked.Store(true)
	go func() {
		w.slowCalls.Add(1)
		defer w.slowCalls.Add(-1)
		f.afterPark = slow()
		f.parked.Store(false)
		w.bell.Ring(f.Index)
	}()
}

// reject stops serving a flow that holds a bad record, and has the keeper disconnect its owner.
func (w *worker) reject(f *flow, cause error) {
	f.rejected, f.rejectedOwner = true, owner(&f.Flow)
	m := link.Message{Flow: f.Index, Text: fmt.Sprintf("flow %d: %v", f.Index, cause)}
	go w.keeper.Call(link.Reject, m) //nolint:errcheck // fails only if the keeper has gone
}
