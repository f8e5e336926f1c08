package compiler

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/atrium-gpu/atrium/internal/testing/testenv"
	"github.com/atrium-gpu/atrium/kernel/abi"
)

// compileEach compiles each text as a package of its own, with the imports that it mentions.
func compileEach(t *testing.T, texts map[string]string, check func(t *testing.T, name, file string, u *translation, err error)) {
	files := map[string]string{}
	for name, text := range texts {
		head := "package p\n"
		for _, imported := range []string{kernelPath, "errors", "fmt", "math", "math/rand", "slices", "unsafe", "sync/atomic", "time"} {
			if strings.Contains(text, path.Base(imported)+".") {
				head += fmt.Sprintf("import %q\n", imported)
			}
		}
		files[name+"/k.go"] = head + text + "\n"
	}
	dir := newModule(t, files)
	listed, err := list(t.Context(), dir, []string{"./..."})
	if err != nil || len(listed) != len(texts) {
		t.Fatalf("listed %d of %d packages: %v", len(listed), len(texts), err)
	}
	for _, p := range listed {
		name := path.Base(p.PkgPath)
		t.Run(name, func(t *testing.T) {
			u, err := compile(p, kernelDirective)
			check(t, name, files[name+"/k.go"], u, err)
		})
	}
}

// body wraps statements in a kernel.
func body(statements string) string {
	return "//atrium:kernel\nfunc K(t kernel.Thread, x []int) {\n" + statements + "\n}\n"
}

// blockBody wraps statements in a block kernel. In them, EACH{ begins a phase.
func blockBody(statements string) string {
	return "//atrium:kernel\nfunc K(b kernel.Block, x []int) {\n" + strings.ReplaceAll(statements, "EACH{", "b.Each(func(t kernel.Thread) {") + "\n}\n"
}

