package cuda

import (
	"bytes"
	"encoding/binary"
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/runtime/device"
	"github.com/atrium-gpu/atrium/internal/runtime/device/ptx"
)

// maxRepeaters is how many kernels have a repeater on one stream.
const maxRepeaters = 32

// A repeater launches one kernel on one stream, as a graph of one node. Changing the node and launching
// the graph take the driver less time than a plain launch, and hold up no other branch of the context.
type repeater struct {
	graph
	last, guess []byte // the parameters of the last launch, and those expected of the next
}

// repeaterFor returns a repeater that is set to a launch, or nil if a plain launch must do.
// Behind other work a launch is in no hurry.
func (s *stream) repeaterFor(l *device.Launch, signal ptx.Signal) *repeater {
	if !l.Alone {
		return nil
	}
	f := l.Function.(*function)
	r := s.repeaters[f]
	if r == nil {
		s.dropUnloaded()
		if len(s.repeaters) == maxRepeaters {
			return nil
		}
		r = &repeater{graph: graph{ctx: s.ctx}}
		s.repeaters[f] = r
	}
	if r.setSignaling(unsafe.Slice(l, 1), signal) != nil {
		return nil
	}
	return r
}

func (s *stream) dropUnloaded() {
	for f, r := range s.repeaters {
		if f.module.unloaded.Load() {
			_ = r.Close() // at worst it stays until the executor ends
			delete(s.repeaters, f)
		}
	}
}

// launch queues the kernel. In a loop, each word of the parameters often stays or rises by a constant step.
// While that holds, the node is changed for the next launch as this one runs. A wrong guess costs only
// time, since repeaterFor compares the node with the real launch.
func (r *repeater) launch(s *stream) error {
	if err := s.Replay(&r.graph); err != nil {
		return err
	}
	n := &r.nodes[0]
	guessed := bytes.Equal(n.params, r.guess)
	r.guess = r.guess[:0]
	for i := 0; i < len(r.last); i += 8 {
		before, now := binary.NativeEndian.Uint64(r.last[i:]), binary.NativeEndian.Uint64(n.params[i:])
		r.guess = binary.NativeEndian.AppendUint64(r.guess, now+(now-before))
	}
	if r.last = append(r.last[:0], n.params...); guessed {
		if copy(n.params, r.guess); r.send(0) != nil {
			_ = r.Close() // the next launch makes it anew
		}
	}
	return nil
}
