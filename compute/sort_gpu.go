//go:build atrium_gpu

package compute

import "github.com/atrium-gpu/atrium/kernel"

// The last tile is padded with keys that sort last. So their places come after
// all the others, past the end, where store writes nothing.

// with calls body with the function that takes the digit, so that nothing is decided for each key.
func (o order[W]) with(body func(digitOf func(key W) uint8)) {
	shift := o.shift % 64
	if !isWide[W]() {
		shift %= 32 // which it is, but a device now need not check
	}
	if o.float {
		body(func(key W) uint8 { return uint8(floatRank(key) >> shift) })
	} else {
		body(func(key W) uint8 { return uint8((key ^ o.flip) >> shift) })
	}
}

// last returns a key whose digits are all the greatest.
func (o order[W]) last() W {
	if o.float {
		return infinity[W]()
	}
	return ^o.flip
}

// countTile counts the digits in the tile that rest begins with.
func countTile[W word](b kernel.Block, counts []uint32, rest []W, o order[W]) {
	var own [digits]uint32
	var keys kernel.Private[[sortRoom]W]
	n := keysEach[W]()
	b.Each(func(t kernel.Thread) { load(t, keys.Of(t)[:n], rest, o.last()) })
	b.Each(func(t kernel.Thread) {
		o.with(func(digitOf func(W) uint8) {
			for _, key := range keys.Of(t)[:n] {
				kernel.AtomicAdd(&own[digitOf(key)], 1)
			}
		})
	})
	b.Each(func(t kernel.Thread) { counts[t.Local()*b.Count()+b.Index()] = own[t.Local()] })
}

// A sortedTile holds a tile of keys or values. The high halves of 64-bit keys follow all the low ones.
type sortedTile[W word] [threads * sortRoom]uint32

func (s *sortedTile[W]) putKey(place int, key W) {
	if s[place] = uint32(key); isWide[W]() {
		s[sortTile[W]()+place] = uint32(uint64(key) >> 32)
	}
}

func (s *sortedTile[W]) key(place int) W {
	if isWide[W]() {
		return W(uint64(s[sortTile[W]()+place])<<32 | uint64(s[place]))
	}
	return W(s[place])
}

// scatterTile sorts a tile by one digit in shared memory, so that it can write each digit's keys side by side.
func scatterTile[W word](b kernel.Block, p *pass[W]) {
	var sorted sortedTile[W]
	var counts [warps][digits]uint16 // each warp's keys so far, and later their place in sorted
	var offsets [digits]uint32       // from a place in sorted to one in p.to
	var keys kernel.Private[[sortRoom]W]
	var values kernel.Private[[sortRoom]uint32]
	var places, targets kernel.Private[[sortRoom]uint32] // of a thread's keys in sorted, and of those that it writes
	var start, before kernel.Private[uint32]             // for the digit of the thread's number
	first, n := b.Index()*sortTile[W](), keysEach[W]()

	b.Each(func(t kernel.Thread) {
		load(t, keys.Of(t)[:n], p.from[first:], p.last())
		*start.Of(t) = p.starts[t.Local()*b.Count()+b.Index()]
		p.with(func(digitOf func(W) uint8) {
			for i := range n {
				places.Of(t)[i] = uint32(digitOf(keys.Of(t)[i]))
			}
		})
	})
	rankInWarps(b, &counts, &places, n)

	b.Each(func(t kernel.Thread) {
		for w := range warps {
			*before.Of(t) += uint32(counts[w][t.Local()])
		}
	})
	kernel.BlockScan(b, &before, 0, add)
	b.Each(func(t kernel.Thread) {
		digit, place := t.Local(), uint16(*before.Of(t))
		offsets[digit] = *start.Of(t) - *before.Of(t)
		for w := range warps {
			counts[w][digit], place = place, place+counts[w][digit]
		}
	})

	b.Each(func(t kernel.Thread) {
		for i := range n {
			ranked := places.Of(t)[i]
			places.Of(t)[i] = ranked>>digitBits + uint32(counts[t.Warp()][uint8(ranked)])
		}
		for i := range n {
			sorted.putKey(int(places.Of(t)[i]), keys.Of(t)[i])
		}
		if len(p.fromValues) > 0 { // they arrive while the keys are written
			load(t, values.Of(t)[:n], p.fromValues[first:], 0)
		}
	})
	b.Each(func(t kernel.Thread) {
		for i := range n {
			keys.Of(t)[i] = sorted.key(i*threads + t.Local())
		}
		p.with(func(digitOf func(W) uint8) {
			for i := range n {
				targets.Of(t)[i] = offsets[digitOf(keys.Of(t)[i])] + uint32(i*threads+t.Local())
			}
		})
		store(p.to, targets.Of(t)[:], keys.Of(t)[:n])
	})
	if len(p.fromValues) == 0 {
		return
	}

	b.Each(func(t kernel.Thread) {
		for i := range n {
			sorted[places.Of(t)[i]] = values.Of(t)[i]
		}
	})
	b.Each(func(t kernel.Thread) {
		for i := range n {
			values.Of(t)[i] = sorted[i*threads+t.Local()]
		}
		store(p.toValues, targets.Of(t)[:], values.Of(t)[:n])
	})
}

// rankInWarps counts each warp's digits. Above each digit it puts the number of earlier ones in the warp that equal it.
func rankInWarps(b kernel.Block, counts *[warps][digits]uint16, ranked *kernel.Private[[sortRoom]uint32], n int) {
	var peers, rank kernel.Private[uint32]
	for i := range sortRoom { // a constant, so that the loop is written out
		if i == n {
			break
		}
		digit := func(t kernel.Thread) uint8 { return uint8(ranked.Of(t)[i]) }
		kernel.WarpMatch(b, &peers, digit)
		b.Each(func(t kernel.Thread) { *rank.Of(t) = uint32(counts[t.Warp()][digit(t)]) + countBelow(t, *peers.Of(t)) })
		b.Each(func(t kernel.Thread) {
			if isLast := *peers.Of(t)>>t.Lane() == 1; isLast {
				counts[t.Warp()][digit(t)] = uint16(*rank.Of(t) + 1)
			}
			ranked.Of(t)[i] += *rank.Of(t) << digitBits
		})
	}
}
