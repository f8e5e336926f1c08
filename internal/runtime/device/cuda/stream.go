package cuda

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/runtime/device"
	"github.com/atrium-gpu/atrium/internal/runtime/device/ptx"
)

var errClosed = errors.New("the stream is closed")

// A stream keeps room for the arguments of its calls, so that none allocates.
// It lies on the heap, where the addresses of its fields do not change.
type stream struct {
	ctx         *context
	start, stop uintptr // events, made when first used

	args      [11]uintptr
	extra     [5]uintptr // cuLaunchKernel's last argument
	params    []byte
	paramSize uintptr
	counter   counter
	repeaters map[*function]*repeater
	allocated uint64
	host      []byte // keeps a transfer's memory alive, and off the stack, during the call

	// Err may run at the same time as the other methods. Only Close writes handle.
	mu     sync.Mutex
	handle uintptr // 0 once closed
	query  [1]uintptr
}

func (c *context) NewStream(highPriority bool) (device.Stream, error) {
	priority := c.low
	if highPriority {
		priority = c.high
	}
	s := &stream{ctx: c, params: make([]byte, 256), repeaters: map[*function]*repeater{}}
	if err := c.call(cuStreamCreateWithPriority, uintptr(unsafe.Pointer(&s.handle)), streamNonBlocking, uintptr(priority)); err != nil {
		return nil, err
	}
	return s, nil
}

// call calls the function. Any address among args must be one that s keeps alive.
func (s *stream) call(p *proc, args ...uintptr) error {
	if s.handle == 0 { // the driver would take it for the default stream
		return errClosed
	}
	return p.check(s.ctx.callAssumingCurrent(p, s.args[:copy(s.args[:], args)]))
}

func (s *stream) Launch(l *device.Launch) error { return s.launch(l, ptx.Signal{}) }

func (s *stream) launch(l *device.Launch, signal ptx.Signal) error {
	f, params, err := pack(l, signal, s.params)
	if err != nil {
		return err
	}
	var extra uintptr
	if s.params, s.paramSize = params, uintptr(len(params)); len(params) > 0 {
		s.extra = [...]uintptr{
			launchBuffer, uintptr(unsafe.Pointer(&s.params[0])),
			launchBufferSize, uintptr(unsafe.Pointer(&s.paramSize)),
			launchEnd,
		}
		extra = uintptr(unsafe.Pointer(&s.extra))
	}
	err = s.call(cuLaunchKernel, f.handle,
		uintptr(l.Grid[0]), uintptr(l.Grid[1]), uintptr(l.Grid[2]),
		uintptr(l.Block[0]), uintptr(l.Block[1]), uintptr(l.Block[2]),
		uintptr(l.SharedBytes), s.handle, 0, extra)
	if err != nil {
		return fmt.Errorf("launching %s: %w", f.name, err)
	}
	return nil
}

// pack checks a launch, and returns its kernel and the bytes of all its parameters, in room if they fit.
func pack(l *device.Launch, signal ptx.Signal, room []byte) (*function, []byte, error) {
	f, ok := l.Function.(*function)
	if !ok {
		return nil, nil, errors.New("the launch names no kernel of this device")
	}
	size, err := l.Check()
	if err == nil {
		err = f.checkLimits(l)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("launching %s: %w", f.name, err)
	}
	if f.signals {
		size = (size + 7) &^ 7
	}
	params := slices.Grow(room[:0], size)[:size]
	clear(params[copy(params, l.Params):])
	if f.signals {
		params = append(params, (*[signalSize]byte)(unsafe.Pointer(&signal))[:]...)
	}
	return f, params, nil
}

func (s *stream) Upload(dst uint64, src []byte) error {
	if len(src) == 0 {
		return nil
	}
	s.host = src
	err := s.call(cuMemcpyHtoDAsync, uintptr(dst), uintptr(unsafe.Pointer(&src[0])), uintptr(len(src)), s.handle)
	s.host = nil
	return err
}

func (s *stream) Download(dst []byte, src uint64) error {
	if len(dst) == 0 {
		return nil
	}
	s.host = dst
	err := s.call(cuMemcpyDtoHAsync, uintptr(unsafe.Pointer(&dst[0])), uintptr(src), uintptr(len(dst)), s.handle)
	s.host = nil
	return err
}

func (s *stream) Copy(dst, src, size uint64) error {
	if size == 0 {
		return nil
	}
	return s.call(cuMemcpyDtoDAsync, uintptr(dst), uintptr(src), uintptr(size), s.handle)
}

func (s *stream) Fill(dst, size uint64, pattern []byte) error {
	width := uint64(len(pattern))
	if err := device.CheckFill(dst, size, width); err != nil || size == 0 {
		return err
	}
	set := [...]*proc{1: cuMemsetD8Async, 2: cuMemsetD16Async, 4: cuMemsetD32Async}[width]
	var value [4]byte
	copy(value[:], pattern)
	return s.call(set, uintptr(dst), uintptr(binary.LittleEndian.Uint32(value[:])), uintptr(size/width), s.handle)
}

func (s *stream) Signal(_ unsafe.Pointer, at, value uint64) error {
	return s.call(cuStreamWriteValue64, s.handle, uintptr(at), uintptr(value), 0)
}

// Synchronize waits for all the stream's work.
func (s *stream) Synchronize() error { return s.call(cuStreamSynchronize, s.handle) }

func (s *stream) StartTimer() error { return s.record(&s.start) }

func (s *stream) StopTimer() error { return s.record(&s.stop) }

func (s *stream) record(event *uintptr) error {
	if *event == 0 && s.handle != 0 {
		// An event belongs to whichever context is current, so this call cannot assume that.
		if err := s.ctx.call(cuEventCreate, uintptr(unsafe.Pointer(event)), 0); err != nil {
			return err
		}
	}
	return s.call(cuEventRecord, *event, s.handle)
}

func (s *stream) Elapsed() (time.Duration, error) {
	if s.start == 0 || s.stop == 0 {
		return 0, errors.New("the timer was not started and stopped")
	}
	if err := s.call(cuEventSynchronize, s.stop); err != nil {
		return 0, err
	}
	var ms float32
	err := s.ctx.call(cuEventElapsedTime, uintptr(unsafe.Pointer(&ms)), s.start, s.stop)
	return time.Duration(float64(ms) * float64(time.Millisecond)), err
}

func (s *stream) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handle == 0 {
		return nil
	}
	s.query[0] = s.handle
	if r := s.ctx.callAssumingCurrent(cuStreamQuery, s.query[:]); r != notReady {
		return cuStreamQuery.check(r)
	}
	return nil
}

// Close lets the work that is queued run on.
func (s *stream) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handle == 0 {
		return nil
	}
	err := s.ctx.call(cuStreamDestroy, s.handle)
	for _, event := range []uintptr{s.start, s.stop} {
		if event != 0 {
			err = errors.Join(err, s.ctx.call(cuEventDestroy, event))
		}
	}
	for _, r := range s.repeaters {
		err = errors.Join(err, r.Close())
	}
	s.handle, s.start, s.stop = 0, 0, 0
	return err
}
