package compute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/testing/servertest"
	"github.com/atrium-gpu/atrium/internal/testing/testenv"
)

// A fixture is a flow on one device, and a seeded source of inputs.
type fixture struct {
	*testing.T
	*rand.Rand
	flow *atrium.Flow
	w    *Workspace
	cpu  *atrium.Client
}

func (x fixture) wait(queued error) {
	x.Helper()
	if err := errors.Join(queued, x.flow.Wait(x.Context())); err != nil {
		x.Fatal(err)
	}
}

func upload[T any](x fixture, values []T) []T {
	x.Helper()
	b, err := atrium.Make[T](x.flow.Client(), len(values))
	if err != nil {
		x.Fatal(err)
	}
	copy(b.Slice(), values)
	return b.Slice()
}

// numbers returns a mix of any bits, a few values that repeat, and for floats the special ones.
func numbers[T Number](x fixture, n int) []T {
	s := make([]T, n)
	for i := range as[uint32](s) {
		as[uint32](s)[i] = x.Uint32()
	}
	special := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN(), 1, -1}
	for i := range s {
		if x.IntN(3) == 0 && isFloat[T]() {
			s[i] = T(special[x.IntN(len(special))])
		} else if x.IntN(3) == 0 {
			s[i] = T(x.IntN(5) - 2)
		}
	}
	return s
}

func same[T Number](x, y T) bool { return x == y || x != x && y != y }

// sizes lie around the ends of tiles, and the last has more than 32 of them.
var sizes = []int{0, 1, 33, tileSize - 1, tileSize, tileSize + 1, scanTile, scanTile + 1, 34*scanTile + 5}

type metres float32

func TestCompute(t *testing.T) {
	cpu := servertest.Start(t, "cpu")
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		for name, test := range map[string]func(fixture){
			"combine int32": testCombine[int32], "combine uint32": testCombine[uint32], "combine int": testCombine[int],
			"combine uint64": testCombine[uint64], "combine named": testCombine[metres], "combine float64": testCombine[float64],
			"sort int32": testSort[int32], "sort uint32": testSort[uint32], "sort int": testSort[int],
			"sort uint64": testSort[uint64], "sort named": testSort[metres], "sort float64": testSort[float64],
			"move words": testMove[float32], "move bytes": testMove[[3]uint8], "move structs": testMove[struct{ A, B int }], "move nothing": testMove[struct{}],
			"float sums": testFloatSums, "three levels": testThreeLevels, "histogram": testHistogram, "mistakes": testMistakes,
			"long reduce": testLongReduce, "workspace": testWorkspace, "replay": testReplay,
		} {
			t.Run(name, func(t *testing.T) {
				f, err := s.Open(t).NewFlow()
				if err != nil {
					t.Fatal(err)
				}
				test(fixture{t, rand.New(rand.NewPCG(1, 2)), f, NewWorkspace(f), cpu.Open(t)})
			})
		}
	})
}

func testCombine[T Number](x fixture) {
	result := &upload(x, []T{7})[0]
	for op, combine := range map[Op]func(a, b T) T{Sum: func(a, b T) T { return a + b }, Min: func(a, b T) T { return min(a, b) }, Max: func(a, b T) T { return max(a, b) }} {
		x.wait(Reduce(x.w, result, nil, op))
		identity := *result
		for _, n := range sizes {
			in := upload(x, numbers[T](x, n+n%4))[n%4:] // at every alignment
			for i := range in {
				if !same(combine(identity, in[i]), in[i]) {
					x.Fatalf("op %d of nothing is %v, which changes %v", op, identity, in[i])
				}
				if isFloat[T]() && i < n-20 { // small whole numbers, whose sums are exact
					in[i] = T(x.IntN(i/9000+2) * (1 - 2*x.IntN(2)))
				} else if isFloat[T]() && op == Sum {
					in[i] = 1
				}
			}
			want := []T{identity}
			for i, v := range in {
				want = append(want, combine(want[i], v))
			}
			inclusive := upload(x, make([]T, n))
			x.wait(errors.Join(Reduce(x.w, result, in, op), InclusiveScan(x.w, inclusive, in, op), ExclusiveScan(x.w, in, in, op)))
			if !same(*result, want[n]) || !slices.EqualFunc(inclusive, want[1:], same) || !slices.EqualFunc(in, want[:n], same) {
				x.Fatalf("op %d of %d items: the total is %v, want %v, or a scan differs", op, n, *result, want[n])
			}
		}
	}
}

