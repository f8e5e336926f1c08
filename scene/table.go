package scene

import (
	"cmp"
	"math"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
)

// merge copies the triangles of a layer's members into one tree.
func (c *commit) merge(l *layerState) (err error) {
	// A piece is some of a member's positions and triangles, and where they go.
	type piece struct{ slot, from, firstVertex, firstTriangle int }
	const pieceItems = 1 << 14 // tuning
	var pieces []piece
	var anchors extent
	vertices, count := 0, 0
	for slot, in := range l.members {
		own := min(len(in.mesh.Positions), 3*in.triangles())
		for from := 0; from < max(own, in.triangles()); from += pieceItems {
			pieces = append(pieces, piece{slot, from, vertices, count})
		}
		vertices, count = vertices+own, count+in.triangles()
		anchors.add(in.anchor())
	}
	l.origin = anchors.origin()
	positions, triangles := make([][3]float32, vertices), make([]bvh.Triangle, count)
	bvh.InTurns(len(pieces), func(i int) {
		p := pieces[i]
		in := l.members[p.slot]
		transform, base := in.worldTransform(new(geom.Affine)), uint32(p.firstVertex)
		shift := transform.Position().Sub(l.origin)
		place := func(at, from uint32) {
			positions[at] = transform.Vector(geom.VecOf(in.mesh.Positions[from])).Add(shift).Array32()
		}
		// A mesh may use few of its positions, when it shares them with others.
		sparse := len(in.mesh.Positions) > 3*in.triangles()
		for j := p.from; !sparse && j < min(p.from+pieceItems, len(in.mesh.Positions)); j++ {
			place(base+uint32(j), uint32(j))
		}
		for j := p.from; j < min(p.from+pieceItems, in.triangles()); j++ {
			v := in.mesh.Triangles[j]
			corners := [3]uint32{base + v[0], base + v[1], base + v[2]}
			for k := 0; sparse && k < 3; k++ {
				corners[k] = base + uint32(3*j+k)
				place(corners[k], v[k])
			}
			triangles[p.firstTriangle+j] = bvh.Triangle{Corners: corners, Slot: uint32(p.slot), Index: uint32(j)}
		}
	})
	l.layer.tree, err = bvh.Build(c.layout, positions, triangles, func(bytes int) (_ []byte, err error) {
		if l.tree, err = c.newBuffer(alignedSize[byte](bytes)); err != nil {
			return nil, err
		}
		return suballocate[byte](l.tree, bytes), nil
	})
	return err
}

// An extent is the box around some points. The zero value holds none.
type extent struct {
	lo, hi geom.Vec
	any    bool
}

func (e *extent) add(p geom.Vec) {
	if !e.any {
		*e = extent{p, p, true}
	}
	if p.X >= e.lo.X && p.Y >= e.lo.Y && p.Z >= e.lo.Z && p.X <= e.hi.X && p.Y <= e.hi.Y && p.Z <= e.hi.Z {
		return // as most do, and comparing is quicker
	}
	e.lo = geom.Vec{X: min(e.lo.X, p.X), Y: min(e.lo.Y, p.Y), Z: min(e.lo.Z, p.Z)}
	e.hi = geom.Vec{X: max(e.hi.X, p.X), Y: max(e.hi.Y, p.Y), Z: max(e.hi.Z, p.Z)}
}

// origin returns a round point near the middle. For a scene near the world's
// origin it is that origin, so coordinates keep their bits.
func (e *extent) origin() geom.Vec {
	const step = 64
	p := e.lo.Add(e.hi).Scale(0.5 / step)
	return geom.Vec{X: math.Round(p.X), Y: math.Round(p.Y), Z: math.Round(p.Z)}.Scale(step)
}

// A tableSurvey is what must be known of all of a layer's members before any is written.
type tableSurvey struct {
	total     tableOffsets
	chunks    []tableOffsets      // before each run of chunkMembers
	legs      map[*instance][]leg // one copy for a body and its parts
	legBytes  int
	positions extent // of the bodies of the placed members
}

// tableOffsets counts the parts of a table of which a member has any number.
type tableOffsets struct{ nameBytes, sections int }

// chunkMembers is how many members one core takes at a time. It is tuning.
const chunkMembers = 1024

// inChunks calls do for each run of chunkMembers slots, on every core.
func (l *layerState) inChunks(do func(chunk, from, to int)) {
	bvh.InTurns(l.chunks(), func(i int) { do(i, i*chunkMembers, min((i+1)*chunkMembers, len(l.members))) })
}

func (l *layerState) chunks() int { return (len(l.members) + chunkMembers - 1) / chunkMembers }

