package compiler

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/atrium-gpu/atrium/internal/nvrtc"
	"github.com/atrium-gpu/atrium/internal/runtime/client/modules"
	"github.com/atrium-gpu/atrium/internal/testing/randprog"
	"github.com/atrium-gpu/atrium/internal/testing/testenv"
	"github.com/atrium-gpu/atrium/kernel/abi"
)

var update = flag.Bool("update", false, "rewrite the committed sample of random programs")

// newModule makes a user's module, example.com/robot, that imports this checkout.
func newModule(t *testing.T, files map[string]string) string {
	t.Helper()
	testenv.Tool(t, "go")
	root, dir := testenv.Root(t), filepath.Join(t.TempDir(), "my robot")
	files["go.mod"] = strings.Replace(read(t, root, "go.mod"), "module "+modulePath, "module example.com/robot", 1) +
		"\nrequire " + modulePath + " v0.0.0\nreplace " + modulePath + " => \"" + root + "\"\n"
	files["go.sum"] = read(t, root, "go.sum")
	for name, text := range files {
		write(t, dir, name, text)
	}
	return dir
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func generate(t *testing.T, options Options) (warnings string) {
	t.Helper()
	var out bytes.Buffer
	options.Warnings = &out
	if err := Run(t.Context(), options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func command(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func withoutNVRTC(t *testing.T) { t.Setenv("ATRIUM_NVRTC", t.TempDir()) }

func needNVRTC(t *testing.T) *nvrtc.Compiler {
	t.Helper()
	c, err := nvrtc.Open()
	if err != nil {
		testenv.Missing(t, "%v", err)
	}
	return c
}

// TestUserModule generates and runs a program of another module. It holds random
// programs, which it runs as Go and on the emulated device, and a kernel that
// calls into a second package whose function has two bodies.
func TestUserModule(t *testing.T) {
	testenv.Tool(t, "cc")
	withoutNVRTC(t)
	count := 25
	if testenv.Long() {
		count = 300
	}
	programs, err := randprog.Source("main", 2, count)
	if err != nil {
		t.Fatal(err)
	}
	dir := newModule(t, map[string]string{
		"programs.go":     string(programs),
		"main.go":         read(t, "testdata", "robot.go"),
		"where/host.go":   "//go:build !atrium_gpu\n\npackage where\n\ntype Answer uint64\n\nfunc Am() Answer { return 1 }\n",
		"where/device.go": "//go:build atrium_gpu\n\npackage where\n\ntype Answer uint64\n\nfunc Am() Answer { return 2 }\n",
	})
	generate(t, Options{Dir: dir})
	t.Setenv("ATRIUM_SOCKET", filepath.Join(t.TempDir(), "s"))
	// The reference is not optimised: Go 1.26 for amd64 loses the high half of a variable in program 7.
	const lost = "atrium: kernel flood printed 3618 more times than one launch has room for; print from fewer threads\n"
	if got, want := command(t, dir, "go", "run", "-gcflags=-N", "-ldflags=-s -w", "."), lost+"host 1, device 2, 0 differences\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRandomSampleIsCurrent(t *testing.T) {
	want, err := randprog.Source("conformance", 1, 8)
	if err != nil {
		t.Fatal(err)
	}
	if *update {
		write(t, filepath.Join(testenv.Root(t), "internal/testing/conformance"), "programs.go", string(want))
	}
	if read(t, filepath.Join(testenv.Root(t), "internal/testing/conformance"), "programs.go") != string(want) {
		t.Error("conformance/programs.go is out of date; run this test with -update, then go generate")
	}
}

const scale = `package robot

import (
	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/kernel"
)

//atrium:kernel
func Scale(t kernel.Thread, x []float32) { x[t.Index()] *= 2 }

func run(f *atrium.Flow) error { return LaunchScale(f, 1, "a call that is out of date") }
`

func TestDrift(t *testing.T) {
	withoutNVRTC(t)
	dir := newModule(t, map[string]string{"scale.go": scale, goFile: generatedNotice + "\n\npackage robot\n\n<<<<<<< a bad merge"})
	stale := func() bool {
		err := Run(t.Context(), Options{Dir: dir, Check: true})
		if err != nil && !errors.Is(err, errStale) {
			t.Fatal(err)
		}
		return err != nil
	}
	if !stale() || !strings.Contains(read(t, dir, goFile), "a bad merge") {
		t.Fatal("a check must fail on a damaged launcher, and leave it alone")
	}
	warnings := generate(t, Options{Dir: dir})
	if !strings.Contains(warnings, "run on cpu and emulated but not on cuda: NVRTC not found") {
		t.Errorf("without NVRTC the warning is %q", warnings)
	}
	if stale() || !strings.Contains(read(t, dir, goFile), "func LaunchScale(f *atrium.Flow, n int, x []float32) error") {
		t.Fatalf("the launcher is not current:\n%s", read(t, dir, goFile))
	}

	if ptx := read(t, dir, ptxFile); !strings.Contains(ptx, "NVRTC was not found") || modules.Generated(&abi.Program{PTX: ptx}, false) != nil {
		t.Errorf("the PTX file must say why it has no code, and never be sent to a GPU: %q", ptx)
	}

	// PTX made elsewhere stays, and nothing is written that would leave it behind.
	ptx := string(ptxStamp(read(t, dir, cFile))) + ".version 8.0\n"
	write(t, dir, ptxFile, ptx)
	if warnings := generate(t, Options{Dir: dir}); warnings != "" || read(t, dir, ptxFile) != ptx {
		t.Errorf("current PTX was not kept; warnings: %q", warnings)
	}
	write(t, dir, "scale.go", strings.Replace(scale, "*= 2", "*= 3", 1))
	if !stale() {
		t.Error("a check passed after the kernel changed")
	}
	before := read(t, dir, cFile) + read(t, dir, goFile)
	err := Run(t.Context(), Options{Dir: dir})
	if err == nil || !strings.Contains(err.Error(), "install NVRTC, or delete that file") {
		t.Errorf("with PTX that cannot be made again: %v", err)
	}
	if read(t, dir, ptxFile) != ptx || read(t, dir, cFile)+read(t, dir, goFile) != before {
		t.Error("the PTX was lost, or no longer matches the other files")
	}
	if err := os.Remove(filepath.Join(dir, ptxFile)); err != nil {
		t.Fatal(err)
	}
	if generate(t, Options{Dir: dir}); stale() {
		t.Error("deleting the PTX did not let generation go on")
	}

	write(t, dir, "scale.go", "package robot\n")
	warnings = generate(t, Options{Dir: dir})
	if left, _ := filepath.Glob(filepath.Join(dir, "*atrium_gen*")); len(left) > 0 || !strings.Contains(warnings, "no kernels") {
		t.Errorf("with no kernels, %q remain and the warning is %q", left, warnings)
	}
}

func TestKeepsHandWrittenFiles(t *testing.T) {
	withoutNVRTC(t)
	dir := newModule(t, map[string]string{"scale.go": scale, cFile: "// mine\n"})
	err := Run(t.Context(), Options{Dir: dir})
	if err == nil || !strings.Contains(err.Error(), "was not written by atrium gen") || read(t, dir, cFile) != "// mine\n" {
		t.Errorf("got %v, and the file holds %q", err, read(t, dir, cFile))
	}
}

func TestMistakesInWhatToGenerate(t *testing.T) {
	withoutNVRTC(t)
	dir := newModule(t, map[string]string{"scale.go": scale, "other.go": "package robot\n", "empty/notes.txt": ""})
	generate(t, Options{Dir: dir})
	outside, bare, unreplaced, untidy := t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()
	write(t, outside, "scale.go", scale)
	write(t, bare, "scale.go", scale)
	write(t, bare, "go.mod", "module bare\n\ngo 1.26\n")
	write(t, untidy, "go.mod", "module untidy\n\ngo 1.26\n\nnonsense\n")
	write(t, untidy, "scale.go", scale)
	write(t, unreplaced, "go.mod", "module unreplaced\n\ngo 1.26\n\nrequire "+modulePath+" v0.0.0\n")
	write(t, unreplaced, "scale.go", scale)
	const clone = `; Atrium is not published.*\n\tgo mod edit -require \S+@v0.0.0 -replace \S+=../atrium\n\tgo mod tidy$`

	for name, c := range map[string]struct {
		dir, patterns, env, want string
	}{
		"no module":      {outside, "./...", "", `is not in a Go module; .* "go mod init NAME"`},
		"no modules":     {dir, ".", "GO111MODULE=off", "unset GO111MODULE"},
		"no go":          {dir, ".", "PATH=" + outside, "needs the go command, .*; install Go"},
		"no requirement": {bare, ".", "", `scale.go:5:2: no required module provides package \S*/kernel` + clone},
		"no scene":       {bare, modulePath + "/scene", "", `no required module provides package \S*/scene` + clone},
		"no replacement": {unreplaced, ".", "GOPROXY=off", `scale.go:5:2: missing go.sum entry [^;]*` + clone},
		"bad go.mod":     {untidy, ".", "", `^listing \.: go: errors parsing go.mod`},
		"no folder":      {dir, "./absent", "", `no Go package matches "./absent" .*; name a folder`},
		"no files":       {dir, "./empty", "", `no Go package matches "./empty" .*; name a folder`},
		"one of two":     {dir, ". ./empty/...", "", `no Go package matches "./empty/..."; name a folder`},
		"a file":         {dir, "other.go", "", "other.go is a file, .*; name its folder"},
	} {
		t.Run(name, func(t *testing.T) {
			if key, value, ok := strings.Cut(c.env, "="); ok {
				t.Setenv(key, value)
			}
			err := Run(t.Context(), Options{Dir: c.dir, Packages: strings.Fields(c.patterns)})
			if err == nil || !regexp.MustCompile(c.want).MatchString(err.Error()) {
				t.Errorf("got %v, want %s", err, c.want)
			}
		})
	}
	generate(t, Options{Dir: dir, Packages: []string{".", "./..."}, Check: true}) // nothing was lost
}

func TestOutputIsTheSameAnywhere(t *testing.T) {
	needNVRTC(t)
	one, other := newModule(t, map[string]string{"scale.go": scale}), newModule(t, map[string]string{"scale.go": scale})
	generate(t, Options{Dir: one})
	generate(t, Options{Dir: other})
	for _, name := range []string{goFile, cFile, ptxFile} {
		if text := read(t, one, name); text != read(t, other, name) || strings.Contains(text, testenv.Root(t)+"/") || !strings.HasPrefix(text, generatedNotice) {
			t.Errorf("%s depends on where it is generated, or is not marked", name)
		}
	}
}

const traversal = `package robot

import "github.com/atrium-gpu/atrium/kernel"

type Node struct {
	Low  [3]float32
	Next int32
}

type Tree struct{ Nodes []Node }

//atrium:export
func Walk(tree *Tree, axis int32) (sum float32, steps int) {
	var tally [3]float32
	for i := int32(0); i >= 0; steps++ {
		node := kernel.Load(tree.Nodes, i)
		tally[axis] += kernel.FMA(node.Low[axis], 2, 1) + node.Low[0]*node.Low[1]
		i = node.Next
	}
	return tally[0] + tally[1], steps
}

//atrium:kernel
func walk(t kernel.Thread, tree *Tree, out []float32) { out[t.Index()], _ = Walk(tree, int32(t.Index())) }
`

// TestPTXQuality checks what the speed of a traversal rests on.
func TestPTXQuality(t *testing.T) {
	needNVRTC(t)
	dir := newModule(t, map[string]string{"walk.go": traversal})
	generate(t, Options{Dir: dir})
	ptx := read(t, dir, ptxFile)
	for text, want := range map[string]int{"ld.global.nc.v4": 1, "fma.rn.f32": 1, ".maxntid 128": 1, ".local": 0, "ld.u64": 0, "trap": 0} {
		if got := strings.Count(ptx, text); got != want {
			t.Errorf("the PTX has %q %d times, want %d", text, got, want)
		}
	}
}

func TestHeader(t *testing.T) {
	dir := newModule(t, map[string]string{"walk.go": traversal})
	generate(t, Options{Dir: dir, Packages: []string{"."}, Header: filepath.Join(dir, "robot.cuh")})
	if _, err := os.Stat(filepath.Join(dir, goFile)); err == nil {
		t.Error("writing a header also wrote launchers")
	}
	t.Run("C", func(t *testing.T) {
		write(t, dir, "main.c", `#include <stdio.h>
			#include "robot.cuh"
			int main(void) {
				_Alignas(16) robot_Node nodes[] = {{{{1, 2, 3}}, 1}, {{{4, 5, 6}}, -1}};
				robot_Tree tree = {{nodes, 2, 2}};
				atrium_fault fault = {0};
				printf("%g ", robot_Walk(&tree, 1, &fault)._0);
				robot_Walk(&tree, 7, &fault);
				printf("%u %lld %lld", fault.lock, fault.a, fault.b);
			}`)
		command(t, dir, testenv.Tool(t, "cc"), "-ffp-contract=off", "-o", "main", "main.c", "-lm")
		if got, want := command(t, dir, "./main"), "38 1 7 3"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
	t.Run("CUDA", func(t *testing.T) {
		source := read(t, dir, "robot.cuh") + `extern "C" __global__ void k(robot::Tree *tree, float *out) { *out = robot::Walk(tree, 1)._0; }`
		ptx, err := needNVRTC(t).Compile("k.cu", source, nvrtcOptions...)
		if err != nil || !bytes.Contains(ptx, []byte("ld.global.nc.v4")) {
			t.Errorf("%v\n%s", err, ptx)
		}
	})
}
