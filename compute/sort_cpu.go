//go:build !atrium_gpu

package compute

import "github.com/atrium-gpu/atrium/kernel"

// A core works through a tile in order, so it needs none of the ranking by which
// the threads in sort_gpu.go get the same result.

// digit is what order.with chooses, without a call through a function value.
func (o order[W]) digit(key W) uint8 {
	if o.float {
		return uint8(floatRank(key) >> (o.shift % 64))
	}
	return uint8((key ^ o.flip) >> (o.shift % 64))
}

func countTile[W word](b kernel.Block, counts []uint32, rest []W, o order[W]) {
	var own [digits]uint32
	for _, key := range rest[:min(len(rest), sortTile[W]())] {
		own[o.digit(key)]++
	}
	for digit, n := range own {
		counts[digit*b.Count()+b.Index()] = n
	}
}

func scatterTile[W word](b kernel.Block, p *pass[W]) {
	var next [digits]uint32
	for digit := range next {
		next[digit] = p.starts[digit*b.Count()+b.Index()]
	}
	first, o, to := b.Index()*sortTile[W](), p.order, p.to
	for i, key := range p.from[first:min(len(p.from), first+sortTile[W]())] {
		place := &next[o.digit(key)]
		if to[*place] = key; len(p.fromValues) > 0 {
			p.toValues[*place] = p.fromValues[first+i]
		}
		*place++
	}
}
