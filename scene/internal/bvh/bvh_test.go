package bvh

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/atrium-gpu/atrium/kernel"
)

// A soup is triangles to build over, spread over three instances.
type soup struct {
	positions [][3]float32
	triangles []Triangle
}

var testFilters = []Filter{{Mask: 1, Instance: 3, Parent: 3}, {Mask: 2, Instance: 1, Parent: 1}, {Mask: 3, Instance: 2, Parent: 1}}

func (s *soup) add(a, b, c [3]float32) {
	v, n := uint32(len(s.positions)), uint32(len(s.triangles))
	s.positions = append(s.positions, a, b, c)
	s.triangles = append(s.triangles, Triangle{[3]uint32{v, v + 1, v + 2}, n % 3, n})
}

func written(p *Plan) BLAS { return p.Write(make([]byte, p.Size()+1<<10)) }

// randomSoup mixes sizes and slivers. On a lattice, edges coincide and hits tie.
func randomSoup(r *rand.Rand, n int, lattice bool) *soup {
	var s soup
	point := func(near [3]float32, size float64) [3]float32 {
		for k := range near {
			near[k] += float32(size * r.NormFloat64())
			if lattice {
				near[k] = kernel.Round(near[k])
			}
		}
		return near
	}
	for range n {
		a, size := point([3]float32{}, 4), math.Exp(2*r.NormFloat64()-1)
		s.add(a, point(a, size), point(a, size*math.Pow(r.Float64(), 3)+0.5*float64(r.IntN(2))))
	}
	return &s
}

func vec(p [3]float32) kernel.Vec3 { return kernel.Vec3{X: p[0], Y: p[1], Z: p[2]} }

func randomQuery(r *rand.Rand, s *soup) Query {
	normal := func() kernel.Vec3 {
		return kernel.Vec3{X: float32(r.NormFloat64()), Y: float32(r.NormFloat64()), Z: float32(r.NormFloat64())}
	}
	q := Query{Origin: normal().Scale(5), Direction: normal(), Mask: 1 + r.Uint32N(3), Ignore: r.Uint32N(8)}
	target := vec(s.positions[r.IntN(len(s.positions))])
	switch r.IntN(4) {
	case 0:
		q.Direction = target.Sub(q.Origin)
	case 1:
		var d [3]float32
		d[r.IntN(3)] = float32(1 - 2*r.IntN(2))
		q.Direction, q.Origin = vec(d), target.Sub(vec(d).Scale(7))
		q.Min, q.After = float32(7*r.IntN(2)), r.Uint32N(3)
	case 2:
		q.Min = 3 * r.Float32()
	}
	return q
}

// exhaustive tests every triangle, with no boxes.
func (s *soup) exhaustive(q *Query) Hit {
	best, f := Limit(kernel.Inf()), newRaySpace(q.Origin, q.Direction)
	for _, t := range s.triangles {
		a, b, c := s.positions[t.Corners[0]], s.positions[t.Corners[1]], s.positions[t.Corners[2]]
		v := nodeOrTriangle{{a[0], b[0], c[0], 0}, {a[1], b[1], c[1], 0}, {a[2], b[2], c[2], 0}}
		if d := f.intersect(&v, v[f.kx], v[f.ky], v[f.kz]); d >= q.Min && d <= best.Distance {
			best.consider(q, &testFilters, kernel.Abs(d), t.Slot, t.Index, 0)
		}
	}
	return best
}

func checkWalks(t *testing.T, r *rand.Rand, s *soup, binary, wide BLAS, rays int) (hits int) {
	t.Helper()
	walks := []struct {
		name string
		tree *BLAS
		walk func(*Query, *[]Filter, *Hit) bool
	}{{"binary", &binary, binary.Trace}, {"wide", &wide, wide.Trace}, {"portable wide", &wide, wide.walkWide}}
	for range rays {
		q := randomQuery(r, s)
		want := s.exhaustive(&q)
		found := want.Instance != math.MaxUint32
		for _, w := range walks {
			got := Limit(kernel.Inf())
			ok := w.walk(&q, &testFilters, &got)
			if ok {
				if a, _, c := w.tree.Vertices(got.Primitive); a != vec(s.positions[3*got.Triangle]) || c != vec(s.positions[3*got.Triangle+2]) {
					t.Fatalf("%s: place %d is not triangle %d", w.name, got.Primitive, got.Triangle)
				}
			}
			if got.Primitive = 0; got != want || ok != found {
				t.Fatalf("%s: %+v gives %+v, want %+v", w.name, q, got, want)
			}
			occlusion, limit := q, Limit(kernel.Inf())
			if occlusion.Any = true; w.walk(&occlusion, &testFilters, &limit) != found {
				t.Fatalf("%s: any hit of %+v is not %v", w.name, q, found)
			}
		}
		if found {
			hits++
		}
	}
	return hits
}

