package core

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/atrium-gpu/atrium/internal/nvidiasmi"
	"github.com/atrium-gpu/atrium/internal/runtime/control"
	"github.com/atrium-gpu/atrium/internal/tool/bench"
)

const (
	sharers      = 8
	shareThreads = 8 * 256
)

// Share returns the workload in which eight processes use one device. It notes
// how much GPU memory is in use, so it is called before the server starts.
func Share(ctx context.Context) bench.Workload {
	before, beforeErr := nvidiasmi.UsedMiB(ctx)
	return bench.Workload{Name: "share", Run: func(ctx context.Context, r *bench.Run) error {
		if !hasContexts(r) {
			r.LeaveOut("share", "on cpu each client runs its own kernels, and there is no device to share")
			return nil
		}
		s := &sharing{Run: r, ctx: ctx, outcomes: map[string]outcome{}}
		if r.GPU() {
			report, err := control.StatusOf(ctx, r.Socket, false)
			if err != nil {
				return err
			}
			s.card = report.Devices[0].Uuid
		}
		if _, s.metered = before[s.card]; !r.GPU() {
			r.LeaveOut("share/memory", "it needs a GPU")
		} else if !s.metered {
			r.LeaveOut("share/memory", fmt.Sprintf("nvidia-smi does not give the memory of %s (%v)", s.card, beforeErr))
		}
		s.compare(float64(before[s.card]))
		r.Fail("share/priority", priority(ctx, r))
		return nil
	}}
}

// The first two kernels take 124 µs and 20 µs on an H100, with launch and wait, and
// leave most of it idle. The third has four times the threads that it holds at once.
// The fourth is the short one with an argument that changes at random.
// The last is 20 kernels, each a tenth of the short one, which every side replays as a CUDA graph.
var shareKernels = []struct {
	name                  string
	threads, steps, graph int
	varied                bool
}{
	{name: "share/long", threads: shareThreads, steps: 50_000},
	{name: "share/short", threads: shareThreads, steps: 5_000},
	{name: "share/full", threads: 4096 * 256, steps: 5_000},
	{name: "share/varied", threads: shareThreads, steps: 5_000, varied: true},
	{name: "share/replay", threads: shareThreads, steps: 500, graph: 20},
}

type sharing struct {
	*bench.Run
	ctx      context.Context
	card     string
	metered  bool
	outcomes map[string]outcome
}

// An outcome is what one way of sharing achieved, for each of shareKernels.
type outcome struct {
	rates, latencies [][]float64
	memory           float64 // MiB; 0 if it is not known
}

func (s *sharing) compare(memoryBefore float64) {
	ours, err := s.measure(sharers, throughAtrium(s.Run), nil, memoryBefore, nil)
	if s.Fail("share", err) {
		return
	}
	s.baseline("contexts", sharers, ownContext(s.Run), nil)
	s.baseline("streams", 1, ownContext(s.Run), os.Environ()) // as many hardware queues as an executor has
	s.underMPS()

	for i, k := range shareKernels {
		result := summary(k.name, "launch/s", ours.rates[i])
		result.Lower = false
		result.Note = fmt.Sprintf("%d threads of %d multiply-adds; median round in µs: atrium %s",
			s.threads(k.threads), s.steps(k.steps), bench.Format(median(ours.latencies[i])))
		for _, name := range slices.Sorted(maps.Keys(s.outcomes)) {
			result.Against(name, median(s.outcomes[name].rates[i]))
			result.Note += fmt.Sprintf(", %s %s", name, bench.Format(median(s.outcomes[name].latencies[i])))
		}
		s.Add(result)
	}
	if ours.memory > 0 {
		result := summary("share/memory", "MiB", []float64{ours.memory})
		for name, o := range s.outcomes {
			if o.memory > 0 {
				result.Against(name, o.memory)
			}
		}
		s.Add(result)
	}
}

func (s *sharing) steps(onGPU int) int {
	few := max(onGPU/500, 10)
	return scale(s.Run, onGPU, few, few)
}

func (s *sharing) threads(onGPU int) int {
	few := min(onGPU, 4*shareThreads)
	return scale(s.Run, onGPU, few, few)
}

func (s *sharing) baseline(name string, processes int, t target, env []string) {
	if o, err := s.measure(processes, t, env, s.memory(), nil); !s.Fail("share "+name, err) {
		s.outcomes[name] = o
	}
}

func (s *sharing) underMPS() {
	if _, err := exec.LookPath(mpsControl); err != nil || !s.GPU() {
		s.LeaveOut("share mps", "it needs a GPU and "+mpsControl)
		return
	}
	before := s.memory()
	m, err := startMPS(s.ctx, s.card)
	if s.Fail("share mps", err) {
		return
	}
	defer m.stop()
	// The daemon shows its clients only our card.
	if o, err := s.measure(sharers, target{Device: "cuda:0"}, m.clientEnv(), before, m.checkServing); !s.Fail("share mps", err) {
		s.outcomes["mps"] = o
	}
}

