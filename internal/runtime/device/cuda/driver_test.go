package cuda

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atrium-gpu/atrium/internal/runtime/device"
	"github.com/atrium-gpu/atrium/internal/testing/devicetest"
	"github.com/atrium-gpu/atrium/internal/testing/testenv"
)

// withDriver runs the test again in a process whose libcuda has the given
// functions, and all the others as ones that do nothing. It reports whether
// this is that process. A function given as "" is left out.
func withDriver(t *testing.T, functions map[*proc]string) bool {
	if devicetest.IsChild() {
		return true
	}
	c := "#include <stdlib.h>\n#include <string.h>\nstatic __thread long current;\n"
	for _, p := range procs {
		if body, given := functions[p]; !given {
			c += fmt.Sprintf("int %s() { return 0; }\n", p.symbol)
		} else if body != "" {
			c += fmt.Sprintf("int %s%s\n", p.symbol, body)
		}
	}
	dir := t.TempDir()
	cc := exec.Command(testenv.Tool(t, "cc"), "-shared", "-fPIC", "-x", "c", "-", "-o", filepath.Join(dir, "libcuda.so.1"))
	cc.Stdin = strings.NewReader(c)
	for _, cmd := range []*exec.Cmd{cc, devicetest.Child(t, "LD_LIBRARY_PATH="+dir, "CUDA_MODULE_LOADING=", "CUDA_DEVICE_MAX_CONNECTIONS=4")} {
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	return false
}

func TestStubIsRecognised(t *testing.T) {
	if withDriver(t, map[*proc]string{cuInit: "() { return 34; }", cuGetErrorName: "() { return 34; }"}) {
		if _, err := OpenMemory(0); !errors.Is(err, ErrStub) {
			t.Error(err)
		}
	}
}

func TestASystemThatIsNotReadyIsRecognised(t *testing.T) {
	if withDriver(t, map[*proc]string{cuInit: "() { return 802; }"}) {
		if _, err := GPUs(); !errors.Is(err, ErrNotReady) {
			t.Error(err)
		}
	}
}

func TestExclusiveProcessModeIsRecognised(t *testing.T) {
	exclusive := maps.Clone(oneGPU)
	exclusive[cuDeviceGetAttribute] = "(int *v, int which) { *v = which == 20 ? 3 : which == 75 ? 9 : which > 100; return 0; }"
	if withDriver(t, exclusive) {
		if gpus, err := GPUs(); err != nil || !gpus[0].Exclusive || gpus[0].Unfit != nil {
			t.Error(gpus, err)
		}
	}
}

func TestOldDriver(t *testing.T) {
	if withDriver(t, map[*proc]string{cuStreamWriteValue64: ""}) {
		if _, err := GPUs(); err == nil || !strings.Contains(err.Error(), "lacks cuStreamWriteValue64_v2") {
			t.Error(err)
		}
	}
}

// oneGPU is a driver of CUDA 12.0 that runs nothing.
var oneGPU = map[*proc]string{
	cuInit: `() { return strcmp(getenv("CUDA_MODULE_LOADING"), "EAGER") || strcmp(getenv("CUDA_DEVICE_MAX_CONNECTIONS"), "4"); }`,

	cuDriverGetVersion:            "(int *v) { *v = 12000; return 0; }",
	cuDeviceGetCount:              "(int *n) { *n = 1; return 0; }",
	cuDeviceGetAttribute:          "(int *v, int which) { *v = which == 75 ? 9 : which > 100; return 0; }",
	cuMemGetAllocationGranularity: "(long *n) { *n = 2 << 20; return 0; }",
	cuDevicePrimaryCtxRetain:      "(long *c) { *c = 1; return 0; }",
	cuCtxSetCurrent:               "(long c) { current = c; return 0; }",
	cuMemAddressReserve:           "(long *at) { *at = 0x480000000000; return 0; }",
	cuStreamCreateWithPriority:    "(long *s) { *s = 1; return 0; }",
	cuLibraryLoadData: `(long *m, char *code, int *options, char **values) {
		if (strstr(code, ".version 7")) return 0;
		long size = (long)values[1] - 1;
		memset(values[0], 'x', size < 100000 ? size : 100000);
		return 222; }`,
	cuFuncGetAttribute: "(int *v) { *v = 256; return 0; }",
	cuFuncGetParamInfo: "",
	cuLaunchKernel:     "() { return current ? 0 : 201; }",
	cuStreamQuery:      "() { return 700; }",
}

func TestGPUsThatDiffer(t *testing.T) {
	driver := maps.Clone(oneGPU)
	maps.Copy(driver, map[*proc]string{
		cuDeviceGetCount:              "(int *n) { *n = 5; return 0; }",
		cuDeviceGet:                   "(int *gpu, int i) { *gpu = i; return 0; }",
		cuDeviceGetName:               `(char *name, int n, int gpu) { strcpy(name, gpu == 1 ? "NVIDIA H100 MIG 1g.10gb" : "NVIDIA H100"); return 0; }`,
		cuMemGetAllocationGranularity: "(long *n, int *prop) { int gpu = prop[3]; *n = gpu == 2 ? 1 << 16 : gpu == 3 ? 1 << 29 : 1 << 21; return 0; }",
		cuDeviceGetAttribute:          "(int *v, int which, int gpu) { *v = which == 75 ? 9 : which == 122 ? gpu != 4 : which > 100; return 0; }",
	})
	if !withDriver(t, driver) {
		return
	}
	gpus, err := GPUs()
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []struct{ prefix, unfit string }{
		{"GPU-", "<nil>"}, {"MIG-", "<nil>"}, {"GPU-", "<nil>"}, {"GPU-", "units of 536870912 bytes"}, {"GPU-", "cannot write 64-bit values"},
	} {
		if g := gpus[i]; !strings.HasPrefix(g.UUID, want.prefix) || !strings.Contains(fmt.Sprint(g.Unfit), want.unfit) {
			t.Errorf("GPU %d is %s and unfit by %v; want %+v", i, g.UUID, g.Unfit, want)
		}
	}
}

func TestWithoutAGPU(t *testing.T) {
	if !withDriver(t, oneGPU) {
		return
	}
	space := devicetest.NewSpace()
	c, err := OpenContext(0, space)
	if err != nil {
		t.Fatal(err)
	}
	f := devicetest.NewFixture(t, devicetest.Device{Context: c, Space: space, Kernels: devicetest.KernelsPTX})
	_, err = OpenContext(0, devicetest.NewSpace())
	f.Refuses("a reservation at another address", err, "not free", "0x480000000000")
	_, err = c.Load(device.Image{Name: "new.ptx", Format: device.PTX, Code: []byte(".version 8.5\n")})
	f.Refuses("new PTX", err, "new.ptx", "PTX 8.5", "CUDA 12.0", "up to 8.0")
	if n := strings.Count(err.Error(), "xxxx"); n != 25000 {
		t.Errorf("%d of the log's 100000 bytes came back", 4*n)
	}
	f.Refuses("a block too large for its kernel", f.Stream.Launch(f.Launch(f.Module, "nothing", 1, 512)), "512", "256")
	if err := f.Stream.Err(); !errors.Is(err, device.ErrLost) {
		t.Errorf("after a fault: %v", err)
	}
	l := f.Launch(f.Module, "count", 1, 1, space.Base)
	if params, known := l.Function.Params(); !known || len(params) != 1 {
		t.Errorf("an old driver gives the parameters %v, %v", params, known)
	}
	f.Must(c.Bind())
	f.Must(cuCtxSetCurrent.call(0))
	f.Must(f.Stream.Launch(l))
	checkNoAllocation(f, space.Base)
}

// A call through the primary context, such as one that gives a kernel more shared memory, leaves that current.
func TestABranchMakesItsOwnEvents(t *testing.T) {
	driver := maps.Clone(oneGPU)
	maps.Copy(driver, map[*proc]string{
		cuCtxFromGreenCtx: "(long *c) { *c = 2; return 0; }",
		cuEventCreate:     "(long *event) { *event = current; return 0; }",
		cuEventRecord:     "(long event) { return event == 2 ? 0 : 400; }",
	})
	if !withDriver(t, driver) {
		return
	}
	c, err := OpenContext(0, device.Space{})
	if err != nil {
		t.Fatal(err)
	}
	s, err := c.Branch().NewStream(false)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(c.Bind(), s.StartTimer(), s.StopTimer()); err != nil {
		t.Error(err)
	}
}
