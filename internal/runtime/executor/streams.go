package executor

import (
	"slices"

	"github.com/atrium-gpu/atrium/internal/runtime/device"
	"github.com/atrium-gpu/atrium/internal/runtime/ring"
)

// A flow has a stream only while it has work on the device, so any number of
// flows share a few streams. These limits are for each worker.
const (
	maxStreams      = 64
	maxOwnerStreams = 8
	maxTimers       = 256 // a timer keeps its stream even when idle, and an idle one counts only against this limit
)

type stream struct {
	device.Stream
	urgent bool
	owner  uint32
	busy   bool // it counts against the limits
}

// streams is one worker's pool.
type streams struct {
	context device.Context
	idle    [2][]*stream // ordinary, urgent
	busy    int
	timers  int
	owners  map[uint32]int
}

func priorityIndex(urgent bool) int {
	if urgent {
		return 1
	}
	return 0
}

// prepare makes a stream of each kind, so that the first flows need not wait for that.
func (p *streams) prepare(context device.Context) {
	p.context, p.owners = context, map[uint32]int{}
	for _, urgent := range []bool{false, true} {
		if s, err := context.NewStream(urgent); err == nil { // get tries again
			p.idle[priorityIndex(urgent)] = []*stream{{Stream: s, urgent: urgent}}
		}
	}
}

// get gives a flow a stream, unless it must wait for one.
func (p *streams) get(e *executor, f *flow) bool {
	if f.stream != nil && f.stream.busy {
		return true
	}
	row, urgent := owner(&f.Flow), f.Urgent.Load()
	limit, own := maxStreams, maxOwnerStreams
	if urgent {
		limit, own = 2*limit, 2*own
	}
	if full := p.busy >= limit || p.owners[row] >= own; full && row != ring.KeeperRow { // the keeper's flows answer page faults
		return false
	}
	if idle := &p.idle[priorityIndex(urgent)]; f.stream == nil && len(*idle) > 0 {
		i := slices.Index(*idle, f.lastStream) // which is ready for launches like its last
		if i < 0 {
			i = len(*idle) - 1
		}
		f.stream = (*idle)[i]
		*idle = slices.Delete(*idle, i, i+1)
	} else if f.stream == nil {
		f.stream = &stream{urgent: urgent}
		e.must(func() (err error) {
			f.stream.Stream, err = p.context.NewStream(urgent)
			return err
		})
	}
	f.stream.owner, f.stream.busy = row, true
	p.busy++
	p.owners[row]++
	return true
}

// put takes back the stream of a flow that has no work on it, unless a timer or the console needs it.
func (p *streams) put(f *flow) {
	s := f.stream
	if s == nil {
		return
	}
	if s.busy {
		s.busy = false
		p.busy--
		p.owners[s.owner]--
	}
	if !f.timing && !f.printing {
		f.stream, f.lastStream = nil, s
		p.idle[priorityIndex(s.urgent)] = append(p.idle[priorityIndex(s.urgent)], s)
	}
}

func (p *streams) setTiming(f *flow, timing bool) {
	if timing && !f.timing {
		p.timers++
	} else if !timing && f.timing {
		p.timers--
	}
	f.timing, f.stopQueued = timing, false
}
