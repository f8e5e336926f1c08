package atrium

import (
	"context"
	"math/bits"
	"slices"

	"github.com/atrium-gpu/atrium/internal/coherence"
	pb "github.com/atrium-gpu/atrium/internal/control/controlpb"
	"github.com/atrium-gpu/atrium/internal/ring"
)

// A mark is a position in a flow. The zero mark has always been reached.
type mark struct {
	flow *Flow
	at   uint64
}

func (m mark) reached() bool { return m.flow == nil || m.flow.queue.completed() >= m.at }

// A use is one flow's claim on an object, and counts as a reference. It lasts
// until a Wait covers it, which is when the program may know that the work is done.
type use struct {
	mark           // the last step that uses the object
	wroteAt uint64 // the last that may write it, or 0
	slot    int    // in flow.touched
}

// A link says that a flow's work from a position on comes after a mark.
type link struct {
	from  uint64
	after mark
}

func (o *object) useBy(f *Flow) int {
	return slices.IndexFunc(o.uses, func(u use) bool { return u.flow == f })
}

// use records that the flow's last step uses an object.
func (f *Flow) use(o *object, writes bool) {
	i := o.useBy(f)
	if i < 0 {
		i = len(o.uses)
		o.uses = append(o.uses, use{mark: mark{flow: f}, slot: len(f.touched)})
		f.touched = append(f.touched, o)
		o.node.Hold()
	}
	if o.uses[i].at = f.end; writes {
		o.uses[i].wroteAt = f.end
	}
}

func (c *Client) endUse(o *object, i int) {
	f, slot := o.uses[i].flow, o.uses[i].slot
	last := f.touched[len(f.touched)-1]
	last.uses[last.useBy(f)].slot = slot
	f.touched[slot], f.touched[len(f.touched)-1] = last, nil
	f.touched = f.touched[:len(f.touched)-1]
	o.uses = slices.Delete(o.uses, i, i+1)
	c.graph.Drop(&o.node)
}

// order makes the flow's later work wait for a mark, and reports whether it had to.
func (f *Flow) order(m mark, flags uint8) bool {
	if m.flow == nil || m.flow == f || m.reached() && (flags&ring.Strict == 0 || !m.flow.queue.spoiled(m.at)) {
		return false
	}
	step := &f.c.plan.step
	step.other = m.flow
	f.put(ring.Head{Op: ring.After, Flags: flags, A: uint64(m.flow.index), B: m.at})
	if step.other = nil; flags&ring.Strict == 0 && !m.flow.foreign {
		f.needs = append(slices.DeleteFunc(f.needs, mark.reached), m)
	}
	return true
}

// follow is order for the program's own ordering: a failure carries over, and
// waiting for f also acquires what came before the mark.
func (f *Flow) follow(m mark) {
	if m.flow == nil || m.flow == f {
		return
	}
	if !f.order(m, ring.Strict) {
		f.put(ring.Head{Op: ring.Signal}) // so that an earlier event of f does not claim the link
	}
	if m.flow.foreign {
		return
	}
	if f.links = append(f.links, link{f.end, m}); len(f.links) < f.pruneAt+1024 {
		return
	}
	// Of the links to one flow that have been reached, the furthest says it all.
	first := map[*Flow]int{}
	kept := f.links[:0]
	for _, l := range f.links {
		if i, seen := first[l.after.flow]; seen && l.after.reached() {
			kept[i].after.at = max(kept[i].after.at, l.after.at)
		} else if !l.after.flow.foreign {
			first[l.after.flow], kept = len(kept), append(kept, l)
		}
	}
	f.links, f.pruneAt = kept, 2*len(kept)
}

// hasCopies reports whether o has two copies that can differ.
func (c *Client) hasCopies(o *object) bool {
	return !c.direct && !o.frozen && !o.deviceOnly && o.size() > 0
}

// transfer queues the moves that coherence has asked for.
func (f *Flow) transfer(o *object, op ring.Op) bool {
	host := &f.c.host
	if len(host.Moves) == 0 {
		return false
	}
	for _, r := range host.Moves {
		f.put(ring.Head{Op: op, A: r.Lo, B: r.Lo, C: r.Hi - r.Lo})
	}
	host.Moves, o.lastMove = host.Moves[:0], mark{f, f.end}
	return true
}

