package conformance

import (
	_ "embed"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/testing/servertest"
	"github.com/atrium-gpu/atrium/kernel"
)

var featureNames = [featureCount]string{
	"int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64", "constants", "bits", "math",
	"kernel maths", "control", "aggregates", "small arrays", "slices", "pointers", "calls", "tables", "stack",
	"function values", "iterators", "interfaces", "lists", "library", "sorts", "complex64", "complex128", "half",
}

// inputs returns every pair of edge values, and then seeded random pairs.
func inputs() (pairs []operands) {
	edges := []uint64{0, 1, 2, 7, 8, 31, 32, 33, 63, 64, 65}
	for _, width := range []int{8, 16, 32, 64} {
		edges = append(edges, 1<<(width-1)-1, 1<<(width-1), 1<<(width-1)+1, 1<<width-1)
	}
	for _, x := range []float64{1, -1, 0.5, -2.5, 0.1, 1e-40, 1e-310, 1<<24 + 1, 3e9, 1e19, math.MaxFloat32, math.Inf(1), math.Inf(-1), math.NaN()} {
		edges = append(edges, math.Float64bits(x), uint64(math.Float32bits(float32(x))))
	}
	for _, a := range edges {
		for _, b := range edges {
			pairs = append(pairs, operands{a, b})
		}
	}
	r := kernel.NewRand(1, 0, 0)
	for range 500 {
		pairs = append(pairs, operands{r.Uint64(), r.Uint64()},
			operands{uint64(math.Float32bits(4*r.Normal())) | uint64(math.Float32bits(r.Normal()))<<32, uint64(math.Float32bits(r.Normal()))})
	}
	return pairs
}

// A bench is a client and a flow on one device.
type bench struct {
	*testing.T
	server *servertest.Server
	client *atrium.Client
	flow   *atrium.Flow
}

func newBench(t *testing.T, s *servertest.Server) bench {
	b := bench{T: t, server: s, client: s.Open(t)}
	var err error
	b.flow, err = b.client.NewFlow()
	b.check(err)
	return b
}

func (b bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// wait finishes a launch that should succeed.
func (b bench) wait(launch error) {
	b.Helper()
	b.check(launch)
	b.check(b.flow.Wait(b.Context()))
}

// buffer returns a new buffer that holds a copy of values.
func buffer[T any](b bench, values ...T) *atrium.Buffer[T] {
	b.Helper()
	buffer, err := atrium.Make[T](b.client, len(values))
	b.check(err)
	copy(buffer.Slice(), values)
	return buffer
}

func zeros[T any](b bench, n int) []T { return buffer(b, make([]T, n)...).Slice() }

// TestConformance shares one server for each device, so that the kernels are compiled once.
func TestConformance(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		for name, test := range map[string]func(bench){
			"features": testFeatures, "programs": testPrograms, "transcendentals": testTranscendentals, "layout": testLayout,
			"atomics": testAtomics, "loads": testLoads, "faults": testFaults, "undeclared": testUndeclared,
			"places": testPlaces, "counted blocks": testCountedBlocks, "collectives": testCollectives, "between": testBetween, "block programs": testBlockPrograms,
			"stranding": testStranding, "races": testRaces, "overflowing": testOverflowing, "generic": testGeneric, "printing": testPrinting,
		} {
			t.Run(name, func(t *testing.T) {
				test(newBench(t, s))
			})
		}
	})
}

//go:noinline
func goFuses(x float64) bool { return x*x-(1+0x1p-29) != 0 }

func testFeatures(b bench) {
	in := buffer(b, inputs()...).Slice()
	got, want := zeros[digest](b, len(in)), make([]digest, len(in))
	for feature, name := range featureNames {
		if strings.HasPrefix(name, "complex") && goFuses(1+0x1p-30) {
			continue // nothing forbids it within a complex product
		}
		b.wait(launchFeatures(b.flow, len(in), feature, in, got))
		for i := range in {
			if features(kernel.ThreadAt(i, len(in)), feature, in, want); got[i] != want[i] {
				b.Errorf("%s: differs from Go for %#x, %#x", name, in[i].a, in[i].b)
				break
			}
		}
	}
}

