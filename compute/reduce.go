package compute

import (
	"sync/atomic"
	"unsafe"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/kernel"
)

// Reduce combines all of in, and stores that in result, which points into a buffer.
func Reduce[T Number](w *Workspace, result *T, in []T, op Op) error {
	j := begin(w, "Reduce")
	j.require(result != nil, atrium.ErrArgument, "the result is nil")
	if sizeOf[T]() == 4 {
		reduce(j, (*uint32)(unsafe.Pointer(result)), as[uint32](in), operatorOf[uint32, T](j, op))
	} else {
		reduce(j, (*uint64)(unsafe.Pointer(result)), as[uint64](in), operatorOf[uint64, T](j, op))
	}
	return j.end()
}

const (
	chunkWords   = 4
	chunkReads   = 8 // that a thread makes at once
	reduceTile   = threads * chunkReads
	reduceBlocks = 2048 // enough that the last to finish leave little of a GPU idle; each ends with a slow atomic addition
)

// A chunked slice has its middle in chunks that kernel.Load can read.
type chunked[W word] struct {
	head, tail []W // less than a chunk each
	chunks     [][chunkWords]W
}

func reduce[W word](j *job, result *W, in []W, o operator[W]) {
	head := min(int(-uintptr(unsafe.Pointer(unsafe.SliceData(in)))%16)/sizeOf[W](), len(in))
	tail := len(in) - (len(in)-head)%chunkWords
	parts := chunked[W]{head: in[:head:head], tail: in[tail:len(in):len(in)], chunks: as[[chunkWords]W](in[head:tail])}
	partial := scratch[W](j, min(len(parts.chunks)/reduceTile+1, reduceBlocks))
	j.renew(&j.arrivals, 1)
	j.do(func(f *atrium.Flow) error {
		return launchReduceChunks(f, len(partial), result, partial, &j.arrivals.Slice()[0], parts, o)
	})
}

// reduceChunks has the blocks take tiles of chunks in turn. The last to finish combines
// their partial results, in their own order, and sets arrivals back to zero.
//
//atrium:kernel block=256 resident=4 W=uint32,uint64
func reduceChunks[W word](b kernel.Block, result *W, partial []W, arrivals *uint64, in chunked[W], o operator[W]) {
	o.with(func(combine func(x, y W) W) {
		partial[b.Index()] = kernel.BlockReduce(b, func(t kernel.Thread) W { return in.share(b, t, o.identity, combine) }, combine)
		if atomic.AddUint64(arrivals, 1) < uint64(b.Count()) {
			return
		}
		*arrivals = 0
		*result = kernel.BlockReduce(b, func(t kernel.Thread) W {
			var held [reduceBlocks / threads]W // all the reads start before any is needed
			for i := range held {
				if held[i] = o.identity; uint(i*threads+t.Local()) < uint(len(partial)) {
					held[i] = partial[i*threads+t.Local()]
				}
			}
			total := o.identity
			for i := range held {
				total = combine(total, held[i])
			}
			return total
		}, combine)
	})
}

// share combines the words that fall to one thread.
func (in *chunked[W]) share(b kernel.Block, t kernel.Thread, total W, combine func(x, y W) W) W {
	fold := func(c [chunkWords]W) { total = combine(total, combine(combine(c[0], c[1]), combine(c[2], c[3]))) }
	first := b.Index() * reduceTile
	for ; first+reduceTile <= len(in.chunks); first += b.Count() * reduceTile {
		own := (*[reduceTile - threads + 1][chunkWords]W)(in.chunks[first+t.Local():])
		var held [chunkReads][chunkWords]W
		for i := range held {
			held[i] = kernel.Load(own[:], i*threads)
		}
		for i := range held {
			fold(held[i])
		}
	}
	for i := first + t.Local(); i < len(in.chunks); i += threads { // one block has a part of a tile
		fold(kernel.Load(in.chunks, i))
	}
	if t.Index() < len(in.head) {
		total = combine(total, in.head[t.Index()])
	}
	if t.Index() < len(in.tail) {
		total = combine(total, in.tail[t.Index()])
	}
	return total
}