func TestEveryWalkEqualsExhaustiveSearch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	hits := 0
	for i, n := range []int{1, 2, 3, 5, 9, 40, 300, 300, 2000, 2000} {
		s := randomSoup(r, n, i%2 == 1)
		hits += checkWalks(t, r, s, written(NewPlan(Binary, s.positions, s.triangles)), written(NewPlan(Wide, s.positions, s.triangles)), 1500)
	}
	if hits < 4000 {
		t.Errorf("only %d rays hit", hits)
	}
}

func TestDistanceAgreesWithDoublePrecision(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	s := randomSoup(r, 2000, false)
	tree := written(NewPlan(Binary, s.positions, s.triangles))
	for range 20000 {
		q, hit := randomQuery(r, s), Limit(kernel.Inf())
		if !tree.Trace(&q, &testFilters, &hit) {
			continue
		}
		// The hit lies in the triangle's plane.
		a, b, c := tree.Vertices(hit.Primitive)
		diff := func(p, q kernel.Vec3) [3]float64 {
			return [3]float64{float64(p.X) - float64(q.X), float64(p.Y) - float64(q.Y), float64(p.Z) - float64(q.Z)}
		}
		u, v, o, d := diff(b, a), diff(c, a), diff(q.Origin, a), diff(q.Direction, kernel.Vec3{})
		var height, norm float64
		for k := range 3 {
			n := u[(k+1)%3]*v[(k+2)%3] - u[(k+2)%3]*v[(k+1)%3]
			height, norm = height+n*(o[k]+d[k]*float64(hit.Distance)), norm+n*n
		}
		if reach := float64(hit.Distance * q.Direction.Length()); math.Abs(height) > 2e-5*reach*math.Sqrt(norm) {
			t.Fatalf("%+v ends %g off the plane, %g away", q, height/math.Sqrt(norm), reach)
		}
	}
}

func TestRefitKeepsTheShapeUntilItDecays(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	var s soup
	for i := range 900 {
		x, y := float32(i%30), float32(i/30)
		s.add([3]float32{x, y, 0}, [3]float32{x + 1, y, 0}, [3]float32{x, y + 1, 1})
	}
	binary, wide := NewRefittablePlan(Binary, s.positions, s.triangles), NewRefittablePlan(Wide, s.positions, s.triangles)
	for i := range s.positions {
		s.positions[i][2] += 0.1 * s.positions[i][0]
	}
	if !binary.Refit(s.positions) || !wide.Refit(s.positions) {
		t.Error("a slight bend was rebuilt")
	}
	checkWalks(t, r, &s, written(binary), written(wide), 500)
	r.Shuffle(len(s.triangles), func(i, j int) {
		for k := range 3 {
			s.positions[3*i+k], s.positions[3*j+k] = s.positions[3*j+k], s.positions[3*i+k]
		}
	})
	if binary.Refit(s.positions) || wide.Refit(s.positions) {
		t.Error("shuffled triangles were only refitted")
	}
	checkWalks(t, r, &s, written(binary), written(wide), 500)
}

func depthOf(h *hierarchy, n *node) int {
	if n.count > 0 {
		return 1
	}
	return 1 + max(depthOf(h, &h.nodes[n.first]), depthOf(h, &h.nodes[n.first+1]))
}

// Nested triangles whose sizes grow geometrically make the heuristic peel them
// off one by one.
func TestDepthIsBounded(t *testing.T) {
	var s soup
	for x := 1e-17; x < 1e8; x *= 1.02 {
		for k := range 3 {
			var a, b, c [3]float32
			b[k], c[k], c[(k+1)%3] = float32(x), float32(x), float32(x)
			s.add(a, b, c)
		}
	}
	binary, wide := NewPlan(Binary, s.positions, s.triangles), NewPlan(Wide, s.positions, s.triangles)
	for _, p := range []*Plan{binary, wide} {
		if d := depthOf(&p.h, &p.h.nodes[0]); d > maxDepth+1 || d < maxDepth/2 {
			t.Errorf("depth %d, with a limit of %d", d, maxDepth)
		}
	}
	checkWalks(t, rand.New(rand.NewPCG(7, 8)), &s, written(binary), written(wide), 50)
}

// The soup is large enough for every stage of a build to fork.
func TestBytesDoNotDependOnThreads(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	s := randomSoup(r, 3*chunkAbove/2, false)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var trees [2]BLAS
	for _, layout := range []Layout{Binary, Wide} {
		var memory [2][]byte
		for i, threads := range []int{1, 8} {
			runtime.GOMAXPROCS(threads)
			p := NewPlan(layout, s.positions, s.triangles)
			memory[i] = make([]byte, p.Size())
			trees[layout] = p.Write(memory[i])
		}
		if !slices.Equal(memory[0], memory[1]) {
			t.Errorf("one thread and eight build different trees in layout %d", layout)
		}
	}
	checkWalks(t, r, s, trees[Binary], trees[Wide], 50)
}

