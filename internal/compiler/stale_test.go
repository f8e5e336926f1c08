package compiler

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/atrium-gpu/atrium/internal/testing/testenv"
)

// checkOnly is a program that only makes a launcher's check.
const checkOnly = "package main\nimport \"fmt\"\nfunc main() { fmt.Print(atriumProgram.Check()) }\n"

const answer = `package main

import (
	"example.com/robot/lut"
	"github.com/atrium-gpu/atrium/kernel"
)

const (
	rounds = 5
	offset = 1
)

//atrium:kernel
func Answer(t kernel.Thread, x []int) {
	x[0] = min(lut.Outer{}.Get(), 99) + offset
}
`

const lookup = `package lut

type inner struct{}

func (inner) Get() int { return 2 }

type Outer struct{ inner }
`

func replace(t *testing.T, dir, name, from, to string) {
	t.Helper()
	text := read(t, dir, name)
	if !strings.Contains(text, from) {
		t.Fatalf("%s has no %q", name, from)
	}
	write(t, dir, name, strings.Replace(text, from, to, 1))
}

// expectRun builds and runs the module's program, whose output must hold want.
func expectRun(t *testing.T, dir, want string, flags ...string) {
	t.Helper()
	args := append(append([]string{"run", "-ldflags=-s -w"}, flags...), ".")
	if got := command(t, dir, "go", args...); !strings.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStaleKernelsAreRefusedOnEveryDevice(t *testing.T) {
	testenv.Tool(t, "cc")
	withoutNVRTC(t)
	t.Setenv("ATRIUM_SOCKET", filepath.Join(t.TempDir(), "s"))
	dir := newModule(t, map[string]string{"main.go": read(t, "testdata", "stale.go"), "answer.go": answer, "lut/lut.go": lookup, "secret_test.go": "package main // not for shipping\n"})
	generate(t, Options{Dir: dir})
	elsewhere := t.TempDir()
	build := func(name string) {
		command(t, dir, "go", "build", "-ldflags=-s -w", "-o", filepath.Join(elsewhere, name))
	}

	// None of these edits reaches the kernel, which is now three lines lower.
	replace(t, dir, "answer.go", "rounds = 5", "other = 4\n\trounds = 6")
	replace(t, dir, "answer.go", "\tx[0] =", "\t// Why.\n\n\tx[0] =")
	replace(t, dir, "main.go", "func main() {", "func main() {\n\t_ = rounds")
	write(t, dir, "lut/more.go", "package lut\n\nfunc (Outer) Other() {}\n")
	generate(t, Options{Dir: dir, Packages: []string{"./..."}, Check: true})
	build("current")
	replace(t, dir, "lut/lut.go", "return 2", "return 3")
	build("stale")

	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"current": "3 example.com/robot/answer.go:18\n",
		"stale":   "launching Answer: example.com/robot/lut/lut.go has changed; run \"go generate ./...\"\n",
	} {
		if got := command(t, elsewhere, "./"+name, "cpu", "emulated"); got != want+want {
			t.Errorf("%s: got %q, want %q twice", name, got, want)
		}
	}
	if strings.Contains(read(t, elsewhere, "current"), "not for shipping") {
		t.Error("a test's source is in the program")
	}
}

