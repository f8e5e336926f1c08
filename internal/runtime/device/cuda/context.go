package cuda

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/runtime/device"
)

// A context is a GPU's primary context, of which a process has only one, or a branch of that.
type context struct {
	gpu    GPU
	handle uintptr
	low    int32 // priorities of streams
	high   int32

	counters counters
}

// contextGPU is one more than the index of the GPU that has this process's context.
var contextGPU atomic.Int64

// OpenContext makes this process's context on a GPU and reserves the space in
// it, unless that is empty. Both last as long as the process.
func OpenContext(index int, space device.Space) (device.Context, error) {
	gpu, err := usable(index)
	if err != nil {
		return nil, err
	}
	if mine := int64(index) + 1; !contextGPU.CompareAndSwap(0, mine) && contextGPU.Load() != mine {
		return nil, fmt.Errorf("this process already has a context on cuda:%d", contextGPU.Load()-1)
	}
	c := &context{gpu: gpu}
	if err := cuDevicePrimaryCtxRetain.call(uintptr(unsafe.Pointer(&c.handle)), gpu.handle); err != nil {
		return nil, err
	}
	if err := c.call(cuCtxGetStreamPriorityRange, uintptr(unsafe.Pointer(&c.low)), uintptr(unsafe.Pointer(&c.high))); err != nil {
		return nil, err
	}
	if space.Size == 0 {
		return c, nil
	}
	var at uint64
	err = c.call(cuMemAddressReserve, uintptr(unsafe.Pointer(&at)), uintptr(space.Size), 0, uintptr(space.Base), 0)
	if err == nil && at != space.Base { // the driver takes the address as a hint
		err = errors.Join(fmt.Errorf("the driver offers %#x", at), c.call(cuMemAddressFree, uintptr(at), uintptr(space.Size)))
	}
	if err != nil {
		return nil, fmt.Errorf("the addresses %#x to %#x are not free in this process: %w", space.Base, space.Base+space.Size, err)
	}
	return c, nil
}

// call makes the context current and calls the function.
//
//go:uintptrescapes
func (c *context) call(p *proc, args ...uintptr) error { return p.check(c.callAsCurrent(p, args)) }

func (c *context) callAsCurrent(p *proc, args []uintptr) result {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if r := cuCtxSetCurrent.raw(c.handle); r != success {
		return r
	}
	return p.raw(args...)
}

// callAssumingCurrent calls the function in the hope that the thread has the context. On a
// thread that has none the call fails with no effect, and is made again. The thread may also have
// another branch, so the call must be one that takes its context from a stream or a graph.
func (c *context) callAssumingCurrent(p *proc, args []uintptr) result {
	r := p.raw(args...)
	if r != success && r != notReady {
		return c.callAsCurrent(p, args)
	}
	return r
}

func (c *context) Bind() error {
	runtime.LockOSThread()
	return cuCtxSetCurrent.call(c.handle)
}

// Branch makes what CUDA calls a green context, with all of the GPU's multiprocessors, since
// each has its own lock for graphs. If the driver cannot, as before CUDA 12.4, it returns c.
func (c *context) Branch() device.Context {
	var all resource
	var description, green uintptr
	b := &context{gpu: c.gpu, low: c.low, high: c.high}
	if cuGreenCtxCreate.addr == 0 ||
		c.call(cuDeviceGetDevResource, c.gpu.handle, uintptr(unsafe.Pointer(&all)), resourceMultiprocessors) != nil ||
		c.call(cuDevResourceGenerateDesc, uintptr(unsafe.Pointer(&description)), uintptr(unsafe.Pointer(&all)), 1) != nil ||
		c.call(cuGreenCtxCreate, uintptr(unsafe.Pointer(&green)), description, c.gpu.handle, greenDefaultStream) != nil ||
		c.call(cuCtxFromGreenCtx, uintptr(unsafe.Pointer(&b.handle)), green) != nil {
		return c
	}
	return b
}

func (c *context) Map(addr, size uint64, memory *os.File) error {
	var piece uintptr
	err := c.call(cuMemImportFromShareableHandle, uintptr(unsafe.Pointer(&piece)), memory.Fd(), handleDescriptor)
	runtime.KeepAlive(memory)
	if err == nil {
		err = c.mapPiece(addr, size, piece)
		_ = c.call(cuMemRelease, piece) // the mapping holds the memory from here on
	}
	if err != nil {
		return fmt.Errorf("mapping %d bytes at %#x: %w", size, addr, err)
	}
	return nil
}

func (c *context) mapPiece(addr, size uint64, piece uintptr) error {
	if err := c.call(cuMemMap, uintptr(addr), uintptr(size), 0, piece, 0); err != nil {
		return err
	}
	access := accessDesc{location: c.gpu.location(), flags: accessReadWrite}
	if err := c.call(cuMemSetAccess, uintptr(addr), uintptr(size), uintptr(unsafe.Pointer(&access)), 1); err != nil {
		return errors.Join(err, c.Unmap(addr, size))
	}
	return nil
}

func (c *context) Unmap(addr, size uint64) error {
	if err := c.call(cuMemUnmap, uintptr(addr), uintptr(size)); err != nil {
		return fmt.Errorf("unmapping %d bytes at %#x: %w", size, addr, err)
	}
	return nil
}

func (c *context) Pin(host []byte) (uint64, error) {
	first := unsafe.Pointer(unsafe.SliceData(host))
	if err := c.call(cuMemHostRegister, uintptr(first), uintptr(len(host)), registerDeviceMap); err != nil {
		return 0, fmt.Errorf("pinning %d bytes of host memory: %w", len(host), err)
	}
	var at uint64
	if err := c.call(cuMemHostGetDevicePointer, uintptr(unsafe.Pointer(&at)), uintptr(first), 0); err != nil {
		return 0, errors.Join(err, c.Unpin(host))
	}
	return at, nil
}

func (c *context) Unpin(host []byte) error {
	return c.call(cuMemHostUnregister, uintptr(unsafe.Pointer(unsafe.SliceData(host))))
}
