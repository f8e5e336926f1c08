package keeper

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/atrium-gpu/atrium/internal/control"
	pb "github.com/atrium-gpu/atrium/internal/control/controlpb"
	"github.com/atrium-gpu/atrium/internal/device"
	"github.com/atrium-gpu/atrium/internal/device/open"
	"github.com/atrium-gpu/atrium/internal/ring"
)

// maxBacklog bounds how far ahead of a ring an event may lie.
const maxBacklog = 1 << 32

// A flow is a ring that is in use.
type flow struct {
	ring.Flow
	unit            *unit
	owner           *holder // nil for the keeper's own
	promised        uint64  // the furthest event that has been registered
	events          int     // that are registered; the ring keeps their outcome, so it is not used again meanwhile
	closing, closed bool

	// For an owner that submits over the socket.
	writer *ring.Writer
	end    uint64
	stop   context.CancelFunc
}

func (k *Keeper) newFlow(u *unit, owner *holder, urgent bool) (*flow, error) {
	f := &flow{unit: u}
	limit := maxFlows
	if owner == nil {
		limit = ring.MaxFlows
	}
	if k.flows.count() >= limit {
		return nil, control.Errorf(pb.Code_CODE_LIMIT, "the server has its limit of %d flows", limit)
	}
	index := k.flows.add(f)
	f.Flow = k.board.Flow(index, k.lanes)
	f.Reset()
	f.Device.Store(uint32(u.index))
	f.Urgent.Store(urgent)
	f.give(owner)
	f.State.Store(ring.Open)
	return f, nil
}

// give changes the owner of a flow.
func (f *flow) give(owner *holder) {
	if f.owner != nil && f.owner.session != nil {
		delete(f.owner.session.owned, f)
	}
	if f.owner = owner; owner == nil {
		f.Owner.Store(0)
		return
	}
	f.Owner.Store(owner.row)
	if owner.session != nil {
		owner.session.owned[f] = struct{}{}
	}
}

func (s *session) openFlow(request *pb.OpenFlow, reply *pb.Reply) error {
	u, err := s.withExecutor(request.GetDevice(), "flows in the server")
	if err != nil {
		return err
	}
	if len(s.owned) >= maxClientFlows {
		return control.Errorf(pb.Code_CODE_LIMIT, "a client may have %d flows", maxClientFlows)
	}
	f, err := s.newFlow(u, s.holder, request.GetHighPriority())
	if err == nil {
		reply.Result = &pb.Reply_Flow{Flow: f.Index}
	}
	return err
}

func (s *session) ownFlow(index uint32) (*flow, error) {
	if f := s.flows.get(index); f != nil && f.owner == s.holder && !f.closing {
		return f, nil
	}
	return nil, control.Invalid("this client has no flow %d", index)
}

// beginClosing has the executor drop the flow's work that has not begun.
func (f *flow) beginClosing() {
	if f.writer != nil {
		f.stop()
	}
	f.closing = true
	f.State.Store(ring.Closing)
	f.Ring()
}

// finishClosing waits for the rest, and frees the ring.
func (k *Keeper) finishClosing(f *flow) {
	if f.writer != nil {
		f.writer.Settle()
	}
	if f.AwaitClosed(k.life) != nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if f.closed {
		return
	}
	if at := f.Completed.Load(); at < f.promised {
		f.Fail(ring.Failure{Kind: ring.Lost, At: at, Text: "the flow's owner ended before the work ran"})
		f.Completed.Store(f.promised)
	}
	f.give(nil)
	f.closed = true
	k.recycle(f)
}

func (k *Keeper) recycle(f *flow) {
	if f.closed && f.events == 0 {
		k.flows.remove(f.Index)
	}
}

func (s *session) closeFlow(index uint32) (func(context.Context) error, error) {
	s.lock()
	defer s.unlock()
	f, err := s.ownFlow(index)
	if err != nil {
		return nil, err
	}
	f.beginClosing()
	return func(context.Context) error {
		s.finishClosing(f)
		return nil
	}, nil
}

// closeFlows ends the flows of a client that has gone.
func (s *session) closeFlows() {
	var flows []*flow
	s.lock()
	for f := range s.owned {
		if flows = append(flows, f); !f.closing {
			f.beginClosing()
		}
	}
	s.unlock()
	for _, f := range flows {
		s.finishClosing(f)
	}
}

// progress returns a number that changes when clients' flows move, and whether any has work.
func (k *Keeper) progress() (sum uint64, busy bool) {
	for _, f := range k.flows.items {
		if f != nil && !f.closed {
			sum += f.Completed.Load()
			busy = busy || f.Head() != f.Completed.Load()
		}
	}
	for _, s := range k.clients() {
		sum += s.holder.counters.Launches
	}
	return sum, busy
}

