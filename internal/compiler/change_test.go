package compiler

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"
	"testing"
)

const watched = `package p

import "github.com/atrium-gpu/atrium/kernel"

type pair struct{ a, b int }

func (p *pair) set()    { p.a = 7 }
func (p *pair) get() int { return p.a }
func (p pair) sum() int  { p.a += p.b; return p.a }

type row []int

func (r row) first() int { return r[0] }
func (r row) zero()      { r[0] = 0 }

var (
	n     = 2
	one   = pair{1, 2}
	array = [2]int{1, 2}
	slice = row{1, 2}
	rows  = [1][]int{{1}}
	outer = struct{ pair }{pair{1, 2}}
)

//atrium:kernel
func K(t kernel.Thread, x []int) { x[0] = n + one.a + array[0] + slice[0] + rows[0][0] + outer.a }
`

const changed, escapes = "is changed at", "may be changed through the pointer or slice at"

func TestVariablesThatMayChange(t *testing.T) {
	// Each is a second file of the package above. The message names that file, unless it names another.
	cases := map[string]struct{ file, source, want string }{
		"pointer":     {"", "func f() { p := &n; *p = 7 }", "n " + changed},
		"field":       {"", "func f() { p := &one; q := p; (q.b)++ }", "one " + changed},
		"method":      {"", "func f() { one.set() }", "one " + changed + " .*/k.go:7,"},
		"methodvalue": {"", "var f = one.set", "one " + changed + " .*/k.go:7,"},
		"valuemethod": {"", "func f() { slice.zero() }", "slice " + changed + " .*/k.go:14,"},
		"promoted":    {"", "func f() { outer.set() }", "outer " + changed + " .*/k.go:7,"},
		"sliced":      {"", "func f() { var s = array[:]; s[0] = 7 }", "array " + changed},
		"shared":      {"", "var other = slice", "slice " + escapes},
		"deep":        {"", "func f() { c := rows; c[0][0] = 7 }", "rows " + changed},
		"ranged":      {"", "func f() { for _, r := range rows { clear(r) } }", "rows " + changed},
		"copiedrows":  {"", "func f(to [][]int) { copy(to, rows[:]) }", "rows " + escapes},
		"returned":    {"", "func F() *int { return &array[1] }", "array " + escapes},
		"result":      {"", "func F() (p *int) { p = &n; return }", "n " + escapes},
		"stored":      {"", "var knobs = map[string]*int{`n`: &n}", "n " + escapes},
		"key":         {"", "func f() any { p := &n; return map[*int]bool{p: true} }", "n " + escapes},
		"closure":     {"", "func f() func() { p := &n; return func() { *p = 7 } }", "n " + changed},
		"passed":      {"", "func f() { g(0, nil, &n) }; func g(_ int, p, q *int) { *q = *p }", "n " + changed},
		"variadic":    {"", "func f() { g(&n) }; func g(p ...*int) { *p[0] = 7 }", "n " + escapes},
		"funcvalue":   {"", "func f(len func([]int)) { len(slice) }", "slice " + escapes},
		"appended":    {"", "func f() { _ = append(slice[:0], 7) }", "slice " + escapes},
		"library":     {"", "import \"slices\"; func f() { slices.Reverse(array[:]) }", "array " + changed},
		"scanned":     {"", "import \"fmt\"; func f() { fmt.Scan(&n) }", "n " + escapes},
		"inpanic":     {"", "func (pair) Error() string { panic(g(&n)) }; func g(p *int) int { *p++; return 0 }", "n " + changed},
		"broken":      {"", "func (pair) Error() string { n = 7; return LaunchK() }", "n " + changed},
		"hostonly":    {"v_amd64.go", "func init() { n = 7 }", "n " + changed},
		"cgo":         {"", "import \"C\"; func init() { n = 7 }", "n " + changed},
		"test":        {"v_test.go", "func init() { n = 7 }", "n " + changed},

		"reads":    {"", "import \"fmt\"; func f() { fmt.Println(n, -n, one, array, slice[n], len(slice), rows[0] == nil, outer.b); LaunchK() }", ""},
		"copies":   {"", "func f(to []int) []int { c := array; c[0] = 7; r := rows; r[0] = nil; copy(to, slice); return append(to, array[:]...) }", ""},
		"methods":  {"", "func f() int { return one.get() + one.sum() + slice.first() }", ""},
		"borrowed": {"", "import \"slices\"; func f() bool { return slices.Contains(array[:], g(slice)) }; func g(s []int) int { s = s[1:]; return s[0] + g(s) }", ""},
		"namesake": {"", "type t struct{ slice []int }; func (t) rows() {}; func f(n int) { n++; v := t{slice: nil}; v.slice[0] = 7; array := 1; array++ }", ""},
	}
	files := map[string]string{}
	for name, c := range cases {
		files[name+"/k.go"] = watched
		files[name+"/"+cmp.Or(c.file, "v.go")] = "package p\n" + c.source + "\n"
	}
	dir := newModule(t, files)
	listed, err := list(t.Context(), dir, []string{"./..."})
	if err != nil || len(listed) != len(cases) {
		t.Fatalf("listed %d of %d packages: %v", len(listed), len(cases), err)
	}
	for _, p := range listed {
		name := path.Base(p.PkgPath)
		_, err := compile(p, kernelDirective, newLister(t.Context(), dir))
		want := cases[name].want
		if want == "" {
			if err != nil {
				t.Errorf("%s: %v", name, err)
			}
			continue
		}
		if !strings.Contains(want, "k.go") {
			want += ` .*/v\w*\.go:2,`
		}
		want = fmt.Sprintf(`k\.go:%d:\d+: variable %s .* pass it as an argument$`, strings.Count(watched, "\n"), want)
		if err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

// A verdict is a package whose kernel reads v, and what gen says of v; nothing if it may be read.
// The source is that of one file, and then of more, each after a line "-- name".
type verdict struct{ source, want string }

func checkVerdicts(t *testing.T, shared, read string, cases map[string]verdict) {
	files := map[string]string{
		"lib/v2/lib.go":        "package lib\ntype Row []int\nfunc (r Row) At(i int) int { return r[i] }\nfunc First(r Row) int { return r.At(0) }\nfunc Zero(s []int) { s[0] = 0 }",
		"lib/fast/f_amd64.go":  "package quick\nimport \"slices\"\nfunc Max(s []int) int { return slices.Max(s) }\nfunc Zero(s []int) { s[0] = 0 }",
		"lib/wide/w.go":        "//go:build !amd64\n\npackage wide\nconst Lanes = 1",
		"lib/wide/w_amd64.go":  "package wide\nconst Lanes = 8",
		"lib/hidden/hidden.go": "package hidden\ntype T struct{}\nfunc (T) set() {}",
	}
	for name, c := range cases {
		dir := "cases/" + name + "/"
		files[dir+"k.go"] = "package p\nimport \"" + kernelPath + "\"\n" + shared + "\n" + body("_ = "+read)
		for part := range strings.SplitSeq("v.go\n"+c.source, "\n-- ") {
			file, text, _ := strings.Cut(part, "\n")
			if !strings.Contains(text, "package ") {
				text = "package p\n" + text
			}
			files[dir+file] = strings.ReplaceAll(text, `"lib/`, `"example.com/robot/lib/`) + "\n"
		}
	}
	dir := newModule(t, files)
	listed, err := list(t.Context(), dir, []string{"./cases/..."})
	if err != nil || len(listed) != len(cases) {
		t.Fatalf("listed %d of %d packages: %v", len(listed), len(cases), err)
	}
	for _, p := range listed {
		name := path.Base(p.PkgPath)
		_, err := compile(p, kernelDirective, newLister(t.Context(), dir))
		if want := cases[name].want; (err == nil) != (want == "") || err != nil && !regexp.MustCompile("variable v "+want).MatchString(err.Error()) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestMethodsAfterAssignment(t *testing.T) {
	const shared = `
		type curve []int
		func (c curve) at(i int) int { return c[i] }
		func (c curve) zero()        { c[0] = 0 }
		type ramp []int
		func (r ramp) at(i int) int { r[i]++; return 0 }
		type reader interface{ at(int) int }
		func twice(c curve) int     { return 2 * c.at(0) }
		func some[R reader](r R) int { return r.at(0) }
		var v = curve{1, 2}`
	checkVerdicts(t, shared, "twice(v)", map[string]verdict{
		"parameter": {"", ""},
		"local":     {"func f() { r := v; var s = r; var u curve = s; u.at(r.at(s.at(0))) }", ""},
		"sliced":    {"func f() { v[1:].at(0); for c := v; len(c) > 0; c = c[1:] { c.at(0) } }", ""},
		"later":     {"func f(c curve) { d := curve{}; c, d = v, v; c.at(d.at(twice(d))) }", ""},
		"regained":  {"func f() { var s []int = v; twice(s) }", ""},
		"alias":     {"type c = curve; func (x c) last() int { return x[1] }; func f() { var x c = v; x.last() }", ""},
		"interface": {"func f() { g(v) }; func g(r reader) { r.at(0) }", ""},
		"generic":   {"func f() { g(v); some[curve](v) }; func g[R reader](r R) { some(r) }", ""},
		"foreign":   {`import "lib/v2"; func f() { var s []int = v; lib.First(s) }`, ""},

		"writes":       {"func f() { r := v[1:]; g(r) }; func g(c curve) { c.zero() }", changed},
		"writesiface":  {"func f() { var z interface{ zero() } = v; z.zero() }", changed},
		"renamed":      {"func f() { var s []int = v; var r ramp = s; r.at(0) }", changed},
		"renamedcall":  {"func f() { g(v) }; func g(s []int) { h(s) }; func h(r ramp) { var i reader = r; i.at(0) }", changed},
		"renamedalias": {"type ints = []int; type r = ramp; func f() { var s ints = v; var x r = s; x.at(0) }", changed},
		"renamedlater": {"func f() { s, r := []int{}, ramp{}; s = v; r = s; r.at(0) }", escapes},
		"renamedlocal": {"func f() { type curve = ramp; var s []int = v; var c curve = s; c.at(0) }", escapes},
		"redeclared":   {"func f(r ramp) { var s []int = v; r, n := s, 0; r.at(n) }", changed},
		"instantiated": {"func f() { g[[]int](v) }; func g[S ~[]int](s S) { some[ramp]([]int(s)) }", escapes},
		"explicit":     {"func f() { var s []int = v; some[ramp](s) }", escapes},
		"unified":      {"func f() { var s []int = v; g(ramp{}, s) }; func g[R reader](a, b R) { var i reader = b; i.at(0) }", escapes},
		"receiver":     {"type g[T any] struct{}; type h[T interface{ ~[]int; reader }] g[T]; func (h[curve]) f() { var s []int = v; var c curve = s; c.at(0) }", escapes},
		"circle":       {"type a = b; type b = a; func (a) zero() {}; func f() { var x a = v; x.zero() }", changed},
	})
}

func TestPromotedMethods(t *testing.T) {
	const shared = `
		type pair struct{ a, b int }
		func (p *pair) set()     { p.a = 7 }
		func (p *pair) get() int { return p.a }
		type row []int
		func (r row) first() int { return r[0] }
		func (r row) zero()      { r[0] = 0 }
		type inner struct{ pair; row }
		type outer struct{ kernel.Vec3; inner; *outer }
		var v = outer{inner: inner{row: row{1}}}`
	const bare = "struct{ pair; row }"
	checkVerdicts(t, shared, "v.Dot(v.Vec3) + float32(v.a)", map[string]verdict{
		"reads":  {"func f() { v.Dot(v.Add(v.Vec3)); p := &v; p.get(); v.first(); _ = v.get }", ""},
		"copy":   {"func f() { c := v; c.set(); c.first() }", ""},
		"hidden": {"func (inner) set() {}; func f() { v.set() }", ""},

		"pointer":   {"func f() { v.set() }", changed},
		"slice":     {"func f() { c := v; c.zero() }", changed},
		"overfield": {"func (i *inner) b() { i.a++ }; func f() { v.b() }", changed},
		"byalias":   {"type p = *inner; func (i p) get() { i.a++ }; func f() { v.get() }", changed},
		"onamd64":   {"func f() { v.get() }\n-- v_amd64.go\nfunc (o *outer) get() { o.a++ }", changed},
		"bymachine": {"func f() { v.set() }\n-- v_arm64.go\nfunc (outer) set() {}", changed},
		"bytag":     {"func f() { v.set() }\n-- w.go\n//go:build !amd64\n\npackage p\nfunc (outer) set() {}", changed},
		"bytest":    {"func f() { v.set() }\n-- v_test.go\nfunc (outer) set() {}", changed},
		"unhidden":  {"func (inner) zero() {}; func f() { s := " + bare + "{}; s = v.inner; s.zero() }", changed},
		"renamed":   {"type o " + bare + "; func (x o) first() { x.zero() }; func f() { var s " + bare + " = v.inner; x := o{}; x = s; x.first() }", escapes},
	})
	checkVerdicts(t, "", "v.a", map[string]verdict{
		"unexported": {`import "lib/hidden"; type pair struct{ a int }; func (p *pair) set() { p.a++ }; type in struct{ pair }
			var v = struct{ hidden.T; in }{}; func f() { v.set() }`, changed},
	})
}

func TestImportsOfOtherBuilds(t *testing.T) {
	const test, host = "\n-- v_test.go\n", "\n-- v_amd64.go\n"
	checkVerdicts(t, "var v = [2]int{1, 2}", "v[x[0]]", map[string]verdict{
		"test":     {test + `import ("slices"; "testing"); func TestV(t *testing.T) { _ = slices.Equal([]int{1}, v[:]) }`, ""},
		"host":     {host + `import s "slices"; var _ = s.Contains(v[:], 1)`, ""},
		"dot":      {test + `import . "slices"; var _ = Contains(v[:], 1)`, ""},
		"module":   {test + `import "lib/v2"; var _ = lib.First(v[:])`, ""},
		"hostonly": {host + `import "lib/fast"; var _ = quick.Max(v[:])`, ""},
		"external": {"func g(s []int) {}; func f() { g(v[:]) }" + test + "package p_test\nvar v = 1; func g(s []int) { s[v]++ }", ""},

		"writes":     {test + `import "slices"; func f() { slices.Reverse(v[:]) }`, changed + " .*v_test.go:2,"},
		"writeslib":  {test + `import slices "lib/v2"; func f() { slices.Zero(v[:]) }`, changed},
		"writeshost": {host + `import "lib/fast"; func f() { quick.Zero(v[:]) }`, changed},
		"absent":     {test + `import "lib/absent"; func f() { absent.Read(v[:]) }`, escapes},
		"builtin":    {"func f() { clear(v[:]) }" + test + "package p_test\nfunc clear([]int) {}", changed},
	})
}

func TestValuesThatDependOnTheBuild(t *testing.T) {
	const others, host = "\n-- w.go\n//go:build !amd64\n\npackage p\n", "\n-- w_amd64.go\n"
	const again = `declared again at .*w_amd64.go:2,`
	checkVerdicts(t, "", "v", map[string]verdict{
		"computed": {others + "var v = 1234" + host + `import "runtime"; var v = runtime.NumCPU()`, "is " + again},
		"literal":  {others + "var v = 1" + host + "var v = 2", "is " + again},
		"zero":     {others + "var v = 1" + host + "var v int", "is " + again},
		"asconst":  {others + "var v = 1" + host + "const v = 2", "is " + again},
		"tag":      {"\n-- a.go\n//go:build atrium_gpu\n\npackage p\nvar v = 1\n-- b.go\n//go:build !atrium_gpu\n\npackage p\nvar v = 2", "is declared again at .*b.go:4,"},
		"constant": {"var v = [1]int{b}; const (a = c + iota; b)" + others + "const c = 1" + host + "const c = 2", "depends on p.c, which is " + again},
		"length":   {"var v = len(a)" + others + "var a [1]int" + host + "var a [2]int", "depends on p.a, which is " + again},
		"type":     {"var v = t{1, 2}" + others + "type t struct{ a, b int }" + host + "type t struct{ b, a int }", "depends on p.t, which is " + again},
		"imported": {`import "lib/wide"; var v = wide.Lanes`, "depends on wide.Lanes, which is " + again},
		"standard": {`import "runtime"; var v = runtime.GOARCH == "amd64"`, "depends on goarch.GOARCH, which may differ between machines"},

		"once":      {others + "var v = 1", ""},
		"portable":  {`import ("math"; "time"; "unsafe"); var v = [3]float64{math.Pi, float64(time.Second), float64(unsafe.Sizeof(0))}`, ""},
		"sametype":  {"var v = t{1}" + others + "type t struct{ a int }" + host + "type t struct{ a int }", ""},
		"unrelated": {"type t struct{ c int }; var v, w = t{c: a}, c; const (a = 1; b = c)" + others + "const c = 1" + host + "const c = 2", ""},
	})
}