// ready makes a buffer current on the device for the flow's next step, which
// must then be recorded as a use. With whole, that step replaces every byte.
func (f *Flow) ready(o *object, whole bool) (err error) {
	c := f.c
	f.order(o.lastMove, 0)
	if o.unzeroed {
		if o.unzeroed = false; !whole {
			f.put(ring.Head{Op: ring.Fill, Flags: ring.Always, A: o.memory.Lo, B: 1 << 32, C: o.size()})
			o.lastMove = mark{f, f.end}
		}
	}
	if whole {
		c.setDamaged(o, false)
	}
	if !c.hasCopies(o) || !o.memory.HostOwns() {
		return nil
	}
	if whole {
		err = o.memory.Overwrite(&c.host)
	} else {
		err = o.memory.Release(&c.host)
	}
	f.transfer(o, ring.Upload)
	f.use(o, false) // even if the step is never queued
	return err
}

// wrote records that the flow's last step uses a buffer, and may write a range of it.
func (f *Flow) wrote(o *object, r coherence.Range) {
	f.use(o, !r.Empty())
	if f.c.hasCopies(o) {
		o.memory.Wrote(r)
	}
}

// frontier appends the places that waiting for f covers: its own end first, and
// then, for each flow that it was ordered after, the furthest such place.
func (f *Flow) frontier(marks []mark) []mark {
	marks = append(marks, mark{f, f.end})
	if len(f.links) == 0 {
		return marks
	}
	c := f.c
	c.enter(marks)
	for i := 0; i < len(marks); i++ {
		for _, l := range marks[i].flow.links {
			if other := l.after.flow; l.from <= marks[i].at && (other.stamp != c.stamp || other.bound < l.after.at) {
				other.stamp, other.bound = c.stamp, l.after.at
				marks = append(marks, l.after)
			}
		}
	}
	return slices.DeleteFunc(marks, func(m mark) bool { return m.at != m.flow.bound })
}

// enter makes a frontier the one at hand.
func (c *Client) enter(frontier []mark) {
	c.stamp++
	for _, m := range frontier {
		m.flow.stamp, m.flow.bound = c.stamp, m.at
	}
}

func (c *Client) covers(f *Flow, at uint64) bool { return f.stamp == c.stamp && at <= f.bound }

// stillWritten reports whether work beyond the frontier may write o.
func (c *Client) stillWritten(o *object) bool {
	for _, u := range o.uses {
		if u.wroteAt != 0 && !c.covers(u.flow, u.wroteAt) {
			return true
		}
	}
	return false
}

// beginAcquire queues the downloads that must come before finishAcquire, and
// reports whether there is more to wait for. Other goroutines change what that
// is, so it is called until it says no.
func (f *Flow) beginAcquire(frontier []mark) (more bool) {
	c := f.c
	if c.direct {
		return false
	}
	c.enter(frontier)
	for _, m := range frontier {
		for _, o := range m.flow.touched {
			if !c.hasCopies(o) || c.stillWritten(o) {
				continue
			}
			more = f.acquire(o, m.flow) || more
		}
	}
	return more
}

// acquire queues what brings back a buffer that user, a flow of the frontier at
// hand, has used. It reports whether there is a transfer to wait for.
func (f *Flow) acquire(o *object, user *Flow) (more bool) {
	c := f.c
	if !o.lastMove.reached() && (o.lastMove.flow != f || o.lastMove.at > f.bound) {
		f.order(o.lastMove, 0)
		more = true
	}
	if o.memory.Acquire(&c.host); len(c.host.Moves) == 0 {
		return more
	}
	if o.devices&(1<<f.device) == 0 { // only a flow of its own device can fetch it
		user.order(mark{f, f.bound}, 0)
		user.transfer(o, ring.Download)
		user.queue.flush()
		f.order(o.lastMove, 0)
		return true
	}
	f.transfer(o, ring.Download)
	if o.useBy(f) < 0 { // so that it goes along if the flow is sent
		f.use(o, false)
		o.uses[o.useBy(f)].at = f.bound
	}
	return true
}

