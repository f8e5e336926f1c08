package compute

import "github.com/atrium-gpu/atrium/kernel"

// A block works on a tile of the input at a time, and each thread holds a few items of it.
const (
	threads  = 256 // as each kernel's directive says
	warps    = threads / kernel.WarpSize
	items    = 18 // enough reads at once to keep memory busy, and few enough for registers
	tileSize = threads * items
)

// tilesOf returns the number of tiles of a size that cover n items.
func tilesOf(n, size int) int { return (n + size - 1) / size }

// placeOf returns where item i of a thread's n lies in its tile. A warp has a run of
// the tile, and its lanes take turns, so they read memory side by side.
func placeOf(t kernel.Thread, i, n int) int { return (t.Warp()*n+i)*kernel.WarpSize + t.Lane() }

// load reads a thread's items of the tile that rest begins with, and gives it padding for those past the end.
func load[T any](t kernel.Thread, held, rest []T, padding T) {
	first := placeOf(t, 0, len(held))
	if len(rest) >= threads*len(held) { // one check for all, so that no read waits for another
		own := rest[first:][:(len(held)-1)*kernel.WarpSize+1]
		for i := range held {
			held[i] = own[i*kernel.WarpSize]
		}
		return
	}
	own := rest[min(first, len(rest)):]
	for i := range held {
		if held[i] = padding; uint(i*kernel.WarpSize) < uint(len(own)) {
			held[i] = own[i*kernel.WarpSize]
		}
	}
}

// store writes those of a thread's items whose places lie within to.
func store[T any](to []T, places []uint32, held []T) {
	for i := range held {
		if uint(places[i]) < uint(len(to)) {
			to[places[i]] = held[i]
		}
	}
}

func add[W word](x, y W) W { return x + y }