func (l *layerState) survey() tableSurvey {
	type findings struct {
		tableOffsets
		withLegs  []*instance
		positions extent
	}
	found := make([]findings, l.chunks())
	l.inChunks(func(chunk, from, to int) {
		var f findings
		for slot := from; slot < to; slot++ {
			in := l.members[slot]
			body := in.body()
			if len(body.legs) > 0 {
				f.withLegs = append(f.withLegs, body)
			}
			if f.nameBytes += len(in.Name); len(in.materials) > 1 {
				f.sections += len(in.materials)
			}
			if slot < l.placed {
				f.positions.add(body.Transform.affine().Position())
			}
		}
		found[chunk] = f
	})
	s := tableSurvey{legs: map[*instance][]leg{}}
	for _, f := range found {
		s.chunks = append(s.chunks, s.total)
		s.total = tableOffsets{s.total.nameBytes + f.nameBytes, s.total.sections + f.sections}
		for _, body := range f.withLegs {
			if s.legs[body] == nil {
				s.legs[body], s.legBytes = body.legs, s.legBytes+alignedSize[leg](len(body.legs))
			}
		}
		if f.positions.any {
			s.positions.add(f.positions.lo)
			s.positions.add(f.positions.hi)
		}
	}
	return s
}

// writeTable writes all that a layer holds about its members, and the hierarchy
// over them unless it is merged.
func (c *commit) writeTable(l *layerState) error {
	s, n, leaves, nodes := l.survey(), len(l.members), 0, 0
	hasTop := !l.kind.merged && l.placed > 0
	if hasTop {
		l.origin = s.positions.origin()
		c.leaves.resize(l.placed)
	}
	if hasTop && c.layout == bvh.Binary {
		leaves = l.placed + mostBranches(c.layout, l.placed)
		nodes = bvh.TLASNodes(leaves)
	}
	// Most of the buffer is cleared a chunk at a time, by the core that then finds it in its cache.
	b, err := c.newBuffer(alignedSize[bvh.TLASNode](nodes)+alignedSize[entry](leaves)+alignedSize[bvh.Filter](n)+alignedSize[record](n)+
		alignedSize[detail](n)+alignedSize[byte](s.total.nameBytes)+alignedSize[MaterialID](s.total.sections)+s.legBytes, atrium.Uninitialized)
	if err != nil {
		return err
	}
	old := l.filters
	l.table, l.filter = b, nil
	l.top, l.filters, l.records = suballocate[bvh.TLASNode](b, nodes), suballocate[bvh.Filter](b, n), suballocate[record](b, n)
	l.details = suballocate[detail](b, n)
	clear(l.top)
	clear(b.free)
	l.names, l.entries = suballocate[byte](b, s.total.nameBytes), suballocate[entry](b, leaves)[:0]
	materials := suballocate[MaterialID](b, s.total.sections)
	for body := range s.legs {
		s.legs[body] = suballocateCopy(b, body.legs)
	}
	l.inChunks(func(chunk, from, to int) {
		next := s.chunks[chunk]
		wipe(l.filters[from:to])
		wipe(l.records[from:to])
		wipe(l.details[from:to])
		for slot := from; slot < to; slot++ {
			in := l.members[slot]
			if in.removed || old != nil && old[slot].Parent == 0 {
				l.filters[slot].Instance = uint32(in.id)
				continue
			}
			r, d := &l.records[slot], &l.details[slot]
			l.filters[slot] = in.filter()
			in.describe(r, d)
			if body := in.body(); len(body.legs) > 0 {
				r.legs = s.legs[body]
			}
			d.nameFrom = uint32(next.nameBytes)
			next.nameBytes += copy(l.names[next.nameBytes:], in.Name)
			d.nameTo = uint32(next.nameBytes)
			if slot >= l.placed {
				continue
			}
			r.shading, d.lo, d.hi = in.mesh.shading.value, in.mesh.bounds.Lo, in.mesh.bounds.Hi
			if len(in.materials) > 1 {
				r.materials = materials[next.sections:][:len(in.materials):len(in.materials)]
				next.sections += copy(r.materials, in.materials)
			}
			if hasTop {
				r.tree = in.mesh.tree.value
				c.leaves.entries[slot] = entry{tree: r.tree, slot: uint32(slot)}
				l.bound(&c.leaves.bounds[slot], uint32(slot), &in.mesh.bounds)
			}
		}
	})
	l.findCommonMask()
	if hasTop {
		if err := c.writeTop(l); err != nil {
			return err
		}
	}
	return b.dependOn(l.group)
}

func (in *instance) describe(r *record, d *detail) {
	body, t := in.body(), d.motion.Transform.affine()
	*t = *in.worldTransform(t)
	d.motion.Velocity, d.motion.Spin, d.triangles = body.Velocity, body.Spin, uint32(in.triangles())
	x, y, z, det := t.InverseRows()
	r.inverse[0], r.inverse[1], r.inverse[2] = x.Vec3(), y.Vec3(), z.Vec3()
	r.pivot = body.Transform.affine().Position()
	arm, spin := r.pivot.Sub(t.Position()), geom.VecOf(body.Spin)
	r.offset = geom.Vec{X: x.Dot(arm), Y: y.Dot(arm), Z: z.Dot(arm)}.Vec3()
	r.velocity, r.handedness = geom.VecOf(body.Velocity).Vec3(), float32(math.Copysign(1, det))
	if rate := spin.Length(); rate > 0 {
		r.axis, r.rate = spin.Scale(1/rate).Vec3(), float32(rate)
	}
	r.label, r.object, r.material = in.Label, cmp.Or(in.Object, in.id), in.Material
}