func testPrograms(b bench) {
	pairs := inputs()
	in := zeros[[2]uint64](b, len(pairs))
	for i, pair := range pairs {
		in[i] = [2]uint64{pair.a, pair.b}
	}
	got, want := zeros[[programCount]uint64](b, len(in)), make([][programCount]uint64, len(in))
	b.wait(launchPrograms(b.flow, len(in), in, got))
	for i := range in {
		if programs(kernel.ThreadAt(i, len(in)), in, want); got[i] != want[i] {
			b.Fatalf("for %#x:\ngot  %x\nwant %x", in[i], got[i], want[i])
		}
	}
}

func testTranscendentals(b bench) {
	in := zeros[float64](b, 1000)
	for i := range in {
		in[i] = float64(i+1) * 0.037
	}
	got, want := zeros[[10]float64](b, len(in)), make([][10]float64, len(in))
	b.wait(launchTranscendentals(b.flow, len(in), in, got))
	for i := range in {
		transcendentals(kernel.ThreadAt(i, len(in)), in, want)
		for j, w := range want[i] {
			if ulp := math.Nextafter(math.Abs(w), math.Inf(1)) - math.Abs(w); !(math.Abs(got[i][j]-w) <= 8*ulp) {
				b.Fatalf("function %d of %v is %v, want %v", j, in[i], got[i][j], w)
			}
		}
	}
}

func testLayout(b bench) {
	const n = 70
	value := awkward{small: -3, second: 200, wide: 2.5, half: [3]int16{1, 2, 3}}
	value.class.char = 9
	got, want := zeros[awkward](b, n), make([]awkward, n)
	b.wait(launchLayout(b.flow, n, 5, value, struct{}{}, [3]uint16{7, 8, 65535}, got, true))
	for i := range n {
		if layout(kernel.ThreadAt(i, n), 5, value, struct{}{}, [3]uint16{7, 8, 65535}, want, true); got[i] != want[i] {
			b.Fatalf("element %d is %+v, want %+v", i, got[i], want[i])
		}
	}
}

func testAtomics(b bench) {
	const n, sum = 1000, 999 * 1000 / 2
	c, tickets, handed := &zeros[counters](b, 1)[0], zeros[uint32](b, n), zeros[int32](b, n)
	b.wait(launchAtomics(b.flow, n, c, tickets, handed))
	got := fmt.Sprint(c.sum, c.least, c.most, c.sum64, c.least64, c.most64, c.ordered.Load(), c.bits, c.single, c.double)
	if want := fmt.Sprint(-sum, -899, 899, sum<<32, -999<<32, uint64(999<<54), 1<<40+n, 1<<31-1, float32(sum+1)/4, -n/2); got != want {
		b.Errorf("got %s, want %s", got, want)
	}
	if slices.Min(tickets) != 1 {
		b.Error("a ticket was handed out twice")
	}
	for i, v := range slices.Sorted(slices.Values(append(slices.Clone(handed), c.swapped))) {
		if int(v) != i {
			b.Fatalf("value %d was lost in an exchange", i)
		}
	}
}

func testLoads(b bench) {
	const n = 300
	words, records := buffer[uint32](b, 10, 20, 30, 40), buffer(b, make([]record, n)...)
	b.check(records.DependOn(words))
	for i := range n {
		records.Slice()[i] = record{kernel.Vec3{Z: float32(i)}, [2]int16{1, int16(-i * 3)}, words.Slice()[i%3:], 0.25}
	}
	got, want := zeros[float64](b, n), make([]float64, n)
	b.wait(launchLoads(b.flow, n, records.Slice(), got))
	for i := range n {
		if loads(kernel.ThreadAt(i, n), records.Slice(), want); got[i] != want[i] {
			b.Fatalf("element %d is %v, want %v", i, got[i], want[i])
		}
	}
}

//go:embed faults.go
var faultsSource string

// wantFault finishes a launch that should fail at the line with the mark.
func (b bench) wantFault(launch error, mark any, cause string) {
	b.Helper()
	b.check(launch)
	line := 1 + strings.Count(faultsSource[:strings.Index(faultsSource, fmt.Sprintf("// fault %v\n", mark))], "\n")
	err := b.flow.Wait(b.Context())
	var fault *atrium.KernelError
	if !errors.As(err, &fault) || !strings.HasSuffix(fault.File, "faults.go") || fault.Line != line || !strings.Contains(fault.Cause, cause) {
		b.Errorf("got %v, want %q at faults.go:%d", err, cause, line)
	}
}

