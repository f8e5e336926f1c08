//go:build !purego

package bvh

import (
	"math/rand/v2"
	"testing"

	"github.com/atrium-gpu/atrium/kernel"
)

// The portable walk would hide assembly that always gave up. Only Go minds
// filters that are not aligned, so a panic shows which hits were left to it.
func TestAVX2FinishesMostHits(t *testing.T) {
	if !hasAVX2 {
		t.Skip("the processor lacks AVX2")
	}
	shifted := new(struct {
		_       [4]byte
		filters [4]Filter
		_       [4092]byte // keeps the value at the start of an aligned block
	})
	filters := append(shifted.filters[:0], testFilters...)
	r := rand.New(rand.NewPCG(19, 20))
	s := randomSoup(r, 500, false)
	tree, finished, left := written(NewPlan(Wide, s.positions, s.triangles)), 0, 0
	trace := func() {
		defer func() {
			if recover() != nil {
				left++
			}
		}()
		if q, best := randomQuery(r, s), Limit(kernel.Inf()); tree.Trace(&q, &filters, &best) {
			finished++
		}
	}
	for range 1000 {
		trace()
	}
	// Half of these rays aim at a vertex, which needs Go.
	if finished < 200 || left == 0 {
		t.Errorf("the assembly finishes %d hits, and leaves %d to Go", finished, left)
	}
}

func TestAProcessorWithoutAVX2FindsTheSameHits(t *testing.T) {
	defer func(had bool) { hasAVX2 = had }(hasAVX2)
	hasAVX2 = false
	r := rand.New(rand.NewPCG(21, 22))
	s := randomSoup(r, 300, true)
	if hits := checkWalks(t, r, s, written(NewPlan(Binary, s.positions, s.triangles)), written(NewPlan(Wide, s.positions, s.triangles)), 300); hits < 100 {
		t.Errorf("only %d rays hit", hits)
	}
}

// A new goroutine's stack has to grow, at one depth or another, while the assembly is calling Go.
func TestTheBacklogSurvivesAMoveOfTheStack(t *testing.T) {
	var s soup
	s.add([3]float32{0, 0, 1}, [3]float32{1, 0, 1}, [3]float32{0, 1, 1})
	tree := written(NewPlan(Wide, s.positions, s.triangles))
	var below func(depth int) float32
	below = func(depth int) float32 {
		if depth > 0 {
			return below(depth - 1)
		}
		best := Limit(kernel.Inf())
		tree.Trace(&Query{Direction: kernel.Vec3{Z: 1}, Mask: 1}, &testFilters, &best)
		return best.Distance
	}
	for depth := range 200 {
		distance := make(chan float32)
		go func() { distance <- below(depth) }()
		if got := <-distance; got != 1 {
			t.Fatalf("%d calls deep, the corner is %v away", depth, got)
		}
	}
}

// The walk of the top level calls both the other walk and Go, and must not give up over either.
func TestTheTopWalkSurvivesAMoveOfTheStack(t *testing.T) {
	if !hasAVX2 {
		t.Skip("the processor lacks AVX2")
	}
	var s soup
	s.add([3]float32{-99, -99, 1}, [3]float32{999, -99, 1}, [3]float32{-99, 999, 1})
	c := newCrowd(rand.New(rand.NewPCG(25, 26)), &s, 20)
	var below func(depth int, time float32) bool
	below = func(depth int, time float32) bool {
		if depth > 0 {
			return below(depth-1, time)
		}
		q, best := Query{Direction: kernel.Vec3{Z: 1}, Mask: 3}, Limit(kernel.Inf())
		found, gaveUp := walkTopAVX2(&c.top, &q, &c.filters, &best, c.ray(&q, time))
		return found && !gaveUp && best.Distance == 1 && best.Instance == 1
	}
	for depth := range 600 {
		right := make(chan bool)
		go func() { right <- below(depth/2, float32(depth%2)) }()
		if !<-right {
			t.Fatalf("%d calls deep, at time %d, the walk fails", depth/2, depth%2)
		}
	}
}
