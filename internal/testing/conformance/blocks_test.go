package conformance

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/kernel"
)

// eachBlock calls a kernel of one axis as a plain function.
func eachBlock(blocks, threads int, run func(kernel.Block)) {
	for i := range blocks {
		run(kernel.BlockAt(i, [3]int{blocks}, [3]int{threads}))
	}
}

func randomWords(b bench, n int) []uint32 {
	words, r := zeros[uint32](b, n), kernel.NewRand(3, 0, 0)
	for i := range words {
		words[i] = r.Uint32()
	}
	return words
}

func testPlaces(b bench) {
	const blocks, size = 5 * 2 * 3, 4 * 3 * 2
	out := zeros[[12]int](b, blocks*size)
	b.wait(launchPlaces(b.flow, [3]int{5, 2, 3}, out))
	for i, got := range out {
		n, t := i/size, i%size
		if want := [12]int{n, blocks, size, n % 5, n / 5 % 2, n / 10, len(out), t, t % 4, t / 4 % 3, t / 12, t}; got != want {
			b.Fatalf("thread %d stands at %v, want %v", i, got, want)
		}
	}
	for grid, want := range map[[3]int]error{
		{5, 0, 3}: nil, {-1, -1, 1}: atrium.ErrArgument, {1 << 16, 1 << 15, 1}: atrium.ErrLimit, {math.MaxInt, math.MaxInt, 4}: atrium.ErrLimit,
	} {
		if err := errors.Join(launchPlaces(b.flow, grid, nil), b.flow.Wait(b.Context())); !errors.Is(err, want) {
			b.Errorf("a grid of %v gives %v, want %v", grid, err, want)
		}
	}
}

// testCountedBlocks checks that a count runs whole blocks, the first of the grid, and that they know how many they are.
func testCountedBlocks(b bench) {
	const blocks, size = 5 * 2 * 3, 4 * 3 * 2
	count := zeros[int](b, 1)
	counted := atrium.Counted(b.flow, &count[0])
	for threads, ran := range map[int]int{0: 0, 1: 1, size: 1, size + 1: 2, 13*size - 1: 13, blocks * size: blocks} {
		out := zeros[[12]int](b, blocks*size)
		b.wait(errors.Join(atrium.Fill(b.flow, count, threads), launchPlaces(counted, [3]int{5, 2, 3}, out)))
		for i, got := range out {
			var want [12]int
			if n, t := i/size, i%size; n < ran {
				want = [12]int{n, ran, size, n % 5, n / 5 % 2, n / 10, ran * size, t, t % 4, t / 4 % 3, t / 12, t}
			}
			if got != want {
				b.Fatalf("with a count of %d, thread %d stands at %v, want %v", threads, i, got, want)
			}
		}
	}

	// With one axis, the block in which the count ends has all its threads for the collectives.
	in := randomWords(b, 3*teamSize)
	got, want := zeros[team](b, len(in)), make([]team, len(in))
	b.wait(errors.Join(atrium.Fill(b.flow, count, teamSize+1), launchCollectives(counted, 3, in, got)))
	eachBlock(2, teamSize, func(block kernel.Block) { collectives(block, in, want) })
	if !slices.Equal(got, want) {
		b.Error("a count of one block and a thread does not give what two blocks do")
	}

	err := errors.Join(atrium.Fill(b.flow, count, len(in)+1), launchCollectives(counted, 3, in, got), b.flow.Wait(b.Context()))
	if _, dropped := errors.AsType[*atrium.DeviceError](err); !dropped {
		b.Errorf("a count beyond the last block gives %v, want a DeviceError", err)
	}
	err = errors.Join(atrium.Fill(b.flow, count, blocks*size+1), launchPlaces(counted, [3]int{5, 2, 3}, zeros[[12]int](b, blocks*size)), b.flow.Wait(b.Context()))
	if err == nil || !strings.Contains(err.Error(), "30 blocks of 24 threads") {
		b.Errorf("too large a count gives %v", err)
	}
}