func TestBuildLoopsEqualTheirPortableForms(t *testing.T) {
	r := rand.New(rand.NewPCG(11, 12))
	for i := range 200 {
		s := randomSoup(r, 2+r.IntN(100), i%2 == 0)
		refs := (&Plan{positions: s.positions, triangles: s.triangles}).refs(0)
		var got, want [2]primRef
		boundsOf(refs, &got[0], &got[1])
		boundsPortable(refs, &want[0], &want[1])
		if got[0].box() != want[0].box() || got[1].box() != want[1].box() {
			t.Fatalf("measured %v, want %v", got, want)
		}
		g, shift := newGrid(&want[1], 2+r.IntN(maxBins-1)), r.Uint32N(3)
		var fast, slow bins
		fast.sahCosts(refs, &g, shift)
		slow.sahCostsPortable(refs, &g, shift)
		for bin := 1; bin < g.count; bin++ {
			for k := range 3 {
				if g.scale[k] != 0 && fast.costs[bin][k] != slow.costs[bin][k] {
					t.Fatalf("bin %d costs %v, want %v", bin, fast.costs[bin], slow.costs[bin])
				}
			}
		}
		other, axis, bin := slices.Clone(refs), r.IntN(3), 1+r.IntN(g.count-1)
		if partition(refs, &g, axis, bin) != partitionPortable(other, &g, axis, bin) || !slices.Equal(refs, other) {
			t.Fatal("the partitions differ")
		}
	}
}

func TestBadReferencesPanic(t *testing.T) {
	s := randomSoup(rand.New(rand.NewPCG(13, 14)), 1, false)
	centre := vec(s.positions[0]).Add(vec(s.positions[1])).Add(vec(s.positions[2])).Scale(1.0 / 3)
	for name, spoil := range map[string]func(*BLAS){
		"node":   func(t *BLAS) { t.nodes[0].child[0] = 1 },
		"packet": func(t *BLAS) { t.nodes[0].child[0] = leafBit | 1 },
		"slot":   func(t *BLAS) { t.packets[0].slot[0] = 3 },
	} {
		t.Run(name, func(t *testing.T) {
			tree, best := written(NewPlan(Wide, s.positions, s.triangles)), Limit(kernel.Inf())
			spoil(&tree)
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			tree.Trace(&Query{Direction: centre, Mask: 3}, &testFilters, &best)
		})
	}
}

func TestSizesThatTheAssemblyAssumes(t *testing.T) {
	got := []uintptr{unsafe.Sizeof(wideNode{}), unsafe.Sizeof(packet{}), unsafe.Sizeof(Filter{}), unsafe.Sizeof(primRef{}), maxBins}
	if want := []uintptr{256, 192, 16, 32, 32}; !slices.Equal(got, want) || 48+32+320+8*wideDepth > 3856 {
		t.Errorf("sizes are %v, want %v, or the stack outgrows the raySpace", got, want)
	}
}

func TestImprovingLowersTheCostAndKeepsEveryItem(t *testing.T) {
	s := randomSoup(rand.New(rand.NewPCG(15, 16)), 5000, false)
	p := Plan{positions: s.positions, triangles: s.triangles}
	h := build(p.refs(0), policies[Binary])
	before := h.cost()
	h.reinsert()
	if after := h.cost(); after >= before || h.refit(p.paddedBox) != after {
		t.Errorf("the cost goes from %v to %v, and is %v with boxes made afresh", before, after, h.cost())
	}
	var items func(n *node) int
	items = func(n *node) int {
		if n.count > 0 {
			return int(n.count)
		}
		return items(&h.nodes[n.first]) + items(&h.nodes[n.first+1])
	}
	if got := items(&h.nodes[0]); got != len(s.triangles) {
		t.Errorf("%d items remain of %d", got, len(s.triangles))
	}
}

func TestAReferenceBeyondTheTreeIsNotTakenForALeaf(t *testing.T) {
	s := randomSoup(rand.New(rand.NewPCG(23, 24)), 100, false)
	tree := written(NewPlan(Binary, s.positions, s.triangles))
	defer func() {
		if recover() == nil {
			t.Error("the walk went on")
		}
	}()
	best := Limit(kernel.Inf())
	tree.Trace(&Query{Direction: kernel.Vec3{X: 1}, Mask: 3, Root: uint32(len(tree.binary))}, &testFilters, &best)
}