// testFloatSums compares the bits with those of the cpu device.
func testFloatSums(x fixture) {
	reference := x
	var err error
	if reference.flow, err = x.cpu.NewFlow(); err != nil {
		x.Fatal(err)
	}
	reference.w = NewWorkspace(reference.flow)
	values, exact := make([]float32, 70*scanTile), 0.0
	for i := range values {
		values[i] = x.Float32()
		exact += float64(values[i])
	}
	var results [2][]float32
	for i, on := range []fixture{x, reference} {
		in, out := upload(on, values), upload(on, make([]float32, len(values)+1))
		on.wait(errors.Join(Reduce(on.w, &out[0], in, Sum), InclusiveScan(on.w, out[1:], in, Sum)))
		results[i] = out
	}
	if !slices.Equal(results[0], results[1]) {
		x.Error("the sums differ from the cpu device's")
	}
	for _, sum := range []float32{results[0][0], results[0][len(values)]} {
		if math.Abs(float64(sum)/exact-1) > 1e-6 {
			x.Errorf("the sum is %v, want %v", sum, exact)
		}
	}
}

// testThreeLevels has more than 32 × 32 tiles on the board.
func testThreeLevels(x fixture) {
	if !testenv.Long() && x.flow.Device().Name == "emulated:0" {
		x.Skip("slow where every access is checked for races")
	}
	s := upload(x, slices.Repeat([]uint32{3}, 1060*scanTile))
	x.wait(ExclusiveScan(x.w, s, s, Sum))
	for i, v := range s {
		if v != uint32(3*i) {
			x.Fatalf("sum %d is %d", i, v)
		}
	}
}

// testLongReduce has more tiles than blocks.
func testLongReduce(x fixture) {
	const n = (reduceBlocks+3)*reduceTile*chunkWords + 1234
	s := upload(x, make([]uint32, n+1))
	var want uint32
	for i := range n {
		s[i+1] = uint32(i * i)
		want += s[i+1]
	}
	if x.wait(Reduce(x.w, &s[0], s[1:], Sum)); s[0] != want {
		x.Errorf("the sum is %d, want %d", s[0], want)
	}
}

// testWorkspace uses one from several goroutines, after its work was dropped, and after Release.
func testWorkspace(x fixture) {
	use := func() {
		var group sync.WaitGroup
		lists, sums := [3][]int32{}, upload(x, make([]int32, 3))
		for i := range lists {
			lists[i] = upload(x, []int32{5, int32(-i), 3})
			group.Go(func() {
				if err := errors.Join(Sort(x.w, lists[i]), Reduce(x.w, &sums[i], lists[i], Sum)); err != nil {
					x.Error(err)
				}
			})
		}
		group.Wait()
		if x.wait(nil); fmt.Sprint(lists, sums) != "[[0 3 5] [-1 3 5] [-2 3 5]] [8 7 6]" {
			x.Errorf("got %v and %v", lists, sums)
		}
	}
	use()
	x.flow.Cancel()
	lost := upload(x, []int32{2, 1})
	if err := errors.Join(Sort(x.w, lost), Reduce(x.w, &upload(x, lost)[0], nil, Sum), x.flow.Wait(x.Context())); !errors.Is(err, context.Canceled) {
		x.Fatalf("canceled work gives %v", err)
	}
	use()
	held := x.w.buffers[0]
	if x.w.Release(); held.Slice() != nil {
		x.Error("Release kept the scratch memory")
	}
	use()
}

