package core

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/runtime/shm"
	"github.com/atrium-gpu/atrium/internal/testing/servertest"
	"github.com/atrium-gpu/atrium/internal/tool/bench"
	"github.com/atrium-gpu/atrium/kernel/abi"
)

// measure gives each result's baselines, as words.
func measure(t *testing.T, device string, workloads ...bench.Workload) (bench.Report, map[string]string) {
	s := servertest.Start(t, device)
	report := bench.Measure(t.Context(), bench.Options{Socket: s.Socket, Device: device, Quick: true}, workloads...)
	got := map[string]string{}
	for _, r := range report.Results {
		got[r.Workload] = strings.Join(slices.Sorted(maps.Keys(r.Baselines)), " ")
	}
	return report, got
}

func TestEveryWorkloadOnEmulated(t *testing.T) {
	report, got := measure(t, "emulated:0", Share(t.Context()), Launch, Alloc, Coherence)
	protocols := "batch lazy pinned"
	if shm.ProbeTracking() != nil {
		protocols = "pinned"
	}
	want := map[string]string{
		"share/long": "contexts streams", "share/short": "contexts streams", "share/full": "contexts streams",
		"share/varied": "contexts streams", "share/replay": "contexts streams", "share/priority": "solo",
		"launch/empty": "in-process", "launch/allocations": "", "launch/first-result": "context", "launch/idle": "",
		"alloc/pooled": "", "alloc/reserved": "live", "alloc/crowded": "hundredth",
		"coherence/add": protocols, "coherence/stencil": protocols, "coherence/scatter": protocols,
	}
	if !maps.Equal(got, want) || report.Err() != nil {
		t.Errorf("got %v\nwant %v\nfailures: %v", got, want, report.Failures)
	}
}

func TestCPUSaysWhatItLeavesOut(t *testing.T) {
	report, got := measure(t, "cpu", Share(t.Context()), Launch, Coherence)
	if len(got) != 4 || len(report.LeftOut) != 3 || report.Err() != nil {
		t.Errorf("got %+v", report)
	}
}

// With every launch dropped, each task must notice.
func TestWrongResultsAreCaught(t *testing.T) {
	w := &worker{ctx: t.Context(), side: idleSide{}}
	for _, task := range []string{"latency", "loop", "periodic", "add", "stencil", "scatter"} {
		_, err := w.do(job{Task: task, Size: 1024 * pageWords, Steps: 10, Queues: 1, Samples: 1, Rounds: 1, Period: 1, Start: time.Now()})
		if err == nil || !strings.Contains(err.Error(), "wrong result") {
			t.Errorf("%s: %v", task, err)
		}
	}
}

// No cache of equal sizes can serve the workload, and every allocator gets the same one.
func TestMixedSizes(t *testing.T) {
	var runs [2][]int
	for i := range runs {
		live := 0
		times, err := mixedSizes(job{Size: 16, Samples: 3, Rounds: 200}, func(size int) (int, error) {
			runs[i], live = append(runs[i], size), live+1
			return size, nil
		}, func(int) error { live--; return nil })
		if err != nil || len(times) != 3 || live != 0 {
			t.Fatalf("%v, %v, with %d buffers left", times, err, live)
		}
	}
	sizes := slices.Compact(slices.Sorted(slices.Values(runs[0])))
	if !slices.Equal(runs[0], runs[1]) || len(sizes) < 550 || sizes[0] < 512 || sizes[len(sizes)-1] > 1<<20 {
		t.Errorf("the sizes are %v and %v", runs[0], runs[1])
	}
}

func TestWorkerDeathIsAnError(t *testing.T) {
	p, err := spawn(t.Context(), target{Socket: servertest.Start(t, "cpu").Socket}, nil)
	if err != nil {
		t.Fatal(err)
	}
	p.Kill()
	if _, err := p.do(job{Task: "crowd"}); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Error(err)
	}
}

// The daemon here is a script that keeps to the commands of NVIDIA's.
func TestMPSIsPrivateAndEnds(t *testing.T) {
	tools := t.TempDir()
	const script = `#!/bin/sh
		cd "$CUDA_MPS_PIPE_DIRECTORY" || exit 1
		if [ "$1" = -f ]; then
			[ "$CUDA_VISIBLE_DEVICES" = GPU-a ] || { echo no such card; exit 1; }
			touch control; until [ -e quit ]; do sleep 0.01; done
		else read -r command; touch "$command"; fi`
	if err := os.WriteFile(filepath.Join(tools, mpsControl), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", tools+":"+os.Getenv("PATH"))
	t.Setenv("CUDA_MPS_PIPE_DIRECTORY", tools)
	if _, err := startMPS(t.Context(), "GPU-b"); err == nil || !strings.Contains(err.Error(), "no such card") {
		t.Errorf("a daemon that ends at once: %v", err)
	}
	m, err := startMPS(t.Context(), "GPU-a")
	if err != nil {
		t.Fatal(err)
	}
	if m.checkServing() == nil {
		t.Error("a daemon with no server passes as serving")
	}
	m.stop()
	if _, err := os.Stat(m.dir); err == nil || !m.daemon.ProcessState.Success() || slices.Contains(m.clientEnv(), "CUDA_MPS_PIPE_DIRECTORY="+tools) {
		t.Errorf("the daemon ended with %v, left its folder, or used another's", m.daemon.ProcessState)
	}
}

// An idleSide drops every launch.
type idleSide struct{}

func (idleSide) vector(n int, _ bool) (*vector, error) {
	s := make([]float32, n)
	return &vector{host: s, device: s}, nil
}
func (idleSide) queue(bool) (queue, error)                     { return idleSide{}, nil }
func (idleSide) close() error                                  { return nil }
func (idleSide) launch(*abi.Kernel, int, unsafe.Pointer) error { return nil }
func (idleSide) capture(int, *abi.Kernel, int, unsafe.Pointer) (func() error, error) {
	return func() error { return nil }, nil
}
func (idleSide) upload(*vector, int, int) error    { return nil }
func (idleSide) download(*vector, int, int) error  { return nil }
func (idleSide) wait() error                       { return nil }
func (idleSide) read(v *vector) ([]float32, error) { return v.device, nil }
