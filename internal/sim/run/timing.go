package run

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/atrium-gpu/atrium/internal/sim/station"
)

// In lock-step a sensor may fall behind by this much simulated time. It holds
// the versions for those frames, so the others need not wait for it. It also bounds
// the frames being encoded, of which 16 cores need about this many to keep busy.
const maxLag = 600 * time.Millisecond

var errFailFast = errors.New("a sensor failed")

// takeFrames orders and gathers every frame. It returns when every process has ended.
func (r *run) takeFrames(ctx context.Context) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	for _, m := range r.members {
		watchers.Go(func() { r.watch(ctx, m) })
	}
	if r.rig.Free {
		r.runFree(ctx)
	} else {
		r.lockStep(ctx)
	}
}

// watch notes a sensor's failure, unless the run caused it by stopping.
func (r *run) watch(ctx context.Context, m *member) {
	if <-m.done; m.err == nil || ctx.Err() != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	m.summary.Error = m.err.Error()
	if r.FailFast {
		r.abort(errFailFast)
	} else if len(r.members) > 1 {
		r.log.printf("%v; the others go on", m.blame(m.err))
	}
}

// A cursor is how far one sensor has come in a lock-step run.
type cursor struct {
	*member
	next, end uint64
	pending   chan struct{} // a token for each frame that is ordered and not yet gathered
}

// due returns the time of the cursor's next frame, or never.
func (c *cursor) due() time.Duration {
	select {
	case <-c.done:
	default:
		if c.next < c.end {
			return c.spec.Schedule(0).Offset(c.next)
		}
	}
	return never
}

const never = time.Duration(math.MaxInt64)

// lockStep orders all frames by time, and gathers them in that same order, so
// that the recording too is the same on every run.
func (r *run) lockStep(ctx context.Context) {
	cursors := make([]*cursor, len(r.members))
	for i, m := range r.members {
		ahead := min(max(4, m.spec.Schedule(0).Before(maxLag)), station.MaxAhead)
		next, end := r.frames(m.spec)
		if next < end {
			next -= min(next, m.memory) // a shard first rehearses the frames that its own depend on
		}
		cursors[i] = &cursor{member: m, next: next, end: end, pending: make(chan struct{}, ahead)}
	}
	ordered := make(chan *cursor, len(cursors)*station.MaxAhead)
	go func() {
		defer close(ordered)
		for ctx.Err() == nil && r.step(ctx, cursors, ordered) {
			continue
		}
		for _, c := range cursors {
			c.order(station.Order{Verb: station.End})
		}
	}()
	for c := range ordered {
		if report, ok := <-c.taken; ok {
			r.gather(ctx, c.member, report)
		}
		<-c.pending
	}
}

// step orders the frames that are due next, and reports whether there were any.
func (r *run) step(ctx context.Context, cursors []*cursor, ordered chan<- *cursor) bool {
	now := never
	for _, c := range cursors {
		now = min(now, c.due())
	}
	if now == never {
		return false
	}
	moved := now > 0 && r.moves()
	if moved && !r.commit(now) {
		return false
	}
	var holders []*cursor
	for _, c := range cursors {
		if c.due() != now {
			continue
		}
		rehearsal := c.next < c.summary.First
		if !rehearsal {
			c.pending <- struct{}{}
		}
		if moved {
			c.order(station.Order{Verb: station.Hold})
			holders = append(holders, c)
		}
		if rehearsal {
			c.order(station.Order{Verb: station.Rehearse, Frame: c.next})
		} else {
			c.order(station.Order{Verb: station.Capture, Frame: c.next})
			ordered <- c
		}
		c.next++
	}
	for _, c := range holders {
		_, _ = c.answer(ctx) // watch reports a failure
	}
	return true
}

func (r *run) moves() bool { return r.world != nil && r.world.Moves() }

func (r *run) commit(elapsed time.Duration) bool {
	r.posing.Lock()
	defer r.posing.Unlock()
	err := r.world.Commit(elapsed)
	if err != nil {
		r.abort(err)
	}
	return err == nil
}

// runFree moves the world by the wall clock, and waits for no sensor.
func (r *run) runFree(ctx context.Context) {
	began := time.Now()
	if r.Node != nil {
		defer r.serveNode(ctx, began)()
	}
	var gatherers sync.WaitGroup
	for _, m := range r.members {
		if r.moves() {
			m.order(station.Order{Verb: station.Capture, Frame: 0}) // of the first version, which it holds
			m.order(station.Order{Verb: station.FollowWorld, Began: began})
		} else {
			m.order(station.Order{Verb: station.RunFree, Began: began})
		}
		m.order(station.Order{Verb: station.End})
		gatherers.Go(func() {
			for report := range m.taken {
				r.gather(ctx, m, report)
			}
		})
	}
	moving, finish := context.WithCancel(ctx)
	var mover sync.WaitGroup
	if r.moves() {
		mover.Go(func() { r.moveFreely(moving, began) })
	}
	gatherers.Wait()
	finish()
	mover.Wait()
}

// moveFreely commits the world at the time of each frame, as that falls due. If it
// is late, it goes straight to the latest.
func (r *run) moveFreely(ctx context.Context, began time.Time) {
	for now := time.Duration(0); ; {
		_, next := r.framesAround(now)
		if next >= r.rig.Duration {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(next - time.Since(began)):
		}
		if now, _ = r.framesAround(min(time.Since(began), r.rig.Duration-1)); !r.commit(now) {
			return
		}
	}
}

// framesAround returns the time of the last frame of any sensor up to t, and of the first after it.
func (r *run) framesAround(t time.Duration) (last, next time.Duration) {
	next = never
	for _, s := range r.sensors {
		schedule := s.Schedule(0)
		due := schedule.Before(t + 1)
		last, next = max(last, schedule.Offset(due-1)), min(next, schedule.Offset(due))
	}
	return last, next
}

// gather counts and records a frame.
func (r *run) gather(ctx context.Context, m *member, report station.Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer report.Encoded.Release()
	err := r.archive.err
	if err == nil { // what was taken before an interruption still gets its transforms
		err = r.truth.Frame(context.WithoutCancel(ctx), m.spec, report.Shot, report.HasLens)
	}
	if err == nil {
		err = r.archive.add(m.spec, report)
	}
	if err != nil {
		r.abort(err)
		return
	}
	s := m.summary
	skipped := report.Shot.Frame - s.next()
	s.Frames, s.Skipped, r.progress = s.Frames+1, s.Skipped+skipped, r.progress+1+skipped
	s.Rays, s.Seconds = s.Rays+report.Rays, s.Seconds+report.Busy.Seconds()
	if s.Seconds > 0 {
		s.RaysPerSecond = math.Round(float64(s.Rays) / s.Seconds)
	}
	const mostWarnings = 5
	for _, warning := range report.Warnings {
		if !m.warned[warning] && len(m.warned) < mostWarnings {
			m.warned[warning] = true
			var since string // what holds from the start, as of a calibration, belongs to no one frame
			if s.Frames > 1 {
				since = fmt.Sprint(", frame ", report.Shot.Frame)
			}
			r.log.printf("warning: sensor %q%s: %s", s.Name, since, warning)
		}
	}
	if r.Node == nil {
		r.log.progress(r.progress, r.total)
	}
	if r.Taken != nil {
		r.Taken(s, m.spec.Schedule(0).Offset(report.Shot.Frame))
	}
}
