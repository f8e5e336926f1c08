package conformance

import "github.com/atrium-gpu/atrium/kernel"

// A wide value can be read by kernel.Load.
type wide [4]int32

// faults makes the mistake that which selects, in thread 3 alone. The test finds
// each line by the number in its comment.
//
//atrium:kernel
func faults(t kernel.Thread, which, k int, x []int32, wides []wide, null *point, finished []bool) {
	var stack kernel.Stack[int]
	var array [3]int32
	if t.Index() != 3 {
		which = -1
	}
	switch which {
	case 0:
		x[k] = 1 // fault 0
	case 1:
		x[0] = array[k] // fault 1
	case 2:
		x[0] = null.y // fault 2
	case 3:
		x[0] /= int32(k) // fault 3
	case 4:
		x[0] <<= k // fault 4
	case 5:
		x[0] = int32(len(array[:k])) // fault 5
	case 6:
		x[0] = int32(len(x[k:2])) // fault 6
	case 7:
		array = [3]int32(x[:k]) // fault 7
	case 8:
		panic(`100% "wrong"`) // fault 8
	case 9:
		for i := range k {
			stack.Push(i) // fault 9
		}
	case 10:
		x[0] = int32(stack.Pop()) // fault 10
	case 11:
		x[0] = kernel.Load(wides, int32(k))[0] // fault 11
	case 12:
		x[0] = element(x, k)
	case 13:
		for i := range kernel.StackDepth + 1 {
			x[0] = int32(stack.Step(0, i, k > 0, true)) // fault 13
		}
	case 14: // the test is of another slice, so it does not spare the check
		if i := uint32(k); i < uint32(len(x)) {
			x[0] = kernel.Load(wides, i)[0] // fault 14
		}
	case 15:
		if i := uint32(k); i < uint32(len(wides)) {
			x[0] = kernel.Load(wides, i)[0]
		} else {
			x[0] = kernel.Load(wides, i)[1] // fault 15
		}
	}
	finished[t.Index()] = array[0] == 0
}

func element(x []int32, k int) int32 {
	return x[k] // fault 12
}

// A shelf puts its values 4 bytes past a multiple of 16.
type shelf struct {
	_      int32
	values [2]wide
}

//atrium:kernel
func misaligned(_ kernel.Thread, s *shelf, out []int32) {
	out[0] = kernel.Load(s.values[:], 1)[0] // fault misaligned
}

//atrium:kernel
func follow(_ kernel.Thread, head *link, sum []uint64) {
	for l := head; l != nil; l = l.next {
		sum[0] += l.value // fault undeclared
	}
}

// stranding has one thread of block 1 fail, while the others wait for it at
// barriers and collectives, and in a loop that it would cut short.
//
//atrium:kernel block=96
func stranding(b kernel.Block, culprit, k int, x []int32, finished []bool) {
	var done bool
	var v kernel.Private[int32]
	for turn := 0; !done && turn < 1000; turn++ {
		b.Each(func(t kernel.Thread) {
			if t.Local() == culprit {
				if b.Index() == 1 {
					*v.Of(t) = x[k] // fault stranding
				}
				done = true
			}
		})
		kernel.WarpReduce(b, &v, func(x, y int32) int32 { return x + y })
	}
	finished[b.Index()] = true
}

// races makes the mistake with shared memory that which selects.
//
//atrium:kernel block=64
func races(b kernel.Block, which int, out []int32) {
	var tile [64]int32
	var own kernel.Private[int32]
	var other kernel.Thread
	b.Each(func(t kernel.Thread) {
		switch i := t.Local(); which {
		case 0:
			tile[i/2] = 1 // fault race 0
		case 1:
			tile[i] = 1
			out[i] = tile[max(i-1, 0)] // fault race 1
		case 2:
			out[i] = tile[min(i+1, 63)]
			tile[i] = 1 // fault race 2
		case 3:
			kernel.AtomicAdd(&tile[0], 1) // fault race 3
			out[i] = tile[0]
		case 4:
			clear(tile[i:min(i+2, 64)]) // fault race 4
		case 5:
			*own.Of(other) = 1 // fault race 5
		}
	})
}

//atrium:kernel
func overflowing(_ kernel.Thread, n int, out []int32) {
	list := make([]int32, 0, 4)
	for i := range n {
		list = append(list, int32(i)) // fault append
	}
	var missing func() int32
	if n > 0 {
		missing = func() int32 { return list[n-1] }
	}
	out[0] = missing() // fault function
}