func TestRefusals(t *testing.T) {
	// The message must name the line that holds /**/.
	cases := map[string]struct{ source, message string }{
		"make":       {body("s := make([]int, x[0]) /**/\nx[0] = s[0]"), "cannot allocate memory; give make a constant capacity"},
		"appendnil":  {body("var s []int\ns = append(s, 1) /**/"), "can append only to a slice of a local array"},
		"compared":   {body("var v, w any = x[0], x[1]\nif v == w { /**/\nx[0] = 1 }"), "cannot compare interface values"},
		"globalrand": {body("x[0] = rand.Int() /**/"), "from kernel.NewRand"},
		"funcarg":    {"//atrium:kernel\nfunc K(t kernel.Thread, f func()) {} /**/", "parameter f: a function or an interface value cannot come from the host"},
		"errorvalue": {body("if f(x[0]) != nil { x[0] = 1 }") + "func f(n int) error { if n < 0 { return errBad /**/\n}\nreturn nil }\nvar errBad = errors.New(`bad`)",
			"variable errBad is an error, which is made on the host when the program starts; return a bool"},
		"functable":   {body("ops[0]() /**/") + "var ops = [1]func(){}", "variable ops: a function or an interface value"},
		"atomicvalue": {body("f(kernel.AtomicAdd[int]) /**/") + "func f(func(*int, int) int) {}", "call it from a function literal"},
		"insert":      {body("var a [4]int\nx[0] = slices.Insert(a[:2], x[1], 5)[0] /**/"), "in slices.Insert: a kernel cannot"},
		"deferloop":   {body("for range slices.Values(x) {\ndefer f() /**/\n}") + "func f() {}", "cannot defer"},
		"selfclosure": {body("var f func(int)\nf = func(n int) { f(n - 1) } /**/\nf(x[0])"), "cannot use recursion"},
		"newclosures": {body("f(3)") + "func f(n int) { g(func() { f(n - 1) }) } /**/\nfunc g(h func()) { h() }", "cannot use recursion"},
		"selfapplied": {body("y := func(f F) F { return func(g F) F { return f(g)(g) } } /**/\ny(y)(y)") + "type F func(F) F", "cannot use recursion"},
		"returned":    {body("var ps [2]*int\nfor i := range 2 {\nps[i] = f() /**/\n}\nx[0] = *ps[0]") + "func f() *int { return new(int) }", "outlives it"},
		"yielded":     {body("var p, q *int\nfor v := range slices.Values(x) {\np = q; q = &v /**/\n}\nx[0] = *p"), "outlives it"},
		"loopclosure": {body("var fs [2]func() int\nfor i := 0; i < 2; i++ {\nfs[i] = func() int { return i } /**/\n}\nx[0] = fs[0]()"), "a closure or an interface value outlives it"},
		"loopaddress": {body("var ps [2]*int\nfor i := 0; i < 2; i++ {\nps[i] = &i /**/\n}\nx[0] = *ps[0]"), "outlives it"},
		"chained":     {body("f := func() {}\nfor range x[0] {\ng := wrap(x) /**/\nf(); f = g\n}") + "func wrap(x []int) func() { return func() { x[0]++ } }", "outlives a turn of its loop"},
		"path":        {body("f(x)") + "func f(x []int) { func() { g() }() }\nfunc g() { go f(nil) } /**/", "launch more threads (reached by p.K > p.f > p.f.func > p.g)"},

		"shared":         {blockBody("var a [4096]int\nvar c [2049]int /**/\nEACH{ a[t.Local()], c[t.Local()] = 1, 2 })"), "takes 49168 bytes of shared memory, and the limit is 49152"},
		"hugeshared":     {blockBody("var a [1 << 16]int /**/\nEACH{ a[t.Local()] = 1 })"), "a block 49152 of shared memory"},
		"privatesize":    {blockBody("var p kernel.Private[[300]int] /**/\nEACH{ p.Of(t)[0] = 1 })"), "each thread keeps 2400 bytes"},
		"blockaxes":      {"/**/ //atrium:kernel block=32x32x2\nfunc K(b kernel.Block) {}", "from 1 to 1024 threads"},
		"fouraxes":       {"/**/ //atrium:kernel block=2x2x2x2\nfunc K(b kernel.Block) {}", "at most three axes"},
		"threadaxes":     {"//atrium:kernel block=8x8\nfunc K(t kernel.Thread) {} /**/", "must be a kernel.Block"},
		"nested":         {blockBody("EACH{\nif t.Local() < 5 {\nEACH{}) /**/\n}\n})"), "within a phase, where threads may diverge"},
		"divergent":      {blockBody("var p kernel.Private[int]\nEACH{\nif t.Lane() < 5 {\nkernel.WarpScan(b, &p, func(x, y int) int { return x }) /**/\n}\n})"), "within a phase, where threads may diverge"},
		"noblock":        {body("var b kernel.Block\nb.Each(func(kernel.Thread) {}) /**/"), "outside a block kernel"},
		"ownblock":       {blockBody("b = kernel.BlockAt(0, [3]int{}, [3]int{}) /**/"), "cannot make a block of its own"},
		"partwarp":       {"//atrium:kernel block=48\nfunc K(b kernel.Block) {\nvar p kernel.Private[uint32]\nkernel.WarpBallot(b, &p, nil) /**/\n}", "a collective needs whole warps"},
		"shufflepointer": {blockBody("var p kernel.Private[*int]\nkernel.WarpShuffle(b, &p, kernel.Thread.Lane) /**/"), "cannot pass pointers"},
		"privateoutside": {blockBody("var p kernel.Private[int]\nx[0] = *p.Of(kernel.Thread{}) /**/"), "has a value only within a phase"},
		"privatecopy":    {blockBody("var p kernel.Private[int]\nEACH{ x[0] = *p.Of(t) })\nq := p /**/\nEACH{ x[0] = *q.Of(t) })"), "kernel.Private must be a local variable of its own"},
		"privateleak":    {blockBody("var p kernel.Private[int]\nvar q *int\nEACH{ q = p.Of(t) }) /**/\nx[0] = *q"), "kept beyond its phase"},
		"phaseleak":      {blockBody("var p kernel.Private[*int]\nEACH{ *p.Of(t) = new(int) }) /**/"), "kept beyond its phase"},
		"sharedstack":    {blockBody("var s kernel.Stack[int] /**/\nEACH{ s.Push(1) })"), "belongs to one thread"},
		"atomicprivate":  {blockBody("var p kernel.Private[int]\nEACH{ kernel.AtomicAdd(p.Of(t), 1) }) /**/"), "works only on buffers and a block's variables"},

		"append":      {body("x = append(x, 1) /**/"), "can append only to a slice of a local array"},
		"map":         {body("m := map[int]int{} /**/\n_ = m"), "cannot use maps; use a slice"},
		"channel":     {body("c := make(chan int) /**/\n_ = c"), "cannot use channels"},
		"goroutine":   {body("go f() /**/") + "func f() {}", "cannot start a goroutine"},
		"defer":       {body("defer f() /**/") + "func f() {}", "cannot defer"},
		"recover":     {body("recover() /**/"), "cannot call recover"},
		"print":       {body("println(x) /**/"), "can print only numbers, bools and constant strings"},
		"fmt":         {body("fmt.Println(x[0]) /**/"), "cannot call fmt.Println; of the standard library"},
		"interface":   {body("var v any = x[0]; x[1] = v.(int) /**/"), "cannot compare interface values or ask for their types"},
		"string":      {body(`s := "ab"; x[0] = int(s[x[1]]) /**/`), "cannot use strings"},
		"typelist":    {"/**/ //atrium:kernel T=int,complex64\nfunc K[T int | uint](t kernel.Thread, x []T) {}", "complex64 does not satisfy"},
		"unsafe":      {body("x[0] = int(*(*int8)(unsafe.Pointer(&x[1]))) /**/"), "cannot use package unsafe"},
		"recursion":   {body("f(3)") + "func f(n int) { g(n) }\nfunc g(n int) { f(n - 1) } /**/", "cannot use recursion, and p.f calls itself"},
		"assembly":    {body("f() /**/") + "func f()", "p.f has no body in Go; give it one in a file with the build tag atrium_gpu"},
		"library":     {body("x[0] = slices.Clone(x)[0] /**/"), "in slices.Clone: a kernel can append only"},
		"large":       {body("var a [1 << 20]int /**/\nx[0] = a[x[1]]"), "8388608 bytes is too large"},
		"loop":        {body("var ps [2]*int\nfor i := range 2 {\nv := i\nps[i] = &v /**/\n}\nx[0] = *ps[0]"), "outlives it"},
		"carried":     {body("p := &x[0]\nfor i := range 2 {\nv := i /**/\nx[i] = *p\np = &v\n}"), "outlives a turn of its loop"},
		"published":   {"//atrium:kernel\nfunc K(t kernel.Thread, x []*int) {\nv := 1\nx[0] = &v /**/\n}", "stored in a buffer"},
		"setglobal":   {body("f(&table[1])") + "var table = [2]int{1}\nfunc f(p *int) { *p = 1 } /**/", "cannot change a package-level variable"},
		"setslice":    {body("c := rows\nclear(c[0]) /**/") + "var rows = [1][]int{{1}}", "cannot change a package-level variable"},
		"addglobal":   {body("kernel.AtomicAdd(&v, 1) /**/") + "var v = 1", "cannot change a package-level variable"},
		"leakglobal":  {"var v = 1\n//atrium:kernel\nfunc K(t kernel.Thread, x []*int) {\nx[0] = &v /**/\n}", "stored in a buffer"},
		"computed":    {body("x[0] = v /**/") + "var v = f()\nfunc f() int { return 1 }", "the value of variable v is not known"},
		"selfpointer": {"type P *[]P\n//atrium:kernel\nfunc K(t kernel.Thread, p P) {} /**/", "a pointer type that points to itself"},
		"loadsize":    {body("x[0] = kernel.Load(x, 1) /**/"), "multiple of 16, and int takes 8 bytes"},
		"loadlocal":   {body("var a [2][2]int\nx[0] = kernel.Load(a[:], 1)[0] /**/"), "reads only buffers"},
		"atomiclocl":  {body("v := 0\nkernel.AtomicAdd(&v, 1) /**/"), "works only on buffers"},
		"stackcopy":   {body("var s kernel.Stack[int]\ns.Push(1)\nc := s /**/\nc.Pop()"), "kernel.Stack must be a local variable of its own"},
		"stackfield":  {body("var w struct{ s kernel.Stack[int] }; w.s.Pop() /**/"), "field s: a kernel.Stack must be"},
		"typeerror":   {body("f()") + "func f() {\nvar n int = 0.5 /**/\n_ = n\n}", "cannot use 0.5"},
		"syntax":      {body("x[0] = ] /**/"), "expected operand"},
		"argument":    {"type A struct{ Name string }\n//atrium:kernel\nfunc K(t kernel.Thread, a []A) {} /**/", "parameter a: field Name: a kernel cannot use strings"},
		"arguments":   {"//atrium:kernel\nfunc K(t kernel.Thread, a [4096]byte) {} /**/", "take 4096 bytes, and the limit is 4064"},
		"nothread":    {"//atrium:kernel\nfunc K(x []int) {} /**/", "must be a kernel.Thread"},
		"result":      {"//atrium:kernel\nfunc K(t kernel.Thread) int { return 0 } /**/", "cannot return a value"},
		"variadic":    {"//atrium:kernel\nfunc K(t kernel.Thread, x ...int) {} /**/", "cannot be variadic"},
		"generic":     {"/**/ //atrium:kernel\nfunc K[T any](t kernel.Thread, x []T) {}", "a generic kernel needs the types to generate it for"},
		"typespaces":  {"/**/ //atrium:kernel T=\nfunc K[T any](t kernel.Thread, x []T) {}", "list types with commas and no spaces"},
		"typeunknown": {"/**/ //atrium:kernel T=flaot32\nfunc K[T any](t kernel.Thread, x []T) {}", "undefined: flaot32"},
		"typestring":  {"//atrium:kernel T=int,string\nfunc K[T any](t kernel.Thread, x []T) {} /**/", "cannot use strings"},
		"method":      {"type T int\n/**/ //atrium:kernel\nfunc (T) K(t kernel.Thread) {}", "a method cannot be a kernel"},
		"detached":    {"/**/ //atrium:kernel\n\nfunc K(t kernel.Thread) {}", "directly above a function"},
		"misspelt":    {"/**/ //atrium:kernal\nfunc K(t kernel.Thread) {}", `unknown directive "//atrium:kernal"`},
		"spaced":      {"/**/ // atrium:kernel block=64\nfunc K(t kernel.Thread) {}", "is only a comment; write //atrium:kernel, with no space"},
		"capital":     {"/**/ //Atrium: Kernel\nfunc K(t kernel.Thread) {}", "is only a comment; write //atrium:kernel"},
		"starred":     {"/**/ /* atrium:export */\nfunc K(t kernel.Thread) {}", "is only a comment; write //atrium:export"},
		"swapped":     {"/**/ //atruim kernel\nfunc K(t kernel.Thread) {}", "is only a comment; write //atrium:kernel"},
		"option":      {"/**/ //atrium:kernel blocks=2\nfunc K(t kernel.Thread) {}", `unknown option "blocks=2"`},
		"block":       {"/**/ //atrium:kernel block=2048\nfunc K(t kernel.Thread) {}", "from 1 to 1024 threads"},
		"clash":       {"//atrium:kernel\nfunc K(t kernel.Thread) {} /**/\nfunc LaunchK() {}", "LaunchK, which the package already declares"},
	}
	texts := map[string]string{}
	for name, c := range cases {
		texts[name] = c.source
	}
	compileEach(t, texts, func(t *testing.T, name, file string, u *translation, err error) {
		if err == nil {
			_, err = u.launchers(u.reach(), nil)
		}
		line := 1 + strings.Count(file[:strings.Index(file, "/**/")], "\n")
		want := fmt.Sprintf(`^[^\n]*%s/k\.go:%d:\d+: [^\n]*%s[^\n]*$`, name, line, regexp.QuoteMeta(cases[name].message))
		if err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("got %v\nwant one message, at line %d, with %q", err, line, cases[name].message)
		}
	})
}

