package compute

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/kernel"
)

// Compact copies each in[i] for which keep[i] is true to the start of out, in
// order, and stores their number in count, which points into a buffer. The rest of
// out is left alone. out is as long as in, at least, and does not overlap it. T
// holds no pointers or slices.
func Compact[T any](w *Workspace, out []T, count *int, in []T, keep []bool) error {
	j := begin(w, "Compact")
	requireMovable(j, in)
	j.require(count != nil, atrium.ErrArgument, "the count is nil")
	j.require(len(keep) == len(in), atrium.ErrArgument, "keep has %d elements and in has %d", len(keep), len(in))
	j.require(len(out) >= len(in), atrium.ErrArgument, "out has room for %d elements, and all %d may be kept", len(out), len(in))
	j.require(!overlap(out, in) && !overlap(out, keep), atrium.ErrArgument, "out overlaps in or keep")
	if j.err != nil {
		return j.end()
	}
	j.require(!overlap(unsafe.Slice(count, 1), out), atrium.ErrArgument, "the count lies within out")
	tiles := max(tilesOf(len(in), tileSize), 1)
	d := newBoard[uint32](j, tiles)
	j.do(d.wipe)
	if isWord[T]() {
		j.do(func(f *atrium.Flow) error {
			return launchCompactTiles(f, tiles, as[uint32](out[:len(in)]), count, as[uint32](in), keep, d)
		})
		return j.end()
	}
	indices := scratch[uint32](j, len(in))
	j.do(func(f *atrium.Flow) error { return launchCompactTiles(f, tiles, indices, count, nil, keep, d) })
	gather(j, out[:len(in)], in, indices, count)
	return j.end()
}

// compactTiles keeps words of in, or if that is empty their indices.
//
//atrium:kernel block=256
func compactTiles(b kernel.Block, out []uint32, count *int, in []uint32, keep []bool, d board[uint32]) {
	var held, places kernel.Private[[items]uint32]
	var kept, next, votes kernel.Private[uint32] // kept has a bit for each item
	number := d.take()
	first := number * tileSize
	b.Each(func(t kernel.Thread) {
		var flags [items]bool
		if load(t, flags[:], keep[first:], false); len(in) > 0 {
			load(t, held.Of(t)[:], in[first:], 0)
		} else {
			for i := range items {
				held.Of(t)[i] = uint32(first + placeOf(t, i, items))
			}
		}
		for i := range items {
			if flags[i] {
				*kept.Of(t) |= 1 << i
			}
		}
		*next.Of(t) = uint32(bits.OnesCount32(*kept.Of(t)))
	})
	total := kernel.BlockScan(b, &next, 0, add)
	kernel.WarpShuffle(b, &next, func(kernel.Thread) int { return 0 }) // what the warps before have kept
	start := d.exchange(b, number, total, 0, add)
	if number == b.Count()-1 {
		*count = int(start + total)
	}
	for i := range items {
		kernel.WarpBallot(b, &votes, func(t kernel.Thread) bool { return *kept.Of(t)>>i&1 != 0 })
		b.Each(func(t kernel.Thread) {
			if places.Of(t)[i] = math.MaxUint32; *kept.Of(t)>>i&1 != 0 {
				places.Of(t)[i] = start + *next.Of(t) + countBelow(t, *votes.Of(t))
			}
			*next.Of(t) += uint32(bits.OnesCount32(*votes.Of(t)))
		})
	}
	b.Each(func(t kernel.Thread) { store(out, places.Of(t)[:], held.Of(t)[:]) })
}

// countBelow counts the lanes of a mask that come before a thread's.
func countBelow(t kernel.Thread, lanes uint32) uint32 {
	return uint32(bits.OnesCount32(lanes & (1<<t.Lane() - 1)))
}