func testFaults(b bench) {
	const n = 200
	x, wides, finished := zeros[int32](b, 4), zeros[wide](b, 2), zeros[bool](b, n)
	for _, c := range []struct {
		which, k int
		cause    string
	}{
		{0, 4, "index out of range [4] with length 4"},
		{0, 1 << 32, "index out of range [4294967296] with length 4"},
		{0, -1, "index out of range [-1]"},
		{1, 3, "index out of range [3] with length 3"},
		{2, 0, "nil pointer dereference"},
		{3, 0, "integer divide by zero"},
		{4, -1, "negative shift amount"},
		{5, 4, "slice bounds out of range [:4] with length 3"},
		{6, 3, "slice bounds out of range [3:2]"},
		{7, 2, "cannot convert slice with length 2 to array or pointer to array with length 3"},
		{8, 0, `100% "wrong"`},
		{9, kernel.StackDepth + 1, "push on a full stack"},
		{10, 0, "pop from an empty stack"},
		{11, 2, "index out of range [2] with length 2"},
		{11, -1, "index out of range [-1]"},
		{12, 9, "index out of range [9] with length 4"},
		{13, 0, "past the top or the bottom"},
		{13, 1, "past the top or the bottom"},
		{14, 3, "index out of range [3] with length 2"},
		{15, 2, "index out of range [2] with length 2"},
	} {
		b.wantFault(launchFaults(b.flow, n, c.which, c.k, x, wides, nil, finished), c.which, c.cause)
		if finished[3] || slices.Contains(finished[:3], false) || slices.Contains(finished[4:], false) {
			b.Errorf("%s: a fault must end its own thread, and no other", c.cause)
		}
		b.check(errors.Join(atrium.Fill(b.flow, x, 0), atrium.Fill(b.flow, wides, wide{}), atrium.Fill(b.flow, finished, false)))
	}
	b.wantFault(launchMisaligned(b.flow, 1, &zeros[shelf](b, 1)[0], zeros[int32](b, 4)), "misaligned", "not aligned to 16 bytes")
	b.wait(launchFaults(b.flow, n, 9, kernel.StackDepth, x, wides, nil, finished))
}

func testOverflowing(b bench) {
	out := zeros[int32](b, 1)
	if b.wait(launchOverflowing(b.flow, 1, 4, out)); out[0] != 3 {
		b.Errorf("the last of four is %d, want 3", out[0])
	}
	b.wantFault(launchOverflowing(b.flow, 1, 0, out), "function", "nil pointer dereference")
	if b.client.Device().Name != "cpu" { // there Go allocates
		b.wantFault(launchOverflowing(b.flow, 1, 5, out), "append", "append needs a capacity of 5 and has 4")
	}
}

func testGeneric(b bench) {
	small, turned := buffer[int8](b, 100, -3).Slice(), buffer[complex64](b, 1i, 2).Slice()
	b.check(launchScaled(b.flow, 2, small, 2))
	b.check(launchScaled(b.flow, 2, turned, 1i))
	points, widths := buffer(b, kernel.Vec3{X: 1}, kernel.Vec3{Y: 2}).Slice(), zeros[uint16](b, 2)
	b.wait(launchSwapped(b.flow, [2]int{1, 1}, points, widths))
	if got, want := fmt.Sprint(small, turned, points, widths), "[-56 -6] [(-1+0i) (0+2i)] [{0 2 0} {1 0 0}] [2 2]"; got != want {
		b.Errorf("got %s, want %s", got, want)
	}
	if err := launchScaled(b.flow, 1, zeros[int16](b, 1), 2); !errors.Is(err, atrium.ErrUnsupported) || !strings.Contains(err.Error(), "not generated for int16") {
		b.Errorf("a type that the directive does not list gives %v", err)
	}
}

func testUndeclared(b bench) {
	tail := buffer(b, link{value: 2})
	head, sum := buffer(b, link{&tail.Slice()[0], 1}), zeros[uint64](b, 1)
	if strings.HasPrefix(b.client.Device().Name, "emulated") {
		hidden := (*link)(unsafe.Pointer(&zeros[uint64](b, 2)[0])) // from the launch's own check, which goes by type
		*hidden = head.Slice()[0]
		b.wantFault(launchFollow(b.flow, 1, hidden, sum), "undeclared", "undeclared buffer")
		b.check(atrium.Fill(b.flow, sum, 0))
	}
	b.check(head.DependOn(tail))
	if b.wait(launchFollow(b.flow, 1, &head.Slice()[0], sum)); sum[0] != 3 {
		b.Errorf("the sum is %d, want 3", sum[0])
	}
}
