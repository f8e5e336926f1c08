// Package compute is the workload that measures block kernels: package compute
// beside CUB or Go's sort, and the tiled examples beside CUDA C++.
package compute

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/tool/bench"
)

type sizes struct {
	items                  int
	multiplied, transposed int // the sides of square matrices
	rounds                 int
	calls                  int // in a round, back to back, so that the time to start one does not count
}

func sizesFor(r *bench.Run) sizes {
	switch {
	case r.Quick:
		return sizes{1 << 14, 32, 64, 1, 1}
	case r.GPU():
		return sizes{1 << 26, 2048, 8192, 11, 10}
	case r.Device == "cpu":
		return sizes{1 << 22, 256, 2048, 5, 1}
	}
	return sizes{1 << 18, 128, 512, 3, 1}
}

// A trial is one case, with its input in place.
type trial struct {
	name, unit, peer string
	work             float64      // of a call, in the unit's billions
	reset            func() error // if not nil, restores the input, so a round has one call
	call             func() error
	verify           func() bool
}

// Run measures every case.
func Run(ctx context.Context, r *bench.Run) error {
	c, err := atrium.OpenWith(ctx, atrium.Options{Socket: r.Socket, Device: r.Device, Name: "bench", RequireServer: true})
	if err != nil {
		return err
	}
	defer c.Close()
	f, err := c.NewFlow()
	if err != nil {
		return err
	}
	s := sizesFor(r)
	var peers map[string][]float64
	if nvcc, found := findNVCC(); r.GPU() && found {
		r.Logf("building CUB's side with %s", nvcc)
		peers, err = runBaselines(ctx, nvcc, r.Device, s)
		r.Fail("compute baselines", err)
	} else {
		r.LeaveOut("compute beside CUB and CUDA C++", "it needs a GPU and nvcc")
	}
	trials, err := newTrials(f, s)
	if err != nil {
		return err
	}
	for _, t := range trials {
		result, err := t.measure(ctx, f, s)
		if r.Fail(result.Workload, err) {
			continue
		}
		if peers != nil {
			result.Against(t.peer, t.work/bench.Quantile(peers[t.name], 0.5))
		}
		r.Add(result)
		if t.name == "sort" && r.Device == "cpu" {
			t.name = "sort-one-core"
			r.Fail("compute/"+t.name, t.besideGo(ctx, r, f, s))
		}
	}
	return nil
}

func (t trial) measure(ctx context.Context, f *atrium.Flow, s sizes) (bench.Result, error) {
	result := bench.Result{Workload: "compute/" + t.name, Unit: t.unit}
	var rates []float64
	for range 1 + s.rounds {
		// As in the baselines, the clock starts behind a call, with the buffers on the device.
		if err := t.call(); err != nil {
			return result, err
		}
		if t.reset != nil {
			if err := t.reset(); err != nil {
				return result, err
			}
			s.calls = 1
		}
		elapsed, err := f.Time(ctx, func() (err error) {
			for i := 0; i < s.calls && err == nil; i++ {
				err = t.call()
			}
			return err
		})
		if err != nil {
			return result, err
		}
		rates = append(rates, t.work*float64(s.calls)/elapsed.Seconds())
	}
	if !t.verify() {
		return result, errors.New("the result is wrong")
	}
	result.Value, result.Spread = bench.Summarize(rates[1:]) // the first warms up
	return result, nil
}

// besideGo measures the sort on one core, beside slices.Sort.
func (t trial) besideGo(ctx context.Context, r *bench.Run, f *atrium.Flow, s sizes) error {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	result, err := t.measure(ctx, f, s)
	if err != nil {
		return err
	}
	keys := make([]uint32, s.items)
	var rates []float64
	for range s.rounds {
		for i := range keys {
			keys[i] = item(i)
		}
		start := time.Now()
		slices.Sort(keys)
		rates = append(rates, t.work/time.Since(start).Seconds())
	}
	result.Against("slices.sort", bench.Quantile(rates, 0.5))
	r.Add(result)
	return nil
}
