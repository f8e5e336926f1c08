package executor

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/runtime/device"
	"github.com/atrium-gpu/atrium/internal/runtime/ring"
	"github.com/atrium-gpu/atrium/internal/runtime/shm"
	"github.com/atrium-gpu/atrium/kernel/abi"
)

// An outcome is what became of a record.
type outcome uint8

const (
	begun      outcome = iota
	retryLater         // look again in the next round
	blocked            // the flow is parked or rejected
)

// issueBatch begins a flow's next records, and reports whether to look again.
func (w *worker) issueBatch(f *flow) (more bool) {
	for weight := 0; weight < batchWeight; weight++ {
		size, err := w.reader.Read(&f.Flow, f.started)
		if err != nil {
			w.reject(f, err)
		}
		if size == 0 {
			return false
		}
		if result := w.issue(f, f.started+size); result != begun {
			return result == retryLater
		}
		f.started, f.grantsFresh, f.count.arrived = f.started+size, false, false
		f.Started.Store(f.started)
		switch op := w.reader.Op; {
		case op == ring.Signal, op == ring.Graph, op == ring.Launch && w.KernelTimeout > 0:
			return true
		case op == ring.Launch:
			weight += launchWeight - 1
		}
	}
	return true
}

// issue begins the record in the reader, which ends at a position.
func (w *worker) issue(f *flow, end uint64) outcome {
	r := &w.reader.Record
	switch r.Op {
	case ring.After:
		return w.after(f)
	case ring.StartTimer, ring.StopTimer:
		return w.timer(f)
	case ring.Upload, ring.Download:
		return w.transfer(f)
	case ring.Guard:
		return w.addGuard(f)
	case ring.Verify:
		return w.verify(f)
	case ring.Print:
		return w.print(f)
	case ring.Graph:
		return w.replay(f, end)
	case ring.Signal:
		return begun
	}

	repeatable := r.Op == ring.Fill && r.Flags&ring.Always != 0
	if !repeatable && f.Skips(f.started) {
		return begun
	}
	if !repeatable && w.draining.Load() != 0 {
		return retryLater
	}
	ranges := r.Checked
	switch r.Op {
	case ring.Copy:
		args := r.Copy()
		ranges = w.twoRanges(args.To, args.From, args.Size)
	case ring.Fill:
		args := r.Fill()
		ranges = w.twoRanges(args.To, args.To, args.Size)
	}
	if result := w.checkAccess(f, ranges); result != begun {
		return result
	}
	if r.Op == ring.Launch && !w.prepareLaunch(f, end) {
		return blocked
	}
	if r.Op == ring.Launch && len(f.toGuard) > 0 {
		return w.saveGuarded(f)
	}
	if !w.streams.get(w.executor, f) {
		return retryLater
	}
	if r.Op == ring.Launch && r.Flags&ring.Prints != 0 && !w.takeConsole(f) {
		return retryLater
	}
	if r.Op == ring.Launch && r.Flags&ring.Counted != 0 {
		if runs, result := w.applyCount(f); !runs {
			return result
		}
	}
	f.needsSignal = true
	if !repeatable {
		f.LaunchedTo.Store(end) // first: the call itself may end the process
	}
	var err error
	switch r.Op {
	case ring.Fill:
		return w.fill(f)
	case ring.Copy:
		args := r.Copy()
		err = w.retry(func() error { return f.stream.Copy(args.To, args.From, args.Size) })
	default:
		err = w.launchKernel(f, end)
	}
	if err != nil {
		w.failFlow(f, err)
	}
	return begun
}

// launchKernel hands w.launch to the stream. A generated kernel that nothing follows is asked to signal its own end.
func (w *worker) launchKernel(f *flow, end uint64) error {
	defer w.takenTo[f.Index].Store(end)
	generated := w.reader.Flags&ring.Generated != 0
	if !generated {
		f.ForeignTo.Store(end)
	}
	if !generated || f.Head() != end {
		return f.stream.Launch(&w.launch)
	}
	word := unsafe.Pointer(&f.Completed)
	w.launch.Alone = f.seen == f.started
	signals, err := f.stream.LaunchAndSignal(&w.launch, word, w.onDevice(word), end)
	if signals && err == nil {
		w.expectSignal(f, end)
	}
	return err
}

// twoRanges returns two ranges of one size, without allocating.
func (w *worker) twoRanges(a, b, size uint64) []device.Range {
	w.ranges = [2]device.Range{device.RangeAt(a, size), device.RangeAt(b, size)}
	return w.ranges[:]
}

// failFlow fails a flow from its next record on.
func (w *worker) failFlow(f *flow, err error) {
	if errors.Is(err, device.ErrLost) {
		w.die(err, nil)
	}
	f.Fail(ring.Failure{Kind: ring.Blamed, At: f.started, Text: err.Error()})
}