// memory returns the MiB in use on the card. After a failure none is metered.
func (s *sharing) memory() float64 {
	if !s.metered {
		return 0
	}
	used, err := nvidiasmi.UsedMiB(s.ctx)
	s.metered = !s.Fail("share/memory", err)
	return float64(used[s.card])
}

// measure spreads the sharers over some processes. It calls check, if there is
// one, once they are connected.
func (s *sharing) measure(processes int, t target, env []string, memoryBefore float64, check func() error) (o outcome, err error) {
	workers, err := spawnTeam(s.ctx, processes, t, env)
	if err != nil {
		return o, err
	}
	defer workers.close()
	if check != nil {
		if err := check(); err != nil {
			return o, err
		}
	}
	for _, k := range shareKernels {
		if k.graph > 0 { // the last, whose graphs take memory of their own
			if now := s.memory(); s.metered {
				o.memory = now - memoryBefore
			}
		}
		j := job{
			Task: "loop", Size: s.threads(k.threads), Steps: s.steps(k.steps), Graph: k.graph, Varied: k.varied, Queues: sharers / processes, Rounds: 1, Samples: 7,
			Period: scale(s.Run, 60*time.Millisecond, 60*time.Millisecond, 5*time.Millisecond),
			Start:  time.Now().Add(scale(s.Run, 150*time.Millisecond, 150*time.Millisecond, 20*time.Millisecond)),
		}
		all, err := workers.do(j)
		if err != nil {
			return o, err
		}
		rates, latencies := make([]float64, j.Samples), []float64{}
		for _, f := range all {
			for i, count := range f["counts"] {
				rates[i%j.Samples] += count * float64(max(j.Graph, 1)) / j.Period.Seconds()
			}
			latencies = append(latencies, f["us"]...)
		}
		o.rates, o.latencies = append(o.rates, rates), append(o.latencies, latencies)
	}
	return o, nil
}

// A spinner launches the kernel spin and checks what it did.
type spinner struct {
	queue
	out, runs *vector
	args      atriumArgsSpin
	launches  int
	next      func() error // queues a launch, or a graph of them
	each      int          // launches in that
}

func newSpinner(s side, j job, highPriority bool) (*spinner, error) {
	q, v, err := prepare(s, highPriority, false, j.Size, 1)
	if err != nil {
		return nil, err
	}
	p := &spinner{queue: q, out: v[0], runs: v[1], args: atriumArgsSpin{v[0].device, v[1].device, int32(j.Steps), 1, 1}, each: max(j.Graph, 1)}
	args := p.args
	p.next = func() error {
		if j.Varied {
			args.steps = p.args.steps + rand.Int32N(10) // which spin rounds down again
		}
		return q.launch(&atriumKernelSpin, j.Size, unsafe.Pointer(&args))
	}
	if j.Graph > 0 {
		p.next, err = q.capture(j.Graph, &atriumKernelSpin, j.Size, unsafe.Pointer(&p.args))
	}
	return p, err
}

// round launches n times and waits. It returns when it ended, and the µs that it took.
func (s *spinner) round(n int) (time.Time, float64, error) {
	began := time.Now()
	for range n {
		if err := s.next(); err != nil {
			return began, 0, err
		}
	}
	s.launches += n * s.each
	err := s.wait()
	now := time.Now()
	return now, bench.In(time.Microsecond, now.Sub(began)), err
}

func (s *spinner) verify() error {
	return errors.Join(expect(s, "steps", s.out, float32(s.args.steps)), expect(s, "launches", s.runs, float32(s.launches)))
}

// loop launches and waits on each of some queues. For each it gives the count
// of rounds in every period after the start, and their median time.
func (w *worker) loop(j job) (figures, error) {
	f := figures{"counts": make([]float64, j.Queues*j.Samples), "us": make([]float64, j.Queues)}
	var group errgroup.Group
	for i := range j.Queues {
		group.Go(func() error {
			s, err := newSpinner(w.side, j, false)
			if err != nil {
				return err
			}
			counts, times, end := f["counts"][i*j.Samples:][:j.Samples], make([]float64, 0, 1<<16), j.end()
			for now := (time.Time{}); now.Before(end); {
				var took float64
				if now, took, err = s.round(j.Rounds); err != nil {
					return err
				}
				if now.Before(j.Start) {
					continue
				}
				times = append(times, took)
				if now.Before(end) {
					counts[now.Sub(j.Start)/j.Period]++
				}
			}
			f["us"][i] = median(times)
			return s.verify()
		})
	}
	err := group.Wait()
	return f, err
}