// finishAcquire ends the uses within a frontier that has been reached.
func (c *Client) finishAcquire(frontier []mark) (err error) {
	c.enter(frontier)
	for _, m := range frontier {
		f := m.flow
		for slot := len(f.touched) - 1; slot >= 0; slot-- {
			o := f.touched[slot]
			i := o.useBy(f)
			if u := &o.uses[i]; u.wroteAt != 0 && u.wroteAt <= m.at {
				if f.queue.spoiled(u.wroteAt) {
					c.setDamaged(o, true)
				}
				u.wroteAt = 0
			}
			if c.hasCopies(o) && !c.stillWritten(o) && err == nil {
				err = o.memory.Arrive(&c.host)
			}
			if o.uses[i].at > m.at {
				continue
			}
			if c.endUse(o, i); len(o.uses) == 0 {
				o.memory.Return()
			}
		}
		if len(f.links) > 0 {
			f.links = slices.DeleteFunc(f.links, func(l link) bool { return l.from <= m.at })
		}
	}
	return err
}

// A purpose is why the program wants a buffer's two copies in step.
type purpose uint8

const (
	waiting   purpose = iota // only for this client's work on it to end
	acquiring                // for the CPU to have all of it
	flushing                 // for both sides to have what this client wrote
	sharing                  // likewise, and to stop tracking it
)

// synchronize brings buffers into step, and waits. It lets go of mu meanwhile.
func (c *Client) synchronize(ctx context.Context, why purpose, objects ...*object) error {
	for device := range c.devices {
		var list []*object
		for _, o := range objects {
			if c.deviceOf(o).Index == device && c.unsettled(o, why) {
				list = append(list, o)
			}
		}
		if len(list) == 0 {
			continue
		}
		err := c.aside(ctx, device, func(f *Flow) error {
			for _, o := range list {
				if err := f.synchronize(o, why); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) unsettled(o *object, why purpose) bool {
	if o.kind == pb.Kind_KIND_EVENT {
		return c.direct // no other process can see a cpu flow
	}
	return o.kind == pb.Kind_KIND_BUFFER && (len(o.uses) > 0 && (!o.frozen || why != sharing) || why != waiting && (c.hasCopies(o) || o.unzeroed))
}

// synchronize queues what brings one object into step.
func (f *Flow) synchronize(o *object, why purpose) error {
	c := f.c
	if o.kind == pb.Kind_KIND_EVENT {
		f.follow(o.lastMove)
		return nil
	}
	for i := 0; i < len(o.uses); i++ {
		if u := o.uses[i]; why != sharing {
			f.follow(u.mark)
		} else if u.wroteAt != 0 {
			f.follow(mark{u.flow, u.wroteAt})
		}
	}
	memory, explicit := &o.memory, o.id != 0 || o.memory.Protocol == coherence.Manual
	switch {
	case why == waiting:
		return nil
	case !c.hasCopies(o):
		err := f.ready(o, false)
		f.use(o, false)
		return err
	case why == acquiring && o.id != 0:
		memory.Adopt()
	case why == acquiring && !memory.Tracked() && (!explicit || memory.HostOwns()):
		return nil // waiting brings it all
	}

	uploads := memory.HostOwns()
	if why == sharing && !memory.Tracked() {
		_ = memory.Untrack(&c.host) // so that it is not tracked just to be untracked
	}
	err := f.ready(o, false)
	if why == sharing && err == nil {
		err = memory.Untrack(&c.host)
	}
	switch manual := memory.Protocol == coherence.Manual; {
	case manual && !uploads && (why == flushing || why == sharing && !memory.Stale()):
		memory.Flush(&c.host)
		f.transfer(o, ring.Upload)
	case why == acquiring, memory.Stale() && !memory.Tracked():
		memory.Fetch(&c.host, memory.Range)
		f.transfer(o, ring.Download)
	}
	f.use(o, false)
	return err
}

// deviceOf returns the first device that hosts a buffer, or the client's own.
func (c *Client) deviceOf(o *object) Device {
	if o.devices == 0 {
		return c.Device()
	}
	return c.devices[bits.TrailingZeros32(o.devices)]
}