func TestANameDeclaredTwiceIsRefused(t *testing.T) {
	compileEach(t, map[string]string{"function": body("f()") + "func f() {}\nfunc f() {}", "type": body("f()") + "func f() {}\ntype f int"},
		func(t *testing.T, _, _ string, _ *translation, err error) {
			if !strings.Contains(fmt.Sprint(err), "f redeclared") {
				t.Errorf("got %v", err)
			}
		})
}

func TestRefusalsAreListedAtOnce(t *testing.T) {
	source := body("go f(x) /**/\nf(x)\ns := \"ab\"\nx[1] = int(s[x[0]]) /**/\nx = append(x, 1) /**/") +
		"func f(x []int) {\nm := map[int]int{} /**/\n_ = m\nv := 0\nkernel.AtomicAdd(&v, 1) /**/\n}\n" +
		"//atrium:kernel\nfunc L(x []int) {} /**/"
	compileEach(t, map[string]string{"all": source}, func(t *testing.T, _, file string, _ *translation, err error) {
		for i, line := range strings.Split(file, "\n") {
			if named := strings.Contains(fmt.Sprint(err), fmt.Sprintf("k.go:%d:", i+1)); named != strings.Contains(line, "/**/") {
				t.Errorf("line %d is named: %v, in\n%v", i+1, named, err)
			}
		}
	})
}

