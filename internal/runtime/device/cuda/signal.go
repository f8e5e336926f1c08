package cuda

import (
	"sync"
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/runtime/device"
	"github.com/atrium-gpu/atrium/internal/runtime/device/ptx"
)

const (
	signalSize = int(unsafe.Sizeof(ptx.Signal{}))

	// maxSignaling is the most threads that count themselves. Beyond that
	// their atomic additions would take longer than the driver's own signal.
	maxSignaling = 32 << 10

	maxCounters = 4096
	counterSize = 32 // a sector of the GPU's cache
)

// counters is the device memory in which kernels count their threads. A stream that asks keeps its place for good.
type counters struct {
	mu    sync.Mutex
	base  uint64
	taken int
}

// A counter is a stream's. It only rises, so a launch that falls short can never make a later one signal early.
type counter struct {
	address uint64
	target  uint64 // what it holds once all the stream's kernels have ended, if no thread failed
	inStep  bool   // it has been set, and no signal is known to be lost since
}

// takeCounter returns the address of a counter, or 0 if there is none.
func (c *context) takeCounter() uint64 {
	t := &c.counters
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.base == 0 && c.call(cuMemAlloc, uintptr(unsafe.Pointer(&t.base)), maxCounters*counterSize) != nil || t.taken == maxCounters {
		return 0
	}
	t.taken++
	return t.base + uint64(t.taken-1)*counterSize
}

func (s *stream) LaunchAndSignal(l *device.Launch, _ unsafe.Pointer, at, value uint64) (bool, error) {
	f, _ := l.Function.(*function)
	threads := uint64(l.Grid[0]) * uint64(l.Block[0])
	linear := l.Grid[1]|l.Grid[2]|l.Block[1]|l.Block[2] == 1
	if f == nil || !f.signals || !linear || threads > maxSignaling || !s.readyCounter() {
		return false, s.Launch(l)
	}
	c := &s.counter
	signal := ptx.Signal{Word: at, Value: value, Counter: c.address, Target: c.target + threads}
	var err error
	if r := s.repeaterFor(l, signal); r != nil {
		err = r.launch(s)
	} else {
		err = s.launch(l, signal)
	}
	if err != nil {
		return false, err
	}
	c.target += threads
	return true, nil
}

func (s *stream) readyCounter() bool {
	c := &s.counter
	if c.address == 0 {
		c.address = s.ctx.takeCounter()
	}
	if !c.inStep && c.address != 0 {
		c.inStep = s.Signal(nil, c.address, c.target) == nil
	}
	return c.inStep
}

func (s *stream) Drained() bool {
	if s.call(cuStreamQuery, s.handle) != nil {
		return false
	}
	s.counter.inStep = false
	return true
}