func testSort[K Number](x fixture) {
	for _, n := range []int{0, 1, 33, sortTile[uint32](), sortTile[uint32]() + 1, 3*sortTile[uint32]() - 1} {
		original := numbers[K](x, n)
		order := make([]uint32, n)
		for i := range order {
			order[i] = uint32(i)
		}
		alone, keys, values := upload(x, original), upload(x, original), upload(x, order)
		x.wait(errors.Join(Sort(x.w, alone), SortPairs(x.w, keys, values)))
		slices.SortStableFunc(order, func(i, j uint32) int { return cmp.Compare(original[i], original[j]) })
		slices.SortStableFunc(original, cmp.Compare)
		if want := as[byte](original); !slices.Equal(as[byte](alone), want) || !slices.Equal(as[byte](keys), want) || !slices.Equal(values, order) {
			x.Fatalf("%d keys are not as a stable sort leaves them", n)
		}
	}
}

// testMove compacts elements of one type, and sorts them as values.
func testMove[T comparable](x fixture) {
	count := &upload(x, []int{-1})[0]
	for round, n := range sizes {
		in, keep, keys := upload(x, make([]T, n)), upload(x, make([]bool, n)), upload(x, make([]int32, n))
		for i := range as[byte](in) {
			as[byte](in)[i] = byte(x.IntN(64)) // never NaN
		}
		var kept, dropped []T
		for i := range n {
			if keep[i] = x.IntN(4) < round%5; keep[i] {
				kept = append(kept, in[i])
			} else {
				dropped, keys[i] = append(dropped, in[i]), 1
			}
		}
		out := upload(x, append(slices.Clone(in), *new(T)))
		want := append(slices.Clone(kept), out[len(kept):]...)
		if x.wait(Compact(x.w, out, count, in, keep)); *count != len(kept) || !slices.Equal(out, want) {
			x.Fatalf("of %d, %d are kept, want %d, or the elements differ", n, *count, len(kept))
		}
		if n > 2*scanTile {
			continue
		}
		if x.wait(SortPairs(x.w, keys, in)); !slices.Equal(in, append(kept, dropped...)) {
			x.Fatalf("%d values did not follow their keys", n)
		}
	}
}

func checkHistogram[T int8 | uint8 | int16 | uint16 | Number](x fixture, in []T, lo, hi float64, want ...int) {
	x.Helper()
	counts := upload(x, slices.Repeat([]int{9}, len(want)))
	if x.wait(Histogram(x.w, counts, upload(x, in), lo, hi)); !slices.Equal(counts, want) {
		x.Errorf("%T: got %.60s, want %.60s", in, fmt.Sprint(counts), fmt.Sprint(want))
	}
}

func testHistogram(x fixture) {
	checkHistogram(x, []int8{-128, -1, 0, 127}, -128, 127, 2, 1)
	checkHistogram(x, []uint8{0, 255, 128}, 0, 256, 1, 2)
	checkHistogram(x, []int16{-300, 300}, -300, 0, 1)
	checkHistogram(x, []int32{-1, 1, 2}, -1, 2, 1, 0, 1)
	checkHistogram(x, []uint32{1 << 31}, 0, 1<<32, 0, 1)
	checkHistogram(x, []int{-1 << 40}, -1<<41, 0, 0, 1)
	checkHistogram(x, []uint64{1 << 63}, 0, 1<<64, 0, 1)
	checkHistogram(x, []metres{0.25, 0.5, metres(math.NaN()), metres(math.Inf(1))}, 0, 1, 1, 1)
	checkHistogram(x, []float64{math.Nextafter(0.1, 0)}, -1, 0.1, 0, 0, 1)
	checkHistogram(x, []float64{}, 0, 1, 0, 0)
	in, want := make([]uint16, 50000), make([]int, 4900)
	for i := range in {
		in[i] = uint16(x.IntN(49000))
		want[in[i]/10]++
	}
	checkHistogram(x, in, 0, 49000, want...)
}