// Each of these is valid Go that comes close to a name or a form of the translation.
func TestAwkwardSourceBuilds(t *testing.T) {
	compileEach(t, map[string]string{
		"symbol":        "//atrium:kernel\nfunc fault(t kernel.Thread) {}\n//atrium:kernel\nfunc fault_(t kernel.Thread) {}",
		"keywords":      "//atrium:kernel\nfunc K(t kernel.Thread, char16_t, char32_t, _Bool, class int) {}",
		"prose":         "// Atrium kernels are marked so:\n//\n//\t//atrium:kernel\n//\n// //atrium:kernel\n" + body(""),
		"panic":         body("(panic)(x[0])"),
		"sequence":      blockBody("f(b)\nf(b)") + "func f(b kernel.Block) {\nvar a [5000]int\nb.Each(func(t kernel.Thread) { a[t.Local()]++ })\n}",
		"emptyshared":   blockBody("var e struct{}\nvar p kernel.Private[struct{}]\nEACH{ e = *p.Of(t) })\n_ = e"),
		"nilphase":      blockBody("b.Each(nil)"),
		"gridonly":      "//atrium:kernel block=2x2\nfunc K(b kernel.Block, blocks, index int) {}",
		"nilfunction":   body("var f func() (int, bool)\nx[0], _ = f()\nvar s interface{ M() }\ns.M()"),
		"errors":        body("if v, err := f(x[0]); err == nil { x[0] = v }") + "type E int\nfunc (E) Error() string { return \"bad\" }\nfunc f(n int) (int, error) { if n < 0 { return 0, E(n) }; return n, nil }",
		"capturedstack": body("var s kernel.Stack[func(int) int]\npush := func(f func(int) int) { s.Push(f) }\npush(func(n int) int { return n })\npush(G[int]{x[0]}.Get)\nx[0] = s.Pop()(1)") + "type G[T any] struct{ v T }\nfunc (g G[T]) Get(T) T { return g.v }",
		"emptycapture":  body("var e struct{}\nf(func() { _ = e })\nf(E{}.M)") + "type E struct{}\nfunc (E) M() {}\nfunc f(g func()) { g() }",
		"boundphase":    blockBody("each := b.Each\nif x[0] > 0 { each = func(func(kernel.Thread)) {} }\neach(func(t kernel.Thread) { x[t.Index()]++ })"),
		"noinline":      blockBody("x[0] = f(b)") + "//go:noinline\nfunc f(b kernel.Block) int { return kernel.BlockReduce(b, kernel.Thread.Local, func(x, y int) int { return x | y }) }",
		"variadic":      body("x[0] = sum(x[0], x[1]) + sum() + sum(x...)") + "func sum(v ...int) (s int) { for _, n := range v { s += n }; return }",
		"sharedlist":    blockBody("list := make([]int, 0, 8)\nlist = append(list, x[:3]...)\nEACH{ if t.Local() == 0 { list = append(list, 1) } })\nvar z complex64\nEACH{ z = 1i })\nprintln(len(list), z)"),
		"printmixed":    "//atrium:kernel T=int8,float32\nfunc K[T int8 | float32](t kernel.Thread, printed T) { f(); println(printed) }\n//atrium:kernel\nfunc L(t kernel.Thread) { f() }\nfunc f() {}",
		"inloop":        body("for i := 0; i < x[0]; i++ {\nv := i\nif x[1] > 0 { f(func() { x[v] = i }) }\n}") + "func f(g func()) { g() }",
		"tables":        body("x[0] = int(math.J0(float64(x[1])) + math.Pow10(x[2]))"),
		"forest":        "type Forest []*Forest\n//atrium:kernel\nfunc K(t kernel.Thread, f Forest) { f[0] = f[1] }",
	}, func(t *testing.T, _, _ string, u *translation, err error) {
		if err != nil {
			t.Fatal(err)
		}
		dir, source := t.TempDir(), u.module(u.entryPoints)
		if _, err := u.launchers(u.reach(), nil); err != nil {
			t.Error(err)
		}
		write(t, dir, "k.c", source)
		command(t, dir, testenv.Tool(t, "cc"), "-fsyntax-only", "k.c")
		if _, err := compilePTX(needNVRTC(t), source); err != nil {
			t.Error(err)
		}
	})
}

