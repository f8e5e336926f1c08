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

func TestVariablesThatMayChange(t *testing.T) {
	const changed, escapes = "is changed at", "may be changed through the pointer or slice at"
	// Each is a second file of the package above. The message names that file, unless it names another.
	cases := map[string]struct{ file, source, want string }{
		"pointer":     {"", "func f() { p := &n; *p = 7 }", "n " + changed},
		"field":       {"", "func f() { p := &one; q := p; (q.b)++ }", "one " + changed},
		"method":      {"", "func f() { one.set() }", "one " + changed + " .*/k.go:7,"},
		"methodvalue": {"", "var f = one.set", "one " + changed + " .*/k.go:7,"},
		"valuemethod": {"", "func f() { slice.zero() }", "slice " + changed + " .*/k.go:14,"},
		"promoted":    {"", "func f() { outer.set() }", "outer " + escapes},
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
	listed, err := list(t.Context(), newModule(t, files), []string{"./..."})
	if err != nil || len(listed) != len(cases) {
		t.Fatalf("listed %d of %d packages: %v", len(listed), len(cases), err)
	}
	for _, p := range listed {
		name := path.Base(p.PkgPath)
		_, err := compile(p, kernelDirective)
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