func testMistakes(x fixture) {
	w, s, keep, pointers := x.w, upload(x, []int{3, 2, 1, 0, 9, 8, 7}), upload(x, make([]bool, 3)), upload(x, make([]*int, 3))
	for name, err := range map[string]error{
		"no workspace": Sort(nil, s), "no flow": Reduce(NewWorkspace(nil), &s[0], s, Sum), "no result": Reduce(w, nil, s, Sum), "no op": Reduce(w, &s[0], s, 3),
		"lengths": InclusiveScan(w, s[:2], s[4:], Sum), "shifted": ExclusiveScan(w, s[1:4], s[:3], Sum),
		"short out": Compact(w, s[:2], &s[3], s[4:], keep), "short keep": Compact(w, s[:3], &s[3], s[4:], keep[:2]),
		"in place": Compact(w, s[:3], &s[3], s[:3], keep), "no count": Compact(w, s[:3], nil, s[4:], keep), "count in out": Compact(w, s[:3], &s[0], s[4:], keep),
		"pointers": SortPairs(w, s[:3], pointers), "pairs": SortPairs(w, s[:2], s[4:]), "own values": SortPairs(w, s, s),
		"no bins": Histogram(w, nil, s, 0, 1), "empty range": Histogram(w, s[:1], s[1:], 1, 1), "endless": Histogram(w, s[:1], s[1:], 0, math.Inf(1)),
	} {
		if !errors.Is(err, atrium.ErrArgument) {
			x.Errorf("%s: got %v", name, err)
		}
	}
	if err := Sort(w, []int{2, 1}); err == nil {
		x.Error("a slice of Go's own memory was taken")
	}
	frozen, err := atrium.Make[[2]int](x.flow.Client(), len(s))
	if x.wait(errors.Join(err, frozen.Freeze())); !errors.Is(SortPairs(w, s, frozen.Slice()), atrium.ErrReadOnly) {
		x.Error("read-only values were taken")
	}
	if x.wait(nil); !slices.Equal(s, []int{3, 2, 1, 0, 9, 8, 7}) {
		x.Errorf("a call that was refused left %v", s)
	}
}

// testReplay records calls that need more and more scratch memory, and replays them on new values.
func testReplay(x fixture) {
	const n = 3*scanTile + 5
	keys, sums, total := upload(x, make([]int32, n)), upload(x, make([]int32, n)), upload(x, []int32{0})
	if _, err := x.flow.Capture(func(*atrium.Flow) error { return Sort(x.w, keys) }); !errors.Is(err, atrium.ErrArgument) {
		x.Errorf("capturing with the workspace of the flow itself gives %v, want ErrArgument", err)
	}
	var w *Workspace
	g, err := x.flow.Capture(func(f *atrium.Flow) error {
		w = NewWorkspace(f)
		return errors.Join(Reduce(w, &total[0], keys, Sum), Sort(w, keys), InclusiveScan(w, sums, keys, Sum))
	})
	x.wait(err)
	for range 3 {
		want := numbers[int32](x, n)
		copy(keys, want)
		x.wait(x.flow.Replay(g))
		slices.Sort(want)
		var sum int32
		for i, key := range want {
			if sum += key; keys[i] != key || sums[i] != sum {
				x.Fatalf("element %d has the key %d and the sum %d, want %d and %d", i, keys[i], sums[i], key, sum)
			}
		}
		if total[0] != sum {
			x.Fatalf("the total is %d, want %d", total[0], sum)
		}
	}
	w.Release()
	if err := x.flow.Replay(g); !errors.Is(err, atrium.ErrReleased) {
		x.Errorf("a replay after the workspace's release gives %v, want ErrReleased", err)
	}
}
