package emulated

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/atrium-gpu/atrium/internal/runtime/device"
	"github.com/atrium-gpu/atrium/internal/runtime/shm"
)

type context struct {
	space   device.Space
	options *options
	streams atomic.Uint64 // how many were made

	mu     sync.RWMutex
	mapped spans
	pinned spans
}

// OpenContext reserves the space in this process for as long as it lives, and
// returns a context that maps device memory into it.
func OpenContext(space device.Space, optionList string) (device.Context, error) {
	o, err := parseOptions(optionList)
	if err != nil {
		return nil, err
	}
	if err := shm.Reserve(space.Base, space.Size); err != nil {
		return nil, fmt.Errorf("emulated: the addresses %#x to %#x are not free in this process: %w", space.Base, space.Base+space.Size, err)
	}
	return &context{space: space, options: o}, nil
}

func spanOf(host []byte) device.Range {
	return device.RangeAt(uint64(uintptr(unsafe.Pointer(unsafe.SliceData(host)))), uint64(len(host)))
}

func (c *context) Bind() error {
	if err := c.options.inject("Bind"); err != nil {
		return err
	}
	runtime.LockOSThread()
	return nil
}

func (c *context) Branch() device.Context { return c }

func (c *context) Map(addr, size uint64, memory *os.File) error {
	if err := c.options.inject("Map"); err != nil {
		return err
	}
	if err := checkPiece(c.space, addr, size); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.mapped.overlaps(device.RangeAt(addr, size)) {
		return fmt.Errorf("emulated: %d bytes at %#x are already mapped", size, addr)
	}
	_, err := unix.MmapPtr(int(memory.Fd()), int64(addr-c.space.Base), shm.Pointer(addr), uintptr(size),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_FIXED)
	runtime.KeepAlive(memory)
	if err != nil {
		return fmt.Errorf("emulated: mapping %d bytes at %#x: %w", size, addr, err)
	}
	c.mapped.add(device.RangeAt(addr, size))
	return nil
}

func (c *context) Unmap(addr, size uint64) error {
	if err := c.options.inject("Unmap"); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.mapped.remove(device.RangeAt(addr, size)) {
		return fmt.Errorf("emulated: %d bytes at %#x are not whole mappings", size, addr)
	}
	if _, err := unix.MmapPtr(-1, 0, shm.Pointer(addr), uintptr(size), unix.PROT_NONE, shm.ReserveFlags|unix.MAP_FIXED); err != nil {
		return fmt.Errorf("emulated: unmapping %d bytes at %#x: %w", size, addr, err)
	}
	return nil
}

func (c *context) Pin(host []byte) (uint64, error) {
	if err := c.options.inject("Pin"); err != nil {
		return 0, err
	}
	r := spanOf(host)
	if len(host) == 0 || r.Lo%uint64(os.Getpagesize()) != 0 {
		return 0, errors.New("emulated: memory to pin must begin at a page and not be empty")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pinned.overlaps(r) {
		return 0, fmt.Errorf("emulated: %d bytes at %#x are already pinned", len(host), r.Lo)
	}
	c.pinned.add(r)
	return r.Lo, nil
}

func (c *context) Unpin(host []byte) error {
	if err := c.options.inject("Unpin"); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r := spanOf(host)
	i := c.pinned.after(r.Lo)
	if i == len(c.pinned) || c.pinned[i].Lo != r.Lo {
		return fmt.Errorf("emulated: no pinned range begins at %#x", r.Lo)
	}
	c.pinned.remove(c.pinned[i])
	return nil
}

// checkMapped refuses device addresses that have no memory.
func (c *context) checkMapped(addr, size uint64) error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if _, _, ok := c.mapped.covering(device.RangeAt(addr, size)); !ok {
		return fmt.Errorf("emulated: %d bytes at %#x are not mapped", size, addr)
	}
	return nil
}

// isPinned reports whether host is pinned, and refuses it if it is so only in part.
func (c *context) isPinned(host device.Range) (bool, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	pinned := c.pinned.holds(host)
	if !pinned && c.pinned.overlaps(host) {
		return false, fmt.Errorf("emulated: %d bytes at %#x cross the edge of a pinned range", host.Hi-host.Lo, host.Lo)
	}
	return pinned, nil
}