// checkAccess checks that a flow's owner holds the ranges, on this device.
func (w *worker) checkAccess(f *flow, ranges []device.Range) outcome {
	variables := false
	for _, r := range ranges {
		if w.chunks.holding(r) != nil {
			continue
		}
		if variables = w.modules.isVariable(r); !variables {
			w.reject(f, fmt.Errorf("its work names %#x to %#x, which is not memory of this device", r.Lo, r.Hi))
			return blocked
		}
	}
	if variables {
		ranges = slices.DeleteFunc(slices.Clone(ranges), w.modules.isVariable)
	}
	if w.granted(owner(&f.Flow), ranges, f.grantsFresh) {
		return begun
	}
	wanted := slices.Clone(ranges)
	w.park(f, func() func() {
		if err := w.fetchGrants(&f.Flow, wanted); err != nil {
			return func() { w.reject(f, err) }
		}
		return func() { f.grantsFresh = true }
	})
	return blocked
}

// prepareLaunch fills in w.launch, unless the flow must first wait for its kernel.
func (w *worker) prepareLaunch(f *flow, end uint64) bool {
	r := &w.reader.Record
	id := r.Function()
	function := w.modules.function(id)
	if function == nil {
		w.park(f, func() func() {
			if _, err := w.resolve(id); err != nil {
				return func() { w.failFlow(f, err) }
			}
			return nil
		})
		return false
	}
	w.launch = w.launchOf(f, &w.reader, function, ring.Tag(id, end))
	return true
}

// launchOf returns the launch in a reader, whose memory it shares.
func (w *worker) launchOf(f *flow, r *ring.Reader, function device.Function, tag uint64) device.Launch {
	if header := headerOf(&r.Record); header != nil {
		header.Fault, header.Tag = w.onDevice(unsafe.Pointer(&f.Fault)), tag
	}
	return device.Launch{Function: function, Grid: r.Grid, Block: r.Block, SharedBytes: r.SharedBytes, Params: r.Params, Reach: r.Ranges()}
}

// headerOf returns the header of a generated kernel's launch, or nil.
func headerOf(r *ring.Record) *abi.Header {
	if r.Flags&ring.Generated == 0 || len(r.Params) < int(unsafe.Sizeof(abi.Header{})) {
		return nil
	}
	return (*abi.Header)(unsafe.Pointer(&r.Params[0]))
}

func (w *worker) fill(f *flow) outcome {
	args := w.reader.Fill()
	if device.CheckFill(args.To, args.Size, uint64(args.Width)) != nil {
		w.reject(f, errors.New("a fill is not aligned to its pattern"))
		return blocked
	}
	pattern := args.Bytes()
	w.must(func() error { return f.stream.Fill(args.To, args.Size, pattern) })
	return begun
}

func (w *worker) transfer(f *flow) outcome {
	args := w.reader.Transfer()
	ranges := w.twoRanges(args.Device, args.Host, args.Size)
	if result := w.checkAccess(f, ranges); result != begun {
		return result
	}
	c := w.chunks.holding(ranges[1])
	if c == nil || args.Host-w.Space.Base >= shm.HostSize {
		w.reject(f, fmt.Errorf("it transfers at %#x, which has no host copy", args.Host))
		return blocked
	}
	if !c.pinTried.Load() {
		w.park(f, func() func() {
			w.pin(c)
			return nil
		})
		return blocked
	}
	if !w.streams.get(w.executor, f) {
		return retryLater
	}
	f.needsSignal = true
	if !c.pinned { // the call then waits for the copy
		w.slowCalls.Add(1)
		defer w.slowCalls.Add(-1)
	}
	host := w.hostBytes(ranges[1])
	w.must(func() error {
		if w.reader.Op == ring.Upload {
			return f.stream.Upload(args.Device, host)
		}
		return f.stream.Download(host, args.Device)
	})
	return begun
}

// after holds a flow back until another has reached a position. It does so on the
// host: a GPU's scheduler cannot see a wait on a memory word, and can deadlock on it.
func (w *worker) after(f *flow) outcome {
	args := w.reader.After()
	if args.Flow >= ring.MaxFlows {
		w.reject(f, fmt.Errorf("it waits for flow %d, which cannot exist", args.Flow))
		return blocked
	}
	other := w.board.Flow(uint32(args.Flow), w.Workers)
	if other.Completed.Load() < args.Position {
		return retryLater
	}
	var failure ring.Failure
	switch flags := w.reader.Flags; {
	case flags&ring.Strict != 0 && other.Spoiled(args.Position):
		failure = other.FailureAt(args.Position)
	case flags&ring.Checked != 0 && other.Suspect(args.Position):
		failure = other.FaultAt(args.Position)
	default:
		return begun
	}
	failure.At = f.started
	f.Fail(failure)
	return begun
}

func (w *worker) timer(f *flow) outcome {
	switch {
	case w.reader.Op == ring.StartTimer && w.streams.timers >= maxTimers: // its StopTimer will report it as lost
	case w.reader.Op == ring.StartTimer:
		if !w.streams.get(w.executor, f) {
			return retryLater
		}
		w.must(f.stream.StartTimer)
		w.streams.setTiming(f, true)
	case !f.timing: // an earlier executor had the timer, or there were too many
		f.SetElapsed(-1)
	case !f.stopQueued:
		w.must(f.stream.StopTimer)
		f.stopQueued = true
		return retryLater
	case len(f.signals) > 0 || f.needsSignal:
		return retryLater
	default:
		w.must(func() error {
			elapsed, err := f.stream.Elapsed()
			f.SetElapsed(elapsed)
			return err
		})
		w.streams.setTiming(f, false)
	}
	return begun
}
