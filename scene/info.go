package scene

import "github.com/atrium-gpu/atrium/internal/bvh"

// Info sums up the geometry of a version that is not hidden, at its own time.
type Info struct {
	Triangles int        // of every instance, with those that have no area
	Instances int        // that have triangles
	Min, Max  [3]float64 // zero if there are no triangles
	Area      float64
}

// Info measures the version. It reads every triangle of every instance.
func (v *Version) Info() Info {
	var s survey
	for i := range v.root.traced {
		l := &v.root.layers[i]
		// starts[slot] numbers the slot's first triangle among those of a tree.
		starts := make([]int, l.placed+1)
		for slot := range l.placed {
			count := 0
			if l.filters[slot].Mask != 0 {
				count = int(l.details[slot].triangles)
				s.Instances++
			}
			starts[slot+1] = starts[slot] + count
			if tree := l.records[slot].tree; tree != nil && count > 0 {
				s.measure(tree, []int{0, count}, l.details[slot].motion.Transform)
			}
		}
		if len(l.top) == 0 {
			s.measure(&l.tree, starts, Identity().at(l.origin))
		}
	}
	s.Min, s.Max = s.bounds.lo.array(), s.bounds.hi.array()
	return s.Info
}

type survey struct {
	Info
	bounds extent
}

func (s *survey) measure(tree *bvh.Tree, starts []int, t Transform) {
	seen := make([]bool, starts[len(starts)-1])
	tree.Each(func(slot, index, place uint32) {
		at := starts[slot] + int(index)
		if at >= starts[slot+1] || seen[at] {
			return
		}
		seen[at] = true
		a, b, c := tree.Vertices(place)
		corners := [3]triple{t.apply(double(a)), t.apply(double(b)), t.apply(double(c))}
		for _, p := range corners {
			s.bounds.add(p.add(t.shift()))
		}
		s.Triangles++
		s.Area += corners[1].sub(corners[0]).cross(corners[2].sub(corners[0])).length() / 2
	})
}
