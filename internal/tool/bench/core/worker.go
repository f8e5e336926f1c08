package core

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/child"
	"github.com/atrium-gpu/atrium/internal/tool/bench"
)

// A target says how a worker reaches the device. With no socket it makes a
// context of its own.
type target struct {
	Socket, Device, Protocol string
}

// A job is a task and its measures. Each task uses some of them.
type job struct {
	Task    string
	Size    int  // elements, threads or buffers
	Steps   int  // of the kernel spin
	Graph   int  // how many launches of it are replayed as one; 0 for plain launches
	Varied  bool // its arguments change at random
	Queues  int
	Warm    int // rounds that are not timed
	Samples int
	Rounds  int       // in a sample
	Start   time.Time // so that many workers run at once
	Period  time.Duration
}

// figures are a task's samples, by name.
type figures map[string][]float64

type answer struct {
	Figures figures
	Error   string
}

// A worker is a process that does jobs, one at a time.
type worker struct {
	ctx    context.Context
	target target
	side   side
	others []side // held open by the task crowd
}

var tasks = map[string]func(*worker, job) (figures, error){
	"first": (*worker).firstResult, "latency": (*worker).latency, "crowd": (*worker).crowd,
	"loop": (*worker).loop, "periodic": (*worker).periodic, "churn": (*worker).churn,
	"pooled": (*worker).pooled, "driver": (*worker).driverAllocators, "trace": (*worker).trace, "crowded": (*worker).crowdedHeap,
	"add": (*worker).vectorAdd, "stencil": (*worker).stencil, "scatter": (*worker).scatter,
}

const workerRole = "bench"

func init() { child.Assume(workerRole, serve) }

// serve is the life of a worker process: it receives a target and then jobs, and
// answers each, until the link closes.
func serve(parent *child.Link) int {
	w := &worker{ctx: context.Background()}
	if parent.Receive(&w.target) != nil {
		return 1
	}
	for j := (job{}); parent.Receive(&j) == nil; j = (job{}) {
		var a answer
		var err error
		if a.Figures, err = w.do(j); err != nil {
			a = answer{Error: err.Error()}
		}
		_ = parent.Send(a) // if the parent has gone, Receive fails too
	}
	if w.side != nil {
		_ = w.side.close()
	}
	return 0
}

func (w *worker) do(j job) (figures, error) {
	task := tasks[j.Task]
	if task == nil || (w.side == nil) != (j.Task == "first") {
		return nil, fmt.Errorf("a worker cannot do %q now", j.Task)
	}
	return task(w, j)
}

// firstResult opens the worker's side, and times that up to a kernel's result.
func (w *worker) firstResult(job) (_ figures, err error) {
	began := time.Now()
	w.side, err = w.connect()
	return figures{"ms": {bench.In(time.Millisecond, time.Since(began))}}, err
}

// connect opens a side and gets one result from it.
func (w *worker) connect() (s side, err error) {
	if w.target.Socket == "" {
		s, err = openDirect(w.target)
	} else {
		s, err = openShared(w.ctx, w.target)
	}
	if err != nil {
		return nil, err
	}
	if err := tickOnce(s); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func tickOnce(s side) error {
	q, v, err := prepare(s, false, true, 1)
	if err != nil {
		return err
	}
	runs := v[0]
	args := atriumArgsTick{runs.device}
	if err := errors.Join(q.launch(&atriumKernelTick, 1, unsafe.Pointer(&args)), q.download(runs, 0, 1), q.wait()); err != nil {
		return err
	}
	if runs.host[0] != 1 {
		return fmt.Errorf("wrong result: one launch was counted as %v", runs.host[0])
	}
	return nil
}

// sample calls round j.Warm times, and then returns j.Samples means of j.Rounds calls.
func (j job) sample(unit time.Duration, round func(n int) error) ([]float64, error) {
	n := 0
	repeat := func(count int) error {
		for end := n + count; n < end; n++ {
			if err := round(n); err != nil {
				return err
			}
		}
		return nil
	}
	if err := repeat(j.Warm); err != nil {
		return nil, err
	}
	samples := make([]float64, j.Samples)
	for i := range samples {
		began := time.Now()
		if err := repeat(j.Rounds); err != nil {
			return nil, err
		}
		samples[i] = bench.In(unit, time.Since(began)) / float64(j.Rounds)
	}
	return samples, nil
}

// rounds is how often sample calls its function.
func (j job) rounds() int { return j.Warm + j.Samples*j.Rounds }

// end is when a job that runs by the clock is over.
func (j job) end() time.Time { return j.Start.Add(time.Duration(j.Samples) * j.Period) }
