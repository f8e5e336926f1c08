package compute

import (
	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/kernel"
)

// Sort sorts keys in ascending order, as cmp.Compare has it: NaN comes first, and
// -0 equals 0. Equal keys keep their order. It takes a little more scratch memory than keys has.
func Sort[K Number](w *Workspace, keys []K) error {
	j := begin(w, "Sort")
	requireMovable(j, keys)
	sortNumbers(j, keys, nil)
	return j.end()
}

// SortPairs is [Sort], and moves each values[i] with keys[i]. V holds no pointers or slices.
func SortPairs[K Number, V any](w *Workspace, keys []K, values []V) error {
	j := begin(w, "SortPairs")
	requireMovable(j, values)
	j.require(len(keys) == len(values), atrium.ErrArgument, "there are %d keys and %d values", len(keys), len(values))
	j.require(!overlap(keys, values), atrium.ErrArgument, "the keys overlap the values")
	if isWord[V]() {
		sortNumbers(j, keys, as[uint32](values))
		return j.end()
	}
	indices, unsorted := scratch[uint32](j, len(keys)), scratch[V](j, len(keys))
	j.do(func(f *atrium.Flow) error { return atrium.Copy(f, unsorted, values) })
	j.do(func(f *atrium.Flow) error { return launchEnumerate(f, len(indices), indices) })
	gather(j, values[:min(len(values), 1)], unsorted, indices, nil) // changes nothing, but if values are read-only it fails before keys move
	sortNumbers(j, keys, indices)
	gather(j, values, unsorted, indices, nil)
	return j.end()
}

func sortNumbers[K Number](j *job, keys []K, values []uint32) {
	if sizeOf[K]() == 4 {
		sortWords(j, as[uint32](keys), values, isFloat[K](), isSigned[K]())
	} else {
		sortWords(j, as[uint64](keys), values, isFloat[K](), isSigned[K]())
	}
}

// The sort is a radix sort, least digit first. For each digit one launch counts its
// values in each tile, a scan turns the counts into places, and another moves the keys there.
const (
	digitBits = 8
	digits    = 1 << digitBits // and as many threads, one for each
)

// sortRoom is the room that a thread has for keys, in 32-bit words. A large tile has long runs
// of each digit, and memory takes those much faster than short ones.
const sortRoom = 32

// keysEach returns how many keys a thread holds.
func keysEach[W word]() int {
	if isWide[W]() {
		return sortRoom / 2
	}
	return sortRoom
}

func sortTile[W word]() int { return threads * keysEach[W]() }

// A pass moves keys, and values if there are any, into the order of one digit.
type pass[W word] struct {
	from, to             []W
	fromValues, toValues []uint32
	starts               []uint32 // for each digit, and within that each tile: a count, and once scanned a place in to
	order[W]
}

func sortWords[W word](j *job, keys []W, values []uint32, float, signed bool) {
	tiles := tilesOf(len(keys), sortTile[W]())
	p := pass[W]{
		from: keys, to: scratch[W](j, len(keys)),
		fromValues: values, toValues: scratch[uint32](j, len(values)),
		starts: scratch[uint32](j, digits*tiles),
		order:  order[W]{float: float},
	}
	if signed {
		p.flip = signBit[W]()
	}
	for ; int(p.shift) < 8*sizeOf[W](); p.shift += digitBits { // an even number of passes ends in keys
		j.do(func(f *atrium.Flow) error { return launchCountDigits(f, tiles, p.starts, p.from, p.order) })
		scan(j, p.starts, p.starts, operator[uint32]{sum: true}, false)
		j.do(func(f *atrium.Flow) error { return launchScatter(f, tiles, p) })
		p.from, p.to, p.fromValues, p.toValues = p.to, p.from, p.toValues, p.fromValues
	}
}

// An order says how one digit is taken from a key.
type order[W word] struct {
	shift uint8
	float bool
	flip  W // makes integers unsigned
}

// floatRank returns a number that rises with a float: 0 for NaN, and all ones for infinity.
func floatRank[W word](x W) W {
	size := x &^ signBit[W]()
	rank := ^infinity[W]() + size
	if size != x {
		rank = ^infinity[W]() - size
	}
	if size > infinity[W]() {
		rank = 0
	}
	return rank
}

//atrium:kernel block=256 W=uint32,uint64
func countDigits[W word](b kernel.Block, counts []uint32, keys []W, o order[W]) {
	countTile(b, counts, keys[b.Index()*sortTile[W]():], o)
}

//atrium:kernel block=256 resident=2 W=uint32,uint64
func scatter[W word](b kernel.Block, p pass[W]) {
	scatterTile(b, &p)
}