// A dependency is in a replaced folder, and then in the module cache.
func TestStaleDependencies(t *testing.T) {
	withoutNVRTC(t)
	library := map[string]string{
		"go.mod":    "module example.com/lut\n\ngo 1.26\n",
		"lut.go":    "package lut\n\ntype Outer struct{}\n\nfunc (Outer) Get() int { return get() + lanes }\n",
		"host.go":   "//go:build !atrium_gpu\n\npackage lut\n\nfunc get() int { return 2 }\n",
		"device.go": "//go:build atrium_gpu\n\npackage lut\n\nimport \"example.com/lut/internal/table\"\n\nfunc get() int { return table.Values[1] }\n",
		"wide.go":   "//go:build wide\n\npackage lut\n\nconst lanes = 8\n",
		"narrow.go": "//go:build !wide\n\npackage lut\n\nconst lanes = 1\n",

		"internal/table/table.go": "package table\n\nvar Values = [2]int{1, 2}\n",
	}
	program := strings.Replace(checkOnly, "Check())", "Check(), atriumVariable_Values.Check())", 1)
	dir := newModule(t, map[string]string{"main.go": program, "answer.go": strings.Replace(answer, "robot/lut", "lut", 1)})
	const fine = "<nil> <nil>"

	t.Run("replaced", func(t *testing.T) {
		clone := t.TempDir()
		for name, text := range library {
			write(t, clone, name, text)
		}
		command(t, dir, "go", "mod", "edit", "-require=example.com/lut@v1.0.0", "-replace=example.com/lut="+clone)
		if os.Getuid() != 0 {
			if err := os.Chmod(clone, 0o555); err != nil {
				t.Fatal(err)
			}
			warnings := generate(t, Options{Dir: dir})
			if err := os.Chmod(clone, 0o755); err != nil || !strings.Contains(warnings, "example.com/lut is read-only") {
				t.Errorf("%v; the warnings are %q", err, warnings)
			}
			expectRun(t, dir, fine)
		}
		generate(t, Options{Dir: dir})
		expectRun(t, dir, fine)
		replace(t, clone, "internal/table/table.go", "{1, 2}", "{1, 3}")
		expectRun(t, dir, "example.com/lut/internal/table/table.go has changed")
	})

	t.Run("cached", func(t *testing.T) {
		proxy, cache := t.TempDir(), t.TempDir()
		for _, version := range []string{"v1.0.0", "v1.1.0"} {
			publish(t, proxy, "example.com/lut", version, library)
		}
		// The modules that Atrium imports stay in their folders, where they are already compiled.
		const inPlace = `{{with .Module}}{{if and .Version (not .Replace)}}-replace={{.Path}}={{.Dir}}{{end}}{{end}}`
		replacements := strings.FieldsFunc(command(t, dir, "go", "list", "-deps", "-f", inPlace, modulePath), func(r rune) bool { return r == '\n' })
		command(t, dir, "go", append([]string{"mod", "edit"}, replacements...)...)
		// The usual cache serves as a proxy for Atrium's other requirements.
		usual := filepath.Join(strings.TrimSpace(command(t, dir, "go", "env", "GOMODCACHE")), "cache", "download")
		t.Setenv("GOPROXY", "file://"+proxy+",file://"+usual)
		t.Setenv("GOMODCACHE", cache)
		t.Setenv("GOSUMDB", "off")
		t.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -mod=mod -modcacherw")
		command(t, dir, "go", "mod", "edit", "-require=example.com/lut@v1.0.0", "-dropreplace=example.com/lut")
		generate(t, Options{Dir: dir})
		if _, err := os.Stat(filepath.Join(cache, "example.com/lut@v1.0.0", sourceFile)); err == nil {
			t.Error("gen wrote into the module cache")
		}
		expectRun(t, dir, fine)
		expectRun(t, dir, "example.com/lut/wide.go declares lanes for this build", "-tags=wide")
		command(t, dir, "go", "mod", "edit", "-require=example.com/lut@v1.1.0")
		const upgraded = "generated with v1.0.0 of its module, and this program has v1.1.0"
		expectRun(t, dir, upgraded)
		write(t, dir, "main_test.go", "package main\nimport \"testing\"\nfunc Test(*testing.T) { main() }\n")
		if got := command(t, dir, "go", "test", "-vet=off", "-v", "."); !strings.Contains(got, upgraded) {
			t.Errorf("under go test: %s", got)
		}
	})
}

