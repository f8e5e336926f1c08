package emulated

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/runtime/device"
	"github.com/atrium-gpu/atrium/internal/testing/devicetest"
	"github.com/atrium-gpu/atrium/internal/testing/testenv"
)

func openAt(t *testing.T, space device.Space, options string) devicetest.Device {
	testenv.Tool(t, "cc")
	m, err := OpenMemory(0, space, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	c, err := OpenContext(space, options)
	if err != nil {
		t.Fatal(err)
	}
	return devicetest.Device{Memory: m, Context: c, Space: space, Kernels: devicetest.KernelsC}
}

func fixture(t *testing.T, options string) *devicetest.Fixture {
	return devicetest.NewFixture(t, openAt(t, devicetest.NewSpace(), options))
}

func source(code string) device.Image {
	return device.Image{Name: "test.c", Format: device.C, Code: []byte("#include <stdint.h>\n" + code)}
}

func TestSuite(t *testing.T) { devicetest.Run(t, openAt(t, devicetest.NewSpace(), "")) }

func TestSuiteWithDelays(t *testing.T) {
	devicetest.Run(t, openAt(t, devicetest.NewSpace(), "delay=200us,seed=7"))
}

func TestFault(t *testing.T) {
	devicetest.RunFault(t, func(space device.Space) devicetest.Device { return openAt(t, space, "") })
}

func TestSpaceMustBeFree(t *testing.T) {
	f := fixture(t, "")
	_, err := OpenContext(f.Space, "")
	f.Refuses("a space that is taken", err, "not free", fmt.Sprintf("%#x", f.Space.Base))
}

func TestMemoryIsLimitedAndNotZero(t *testing.T) {
	f := fixture(t, "memory=6MiB")
	addr := f.Alloc(2 * device.Granule)
	if bytes.Equal(f.Read(addr, 512), make([]byte, 512)) {
		t.Error("new memory is zero")
	}
	if _, err := f.Memory.Create(addr+2*device.Granule, 2*device.Granule); !errors.Is(err, device.ErrNoMemory) {
		t.Errorf("going past the limit: %v", err)
	}
	_, err := f.Memory.Create(addr+device.Granule, device.Granule)
	f.Refuses("two pieces at one address", err, "overlap")
	if free := f.Memory.Info().Free; free != device.Granule {
		t.Errorf("%d bytes are free", free)
	}
}

func TestKernelSeesItsReach(t *testing.T) {
	f := fixture(t, "")
	m := f.Load(source(`
		typedef struct { uint32_t grid[3], block[3]; uint64_t first, last, lo, hi; const uint64_t *ranges; uint64_t count; } launch;
		void echo(uint64_t *const *out, const launch *l) {
			uint64_t *p = *out;
			*p++ = l->lo, *p++ = l->hi, *p++ = l->count;
			for (uint64_t i = 0; i < 2*l->count; i++) *p++ = l->ranges[i];
		}`))
	addr := f.Alloc(device.Granule)
	l := f.Launch(m, "echo", 1, 1, addr)
	if _, known := l.Function.Params(); known {
		t.Error("parameters that the module does not describe are known")
	}
	l.Reach = []device.Range{device.RangeAt(50, 10), device.RangeAt(10, 10), device.RangeAt(40, 0), device.RangeAt(20, 5), device.RangeAt(12, 2)}
	f.Must(f.Stream.Launch(l))
	var got [7]uint64
	_, err := binary.Decode(f.Read(addr, 56), binary.LittleEndian, &got)
	f.Must(err)
	if want := [...]uint64{f.Space.Base, f.Space.Base + f.Space.Size, 2, 10, 25, 50, 60}; got != want {
		t.Errorf("the kernel sees %v, want %v", got, want)
	}
}

func TestModulesStayApart(t *testing.T) {
	f := fixture(t, "")
	out, at := f.Word()
	for i := range uint64(3) {
		m := f.Load(source(fmt.Sprintf("void which(uint64_t *const *out) { **out = %d; }", i+1)))
		f.Must(f.Stream.Launch(f.Launch(m, "which", 1, 1, at)))
		f.Wait(f.Stream)
		if got := atomic.LoadUint64(out); got != i+1 {
			t.Errorf("module %d ran in place of %d", got, i+1)
		}
	}
}

func TestBadModules(t *testing.T) {
	f := fixture(t, "")
	_, err := f.Load(source("void k(void) {} const uint32_t k_params[] = {9, 0, 4};")).Function("k")
	f.Refuses("a short table of parameters", err, "k_params")
	_, err = f.Context.Load(source("void absent(void); void k(void) { absent(); }"))
	f.Refuses("an undefined function", err, "absent")
	built, err := f.Context.Compile(devicetest.KernelsC)
	f.Must(err)
	built.Code = built.Code[:len(built.Code)/2]
	_, err = f.Context.Load(built)
	f.Refuses("half a shared object", err, "not a whole")
	t.Setenv("PATH", t.TempDir())
	_, err = f.Context.Compile(devicetest.KernelsC)
	f.Refuses("no compiler", err, "install gcc")
}

func TestCacheBuildsOnce(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", home)
	var builds atomic.Int32
	get := func() {
		object, err := cached("key", func() ([]byte, error) {
			builds.Add(1)
			time.Sleep(5 * time.Millisecond)
			return []byte("object"), nil
		})
		if err != nil || string(object) != "object" {
			t.Errorf("got %q, %v", object, err)
		}
	}
	var group sync.WaitGroup
	for range 8 {
		group.Go(get)
	}
	group.Wait()
	if builds.Load() != 1 {
		t.Errorf("8 callers built it %d times", builds.Load())
	}
	if err := os.Truncate(filepath.Join(home, "atrium", "emulated", "key"), 35); err != nil {
		t.Fatal(err)
	}
	if get(); builds.Load() != 2 {
		t.Error("a damaged entry was not built again")
	}
}

func TestOptions(t *testing.T) {
	o, err := parseOptions("delay=1ms, seed=3,memory=64M,fail=map:2")
	if err != nil || o.delay != time.Millisecond || o.seed != 3 || o.memory != 64<<20 || o.failures[0].call != "Map" {
		t.Errorf("got %+v, %v", o, err)
	}
	for _, bad := range []string{"delay=1", "delay=-1s", "seed=x", "memory=", "memory=lots", "memory=99999999T", "fail=Map", "fail=Map:0", "fail=Nap:1", "speed=2"} {
		if err := CheckOptions(bad); err == nil || !strings.Contains(err.Error(), bad) {
			t.Errorf("%s: %v", bad, err)
		}
	}
}

func TestEveryMethodCanBeNamed(t *testing.T) {
	for _, typ := range []reflect.Type{
		reflect.TypeFor[device.Memory](), reflect.TypeFor[device.Context](),
		reflect.TypeFor[device.Module](), reflect.TypeFor[device.Stream](),
	} {
		for m := range typ.Methods() {
			exempt := []string{"Info", "Attributes", "Branch", "NewGraph", "Drained", "LaunchAndSignal", "Replay"} // these have no error, or fail with Launch
			if !slices.Contains(exempt, m.Name) && !slices.Contains(calls, m.Name) {
				t.Errorf("%s.%s cannot be made to fail", typ, m.Name)
			}
		}
	}
}

// Each call fails once, has no effect when it does, and works when it is made again.
func TestInjectedFailures(t *testing.T) {
	options := "fail=" + strings.Join(calls, ":1,fail=") + ":1"
	t.Cleanup(func() { parsed.Delete(options) })
	d := openAt(t, devicetest.NewSpace(), options)
	host, _ := fixture(t, "").Pinned(1 << 16)
	var tried []string
	twice := func(name string, call func() error) {
		t.Helper()
		tried = append(tried, name)
		if err := call(); !errors.Is(err, errInjected) || !strings.Contains(err.Error(), name) {
			t.Fatalf("the first %s: %v", name, err)
		}
		if err := call(); err != nil {
			t.Fatalf("the second %s: %v", name, err)
		}
	}
	var (
		c, addr = d.Context, d.Space.Base
		h       device.Handle
		file    *os.File
		at      uint64
		m       device.Module
		fn      device.Function
		s       device.Stream
		one     = [3]uint32{1, 1, 1}
	)
	twice("Bind", c.Bind)
	twice("Create", func() (err error) { h, err = d.Memory.Create(addr, device.Granule); return })
	twice("Export", func() (err error) { file, err = d.Memory.Export(h); return })
	defer file.Close()
	twice("Map", func() error { return c.Map(addr, device.Granule, file) })
	twice("Pin", func() (err error) { at, err = c.Pin(host); return })
	twice("Compile", func() (err error) { _, err = c.Compile(d.Kernels); return })
	twice("Load", func() (err error) { m, err = c.Load(d.Kernels); return })
	twice("Function", func() (err error) { fn, err = m.Function("count"); return })
	twice("Variable", func() (err error) { _, err = m.Variable("count_params"); return })
	twice("NewStream", func() (err error) { s, err = c.NewStream(false); return })
	twice("StartTimer", s.StartTimer)
	twice("Fill", func() error { return s.Fill(addr, 4, []byte{0}) })
	twice("Upload", func() error { return s.Upload(addr, []byte{6}) })
	twice("Launch", func() error {
		return s.Launch(&device.Launch{Function: fn, Grid: one, Block: one, Params: binary.LittleEndian.AppendUint64(nil, addr)})
	})
	twice("Copy", func() error { return s.Copy(addr+4, addr, 4) })
	twice("Download", func() error { return s.Download(host[8:12], addr+4) })
	twice("Signal", func() error { return s.Signal(unsafe.Pointer(&host[0]), at, 1) })
	twice("StopTimer", s.StopTimer)
	twice("Elapsed", func() (err error) { _, err = s.Elapsed(); return })
	twice("Synchronize", s.Synchronize)
	twice("Err", s.Err)
	if host[0] != 1 || host[8] != 7 {
		t.Errorf("the work gave %v", host[:12])
	}
	twice("Close", s.Close)
	twice("Unload", m.Unload)
	twice("Unpin", func() error { return c.Unpin(host) })
	twice("Unmap", func() error { return c.Unmap(addr, device.Granule) })
	twice("Destroy", func() error { return d.Memory.Destroy(h) })
	if len(tried) != len(calls) {
		t.Errorf("tried %v of %v", tried, calls)
	}
}
