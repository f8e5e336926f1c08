package executor

import (
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/atrium-gpu/atrium/internal/runtime/device"
	"github.com/atrium-gpu/atrium/internal/runtime/ring"
)

// A launch that is Counted has the stream fetch its count, and the flow pauses until
// that has come. So the grid is exact, and any generated kernel can be launched so.

// A countSlot is pinned memory that a count comes to.
type countSlot struct {
	word     [8]byte
	done     atomic.Uint64 // 1 once it has come
	onDevice uint64        // the address of done
}

// A count is that of a flow's next launch.
type count struct {
	slot    *countSlot // while it is on its way
	arrived bool
	word    [8]byte
}

// stillComing reports whether the flow must go on waiting.
func (c *count) stillComing(w *worker) bool {
	if c.slot != nil && c.slot.done.Load() != 0 {
		w.countSlots, w.progressAt = append(w.countSlots, c.slot), w.now
		*c = count{arrived: true, word: c.slot.word}
	}
	return c.slot != nil
}

// applyCount cuts w.launch to its count. If that is not to run now, it says what became of the record.
func (w *worker) applyCount(f *flow) (runs bool, result outcome) {
	args, header := w.reader.Count(), headerOf(&w.reader.Record)
	holds := func(r device.Range) bool {
		return r.Lo <= args.Address && args.Address < r.Hi && uint64(args.Width) <= r.Hi-args.Address
	}
	if header == nil || args.Width != 4 && args.Width != 8 || w.launch.Block[0] == 0 || !slices.ContainsFunc(w.reader.Checked, holds) {
		w.reject(f, errors.New("a launch's count is not a word of the memory that it names"))
		return false, blocked
	}
	if !f.count.arrived {
		return false, w.fetchCount(f, args)
	}
	block := int64(w.launch.Block[0])
	threads, err := args.Threads(f.count.word[:], header.Threads, block)
	if err != nil {
		w.failFlow(f, err)
	}
	header.Threads, w.launch.Grid[0] = threads, uint32((threads+block-1)/block)
	return threads > 0, begun
}

func (w *worker) fetchCount(f *flow, args ring.CountArgs) outcome {
	last := len(w.countSlots) - 1
	if last < 0 {
		w.park(f, func() func() {
			slots, err := w.newCountSlots()
			if err != nil {
				return w.failure(f, err)
			}
			return func() { w.countSlots = append(w.countSlots, slots...) }
		})
		return blocked
	}
	slot := w.countSlots[last]
	w.countSlots, f.count.slot, w.progressAt = w.countSlots[:last], slot, w.now
	slot.done.Store(0)
	w.must(func() error { return f.stream.Download(slot.word[:args.Width], args.Address) })
	w.must(func() error { return f.stream.Signal(unsafe.Pointer(&slot.done), slot.onDevice, 1) })
	return retryLater
}

// newCountSlots pins a page of them, for good.
func (e *executor) newCountSlots() (slots []*countSlot, err error) {
	page, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	at, err := e.context.Pin(page)
	if err != nil {
		return nil, errors.Join(err, unix.Munmap(page))
	}
	const size = int(unsafe.Sizeof(countSlot{}))
	for offset := 0; offset+size <= len(page); offset += size {
		slot := (*countSlot)(unsafe.Pointer(&page[offset]))
		slot.onDevice = at + uint64(offset) + uint64(unsafe.Offsetof(slot.done))
		slots = append(slots, slot)
	}
	return slots, nil
}