// publish puts a version of a module in a folder that serves as a proxy.
func publish(t *testing.T, proxy, module, version string, files map[string]string) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, text := range files {
		f, err := w.Create(module + "@" + version + "/" + name)
		if err == nil {
			_, err = f.Write([]byte(text))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	write(t, proxy, module+"/@v/"+version+".zip", archive.String())
	write(t, proxy, module+"/@v/"+version+".mod", files["go.mod"])
	write(t, proxy, module+"/@v/"+version+".info", `{"Version": "`+version+`"}`)
}

// Each case is a package of one program, so that one build serves them all.
func TestWhatMakesKernelsStale(t *testing.T) {
	withoutNVRTC(t)
	const lanes = "package p\nconst lanes = 1\n"
	type files = map[string]string
	differing := func(line, one, other string) files {
		return files{"one.go": "//go:build !" + line + "\n\npackage p\n" + one, "other.go": "//go:build " + line + "\n\npackage p\n" + other}
	}
	cases := map[string]struct {
		statement     string
		before, after files
		want          string // empty if the kernel is current
	}{
		"constant": {"x[0] = lanes", files{"one.go": lanes}, files{"one.go": "package p\nconst lanes = 2"}, "one.go has changed"},
		"iota":     {"x[0] = b", files{"one.go": "package p\nconst (a = iota; b)"}, files{"one.go": "package p\nconst (a = iota; c; b)"}, "one.go has changed"},
		"fields": {"x[0] = T{1, 2}.a", files{"one.go": "package p\ntype T struct{ a, b int }"},
			files{"one.go": "package p\ntype T struct{ b, a int }"}, "one.go has changed"},
		"generic": {"x[0] = get(T{})", files{"one.go": "package p\ntype T struct{}\nfunc get[G interface{ Get() int }](g G) int { return g.Get() }", "two.go": "package p\nfunc (T) Get() int { return 1 }"},
			files{"two.go": "package p\nfunc (T) Get() int { return 2 }"}, "two.go has changed"},
		"imports": {"x[0] = f()", files{"one.go": "package p\nimport m \"math\"\nfunc f() int { return m.MaxInt8 }", "m/m.go": "package m\nconst MaxInt8 = 1"},
			files{"one.go": "package p\nimport m \"example.com/robot/imports/m\"\nfunc f() int { return m.MaxInt8 }"}, "one.go has changed"},
		"builtin": {"x[0] = min(x[1], 2)", nil, files{"new.go": "package p\nfunc min(a, b int) int { return b }"}, "new.go has changed"},
		"promoted": {"x[0] = Outer{}.Get()", files{"one.go": strings.Replace(lookup, "lut", "p", 1)},
			files{"latest.go": "package p\nfunc (Outer) Get() int { return 3 }"}, "latest.go has changed"},
		"moved":        {"x[0] = lanes", files{"one.go": lanes}, files{"one.go": "", "two.go": lanes}, ""},
		"movedchanged": {"x[0] = lanes", files{"one.go": lanes}, files{"one.go": "", "two.go": "package p\nconst lanes = 2"}, "one.go has changed"},
		"reformatted": {"x[0] = f(1, 2)", files{"one.go": "package p\nfunc f(a, b int) int { return a / b }"},
			files{"one.go": "package p\r\nfunc f(\r\na, b int,\r\n) int {\r\nreturn a / b // so\r\n}\r\n"}, ""},
		"namesake": {"x[0] = T{}.Len", files{"one.go": "package p\ntype T struct{ Len int; u U }\ntype U int\nfunc (U) Len() int { return 1 }"},
			files{"one.go": "package p\ntype T struct{ Len int; u U }\ntype U int\nfunc (U) Len() int { return 2 }"}, ""},

		"tag":      {"x[0] = lanes", differing("big", "const lanes = 1", "const lanes = 8"), nil, "other.go declares lanes for this build"},
		"tagfunc":  {"x[0] = f()", differing("big", "func f() int { return 1 }", "func f() int { return 8 }"), nil, "other.go declares f for this build"},
		"tagsame":  {"x[0] = lanes", differing("big", "const lanes = 1", "const lanes = 1 // too"), nil, ""},
		"length":   {"x[0] = len(row{})", differing(runtime.GOARCH, "type row [2]int", "type row [4]int"), nil, "other.go declares row for this build"},
		"onlyhere": {"x[0] = lanes", differing("atrium_gpu", "const lanes = 1", "const lanes = 8"), nil, "one.go declares lanes for this build"},
		"twobodies": {"x[0] = f()", differing("atrium_gpu", "const n = 1\nfunc f() int { return 8 * n }", "const n = 8\nfunc f() int { return n }"),
			files{"one.go": "//go:build !atrium_gpu\n\npackage p\nconst n = 2\nfunc f() int { return 4 * n }"}, ""},
		"goarch": {"x[0] = n", files{"one.go": "package p\nimport \"runtime\"\nconst n = len(runtime.GOARCH)"}, nil, "zgoarch_" + runtime.GOARCH + ".go declares GOARCH"},
	}
	module, imports, prints := files{}, "", ""
	for name, c := range cases {
		module[name+"/kernel.go"] = "package p\nimport \"" + kernelPath + "\"\n" + body(c.statement) + "func Check() error { return atriumProgram.Check() }\n"
		for file, text := range c.before {
			module[name+"/"+file] = text
		}
		imports += "import p" + name + " \"example.com/robot/" + name + "\"\n"
		prints += "fmt.Println(\"" + name + "\", p" + name + ".Check())\n"
	}
	module["main.go"] = "package main\nimport \"fmt\"\n" + imports + "func main() {\n" + prints + "}\n"
	dir := newModule(t, module)
	generate(t, Options{Dir: dir, Packages: []string{"./..."}})
	for name, c := range cases {
		for file, text := range c.after {
			write(t, dir, name+"/"+file, text)
			if text == "" {
				if err := os.Remove(filepath.Join(dir, name, file)); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
	results := func() map[string]string {
		got := map[string]string{}
		for line := range strings.Lines(command(t, dir, "go", "run", "-tags=big", "-ldflags=-s -w", ".")) {
			name, result, _ := strings.Cut(strings.TrimSpace(line), " ")
			got[name] = result
		}
		return got
	}
	got := results()
	for name, c := range cases {
		refused := strings.Contains(got[name], "/"+c.want) && strings.Contains(got[name], "go generate")
		if c.want == "" && got[name] != "<nil>" || c.want != "" && !refused {
			t.Errorf("%s: got %q, want %q", name, got[name], c.want)
		}
	}

	// Generating, with the build's tags, mends all but what no one translation can match.
	t.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -tags=big")
	generate(t, Options{Dir: dir, Packages: []string{"./..."}})
	for name, result := range results() {
		if beyond := name == "length" || name == "onlyhere" || name == "goarch"; beyond == (result == "<nil>") {
			t.Errorf("%s, generated again: %s", name, result)
		}
	}
}

func TestHeaderTakesOnlyFixedVariables(t *testing.T) {
	const export = "package p\ntype row struct{ gain int; rest []int }\nfunc (r *row) set() { r.gain = 2 }\n" +
		"var table = [2]row{{gain: 1}}\n//atrium:export\nfunc Gain(i int) int { r := &table[i]; return r.gain }\n"
	cases := map[string]struct{ source, want string }{
		"read":     {export + "func f() (n int) { for i := range table { n += table[i].gain + len(table[i].rest) }; return }", ""},
		"shadowed": {export + "func f() int { table := 1; table++; return table }", ""},
		"assigned": {export + "func init() { table[1].gain = 3 }", "variable table may be changed here"},
		"address":  {export + "func f() *int { return &table[0].gain }", "variable table may be changed here"},
		"method":   {export + "func f() { table[0].set() }", "variable table may be changed here"},
		"slice":    {export + "func f() { clear(table[0].rest) }", "variable table may be changed here"},
		"exported": {strings.ReplaceAll(export, "table", "Table"), "other packages may change variable Table"},
	}
	files := map[string]string{}
	for name, c := range cases {
		files[name+"/p.go"] = c.source
	}
	dir := newModule(t, files)
	for name, c := range cases {
		header := filepath.Join(dir, name+".cuh")
		err := Run(t.Context(), Options{Dir: dir, Packages: []string{"./" + name}, Header: header})
		_, missing := os.Stat(header)
		if c.want == "" && errors.Join(err, missing) != nil || c.want != "" && (missing == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
