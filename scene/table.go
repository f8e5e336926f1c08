package scene

import (
	"cmp"
	"math"

	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
)

// merge copies the triangles of a layer's members into one tree.
func (c *commit) merge(l *layerState) error {
	// A piece is some of a member's positions and triangles, and where they go.
	type piece struct{ slot, from, firstVertex, firstTriangle int }
	const pieceItems = 1 << 14 // tuning
	var pieces []piece
	var centres extent
	vertices, count := 0, 0
	for slot, in := range l.members {
		own := min(len(in.mesh.Positions), 3*in.triangles())
		for from := 0; from < max(own, in.triangles()); from += pieceItems {
			pieces = append(pieces, piece{slot, from, vertices, count})
		}
		vertices, count = vertices+own, count+in.triangles()
		centre, _ := in.mesh.box(in.worldTransform(new(geom.Affine)))
		centres.add(centre)
	}
	l.origin = centres.origin()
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
	plan := bvh.NewPlan(c.layout, positions, triangles)
	b, err := c.newBuffer(alignedSize[byte](plan.Size()))
	if err != nil {
		return err
	}
	l.tree, l.layer.tree = b, plan.Write(suballocate[byte](b, plan.Size()))
	return nil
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

// writeTable writes all that a layer holds about its members, and the hierarchy
// over them unless it is merged.
func (c *commit) writeTable(l *layerState) error {
	n, nameBytes, sections, leaves, nodes := len(l.members), 0, 0, 0, 0
	legs, legBytes := map[*instance][]leg{}, 0 // one copy for a body and its parts
	for _, in := range l.members {
		if body := in.body(); len(body.legs) > 0 && legs[body] == nil {
			legs[body], legBytes = body.legs, legBytes+alignedSize[leg](len(body.legs))
		}
		nameBytes += len(in.Name)
		if len(in.materials) > 1 {
			sections += len(in.materials)
		}
	}
	hasTop := !l.kind.merged && l.placed > 0
	if hasTop && c.layout == bvh.Binary {
		leaves = l.placed + mostBranches(c.layout, l.placed)
		nodes = bvh.TLASNodes(leaves)
	}
	if hasTop {
		var positions extent
		for _, in := range l.members[:l.placed] {
			positions.add(in.body().Transform.affine().Position())
		}
		l.origin = positions.origin()
	}
	b, err := c.newBuffer(alignedSize[bvh.TLASNode](nodes) + alignedSize[entry](leaves) + alignedSize[bvh.Filter](n) +
		alignedSize[record](n) + alignedSize[detail](n) + alignedSize[byte](nameBytes) + alignedSize[MaterialID](sections) + legBytes)
	if err != nil {
		return err
	}
	old := l.filters
	l.table, l.filter = b, nil
	l.top, l.filters, l.records = suballocate[bvh.TLASNode](b, nodes), suballocate[bvh.Filter](b, n), suballocate[record](b, n)
	l.details, l.names = suballocate[detail](b, n), suballocate[byte](b, nameBytes)
	l.entries = suballocate[entry](b, leaves)[:0]
	materials := suballocate[MaterialID](b, sections)
	for body := range legs {
		legs[body] = suballocateCopy(b, body.legs)
	}
	top, named := &c.leaves, 0
	top.entries, top.bounds = top.entries[:0], top.bounds[:0]
	for slot, in := range l.members {
		if in.removed || old != nil && old[slot].Parent == 0 {
			l.filters[slot].Instance = uint32(in.id)
			continue
		}
		r, d := &l.records[slot], &l.details[slot]
		l.filters[slot] = in.filter()
		in.describe(r, d)
		r.legs = legs[in.body()]
		d.nameFrom = uint32(named)
		named += copy(l.names[named:], in.Name)
		d.nameTo = uint32(named)
		if slot >= l.placed {
			continue
		}
		r.shading, d.lo, d.hi = in.mesh.shading.value, in.mesh.bounds.Lo, in.mesh.bounds.Hi
		if len(in.materials) > 1 {
			n := copy(materials, in.materials)
			r.materials, materials = materials[:n:n], materials[n:]
		}
		if !l.kind.merged {
			r.tree = in.mesh.tree.value
			top.entries = append(top.entries, entry{tree: r.tree, slot: uint32(slot)})
			top.bounds = append(top.bounds, l.mover(uint32(slot), in.mesh.bounds))
		}
	}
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