// submit runs in the connection's own goroutine, so a full ring holds up that client alone.
func (s *session) submit(request *pb.Submit) error {
	records := make([]ring.Record, len(request.GetWork()))
	for i, work := range request.GetWork() {
		if err := encodeWork(work, &records[i]); err != nil {
			return err
		}
	}
	s.lock()
	f, err := s.ownFlow(request.GetFlow())
	for i := 0; i < len(records) && err == nil; i++ {
		err = s.checkWork(f.unit, &records[i])
	}
	if err != nil {
		s.unlock()
		return err
	}
	if f.writer == nil {
		var life context.Context
		life, f.stop = context.WithCancel(s.ctx)
		f.writer = ring.NewWriter(life, f.Flow)
	}
	for i := range records {
		f.end = f.writer.Put(&records[i])
		s.holder.counters.Count(&records[i].Head)
	}
	f.writer.Flush()
	end := f.end
	s.unlock()
	for {
		// Nothing reads the socket meanwhile, so look for a hang-up now and then.
		ctx, cancel := context.WithTimeout(s.ctx, 100*time.Millisecond)
		err := f.writer.Throttle(ctx, end)
		cancel()
		if err != context.DeadlineExceeded {
			return err
		}
		if s.conn.HungUp() {
			s.end(io.EOF)
		}
	}
}

func encodeWork(work *pb.Work, r *ring.Record) error {
	switch kind := work.GetKind().(type) {
	case *pb.Work_Upload:
		r.Head = ring.Head{Op: ring.Upload, A: kind.Upload.GetAddress(), B: kind.Upload.GetAddress(), C: kind.Upload.GetSize()}
	case *pb.Work_Download:
		r.Head = ring.Head{Op: ring.Download, A: kind.Download.GetAddress(), B: kind.Download.GetAddress(), C: kind.Download.GetSize()}
	case *pb.Work_Launch:
		l := kind.Launch
		if len(l.GetGrid()) != 3 || len(l.GetBlock()) != 3 {
			return control.Invalid("a launch's grid and block have three numbers each")
		}
		if len(l.Parameters) > ring.MaxParams || len(l.Extents) > ring.MaxChecked {
			return control.Errorf(pb.Code_CODE_LIMIT, "a launch has at most %d bytes of parameters and %d extents", ring.MaxParams, ring.MaxChecked)
		}
		r.Head, r.Params = ring.Head{Op: ring.Launch, A: uint64(l.Function)}, l.Parameters
		r.Grid, r.Block, r.SharedBytes = [3]uint32(l.Grid), [3]uint32(l.Block), l.SharedBytes
		for _, e := range l.Extents {
			if e.GetSize() > 0 {
				r.Checked = append(r.Checked, device.Range{Lo: e.Address, Hi: e.Address + e.Size})
			}
		}
	default:
		return control.Errorf(pb.Code_CODE_UNSUPPORTED, "the server does not know this kind of work")
	}
	return nil
}

// checkWork refuses, with an error, what the executor would cut the client off for.
func (s *session) checkWork(u *unit, r *ring.Record) error {
	if r.Op != ring.Launch {
		_, err := s.reach(u, r.A, r.C, true)
		return err
	}
	for _, extent := range r.Checked {
		l, err := s.reach(u, extent.Lo, extent.Hi-extent.Lo, false)
		if err != nil {
			return err
		}
		if u.spec.Kind == open.Emulated {
			s.addReach(r, l, extent)
		}
	}
	r.Reach = ring.Coarsen(r.Reach)
	return nil
}

// addReach declares what the registered buffers in an extent lead to.
func (k *Keeper) addReach(r *ring.Record, l *lease, extent device.Range) {
	k.graph.Begin()
	for e := range l.entries {
		if e.Pointers && e.Address < extent.Hi && extent.Lo < e.Address+e.Size {
			k.graph.Walk(&e.node, func(n *node) bool {
				r.Reach = append(r.Reach, device.Range{Lo: n.Value.Address, Hi: n.Value.Address + n.Value.Size})
				return true
			}, nil)
		}
	}
}

func (s *session) waitFlow(index uint32) (func(context.Context) error, error) {
	s.lock()
	defer s.unlock()
	f, err := s.ownFlow(index)
	if err != nil {
		return nil, err
	}
	end := f.end
	return func(ctx context.Context) error {
		if err := f.Await(ctx, s.ctx, end); err != nil {
			return err
		}
		s.lock()
		defer s.unlock()
		if f.closing || !f.Spoiled(end) || !f.Failed() {
			return nil
		}
		failure := f.Failure()
		f.Acknowledge(f.end)
		return &control.Error{Code: pb.Code_CODE_DEVICE, Message: f.unit.name + ": " + failure.Text, Retry: failure.Kind == ring.Lost}
	}, nil
}

// move runs one transfer or fill for the keeper. Only the server's end can
// stop it: it is begun again if the executor is replaced.
func (u *unit) move(head ring.Head) error {
	k := u.keeper
	k.mu.Lock()
	if len(u.movers) == 0 {
		f, err := k.newFlow(u, nil, true)
		if err != nil {
			k.mu.Unlock()
			return err
		}
		u.movers = append(u.movers, ring.NewWriter(k.life, f.Flow))
	}
	last := len(u.movers) - 1
	w := u.movers[last]
	u.movers = slices.Delete(u.movers, last, last+1)
	k.mu.Unlock()

	end := w.Put(&ring.Record{Head: head})
	w.Flush()
	err := w.Await(k.life, k.life, end)
	k.mu.Lock()
	defer k.mu.Unlock()
	u.movers = append(u.movers, w)
	return err
}