// testCollectives compares with plain loops, and the sum of floats with the Go function.
func testCollectives(b bench) {
	const blocks = 50
	in := randomWords(b, blocks*teamSize)
	got, reference := zeros[team](b, len(in)), make([]team, len(in))
	b.wait(launchCollectives(b.flow, blocks, in, got))
	eachBlock(blocks, teamSize, func(block kernel.Block) { collectives(block, in, reference) })
	fold := func(f affine, words []uint32) affine {
		for _, x := range words {
			f = compose(f, affineOf(x))
		}
		return f
	}
	identity, start := affine{scale: 1}, affine{3, 5, 0}
	for i, x := range in {
		warp, block := in[i-i%32:][:32], in[i-i%teamSize:][:teamSize]
		want := team{
			shuffled: affineOf(warp[x%32]), warpScan: fold(identity, warp[:i%32+1]), warpTotal: fold(identity, warp),
			blockScan: fold(start, block[:i%teamSize]), blockTotal: fold(start, block), reduced: fold(identity, block), sum: reference[i].sum,
		}
		for lane, other := range warp {
			if other%3 == 0 {
				want.votes |= 1 << lane
			}
			if other&0x93 == x&0x93 {
				want.peers |= 1 << lane
			}
		}
		if got[i] != want {
			b.Fatalf("thread %d:\ngot  %+v\nwant %+v", i, got[i], want)
		}
	}
}

func testBetween(b bench) {
	const blocks = 300
	in, served := randomWords(b, blocks*teamSize), zeros[uint32](b, blocks)
	got, want := zeros[[teamSize]uint32](b, blocks), make([][teamSize]uint32, blocks)
	b.wait(launchBetween(b.flow, blocks, in, &zeros[uint32](b, 1)[0], served, got))
	eachBlock(blocks, teamSize, func(block kernel.Block) { between(block, in, new(uint32), []uint32{0}, want) })
	if !slices.Equal(got, want) {
		b.Error("differs from Go")
	}
	if slices.Min(served) != 1 || slices.Max(served) != 1 {
		b.Errorf("each block must take one ticket, and they were served %v times", served)
	}
}

func testBlockPrograms(b bench) {
	in := zeros[[2]uint64](b, 400)
	for i, pair := range inputs()[len(inputs())-len(in):] {
		in[i] = [2]uint64{pair.a, pair.b}
	}
	type results = [programCount][programThreads]uint64
	got, want := zeros[results](b, len(in)), make([]results, len(in))
	b.wait(launchBlockPrograms(b.flow, len(in), in, got))
	eachBlock(len(in), programThreads, func(block kernel.Block) { blockPrograms(block, in, want) })
	for i := range in {
		for p := range programCount {
			if got[i][p] != want[i][p] {
				b.Fatalf("blockProgram%d differs from Go for %#x", p, in[i])
			}
		}
	}
}

// testStranding also has another client work on, in the same context.
func testStranding(b bench) {
	other := newBench(b.T, b.server)
	x, finished := zeros[int32](b, 4), zeros[bool](b, 3)
	for _, culprit := range []int{0, 31, 40, 95} {
		theirs := zeros[bool](other, 200)
		b.check(launchStranding(other.flow, len(theirs), culprit, 0, zeros[int32](other, 1), theirs))
		b.wantFault(launchStranding(b.flow, 3, culprit, 4, x, finished), "stranding", "index out of range [4] with length 4")
		if !slices.Equal(finished, []bool{true, false, true}) {
			b.Errorf("a fault in thread %d must end its own block and no other, and these finished: %v", culprit, finished)
		}
		if other.wait(nil); slices.Contains(theirs, false) {
			b.Error("another client's blocks did not finish")
		}
		clear(finished)
	}
}

func testRaces(b bench) {
	if !strings.HasPrefix(b.client.Device().Name, "emulated") {
		b.Skip("only the emulated device looks for races")
	}
	out := zeros[int32](b, 64)
	for which := range 5 {
		b.wantFault(launchRaces(b.flow, 1, which, out), fmt.Sprint("race ", which), "data race on shared memory: threads 0 and 1")
	}
	b.wantFault(launchRaces(b.flow, 1, 5, out), "race 5", "thread 1 asked for the kernel.Private of thread 0")
}