// The cpu device, too, reports these at the caller.
func TestNilReceiversOfLibrariesFailAtTheCall(t *testing.T) {
	compileEach(t, map[string]string{
		"atomic":   "//atrium:kernel\nfunc K(t kernel.Thread, p *atomic.Int32) { p.Add(1) }",
		"embedded": "//atrium:kernel\nfunc K(t kernel.Thread, p struct{ *atomic.Bool }) { p.Store(true) }",
		"rand":     "//atrium:kernel\nfunc K(t kernel.Thread, p *kernel.Rand) { p.Float32() }",
	}, func(t *testing.T, name, file string, u *translation, err error) {
		if err != nil {
			t.Fatal(err)
		}
		want := abi.Site{File: "example.com/robot/" + name + "/k.go", Line: strings.Count(file, "\n"), Cause: nilCause}
		if len(u.sites) != 1 || u.sites[0] != want {
			t.Errorf("the checks are %v, want only %v", u.sites, want)
		}
	})
}

func TestWrites(t *testing.T) {
	const types = `
		type V struct{ In, Out []int }
		type Node struct{ Next *Node; N int }
		func set(s []int, v int) { s[0] = v }
		func first(s []int) *int { return &s[0] }
		func (v *V) run() { v.Out[0] = v.In[0] }
	`
	// In the results, ! marks a ref that is written and * one that is followed;
	// a ! after the * means that it is written through.
	cases := map[string]struct{ params, body, want string }{
		"plain":       {"x, y []int, n int", "y[0] = x[n]", "x y!"},
		"call":        {"x, y []int", "set(y[1:], x[0])", "x y!"},
		"callsites":   {"x, y []int", "*first(y) = *first(x)", "x y!"},
		"either":      {"x, y, z []int", "s := x; if z[0] > 0 { s = y }; s[0] = 1", "x! y! z"},
		"fields":      {"v V", "v.run()", "v.In v.Out!"},
		"copied":      {"x, y []int", "v := V{x, y}; w := v; w.run()", "x y!"},
		"results":     {"x, y []int", "a, b := func() ([]int, []int) { return y, x }(); a[0] = b[0]", "x y!"},
		"array":       {"a [3][]int", "a[1][0] = a[0][0]", "a[0] a[1]! a[2]"},
		"anyelement":  {"a [2][]int, i int", "a[i][0] = 1", "a[0]! a[1]!"},
		"localcopy":   {"x []Node", "n := x[0]; n.N++", "x*"},
		"builtins":    {"x, y, z []int", "copy(y, x); clear(z)", "x y! z!"},
		"atomics":     {"x, y *int, z *atomic.Int32", "kernel.AtomicAdd(y, kernel.AtomicLoad(x)); z.Store(1)", "x y! z!"},
		"followed":    {"v *V", "v.run()", "v*!"},
		"readfollow":  {"v []V, y []int", "y[0] = v[0].In[0]", "v* y!"},
		"list":        {"n *Node", "n.Next.N = 1", "n*!"},
		"linked":      {"v []V, x []int", "v[0].Out = x; v[0].Out[0] = 1", "v!*! x!"},
		"stack":       {"n, m *Node", "var s kernel.Stack[*Node]; s.Push(n); s.Pop().N = m.N", "n!* m*"},
		"closures":    {"x, y []int", "each := func(s []int, f func(*int)) { f(&s[0]) }; n := 0; each(x, func(p *int) { n = *p }); each(y, func(p *int) { *p = n })", "x y!"},
		"interface":   {"x, y []int", "var r interface{ run() } = &V{x, y}; r.run()", "x y!"},
		"deadcode":    {"x []int", "const debug = false; if debug { fmt.Println(x); x[0] = 1 }", "x"},
		"otherstypes": {"x []time.Duration", `if x[0] > time.Second { panic(fmt.Sprintf("late: %v", x[0])) }`, "x"},
	}
	texts := map[string]string{}
	for name, c := range cases {
		texts[name] = fmt.Sprintf("//atrium:kernel\nfunc K(t kernel.Thread, %s) { %s }\n%s", c.params, c.body, types)
	}
	compileEach(t, texts, func(t *testing.T, name, _ string, u *translation, err error) {
		if err != nil {
			t.Fatal(err)
		}
		var refs []string
		for _, ref := range u.entryPoints[0].refs {
			mark := map[bool]string{true: "!"}
			refs = append(refs, ref.Name+mark[ref.Writes]+map[bool]string{true: "*"}[ref.Follows]+mark[ref.WritesFollowed])
		}
		if got := strings.Join(refs, " "); got != cases[name].want {
			t.Errorf("got %q, want %q", got, cases[name].want)
		}
	})
}
