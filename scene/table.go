package scene

import (
	"math"

	"github.com/atrium-gpu/atrium/internal/bvh"
	"github.com/atrium-gpu/atrium/kernel"
)

// merge copies the triangles of a tier's members into one tree.
func (c *commit) merge(t *tier) error {
	vertices := 0
	var centres extent
	for _, in := range t.members {
		vertices += min(len(in.mesh.Positions), 3*in.triangles())
		transform := in.worldTransform()
		centre, _ := in.mesh.box(&transform)
		centres.add(centre)
	}
	t.origin = centres.origin()
	positions := make([][3]float32, 0, vertices)
	triangles := make([]bvh.Triangle, 0, t.weight)
	for slot, in := range t.members {
		transform, base := in.worldTransform(), uint32(len(positions))
		shift := sub(transform.Position(), t.origin)
		place := func(p [3]float32) { positions = append(positions, narrow(add(transform.apply(widen(p)), shift))) }
		// A mesh may use few of its positions, when it shares them with others.
		sparse := len(in.mesh.Positions) > 3*in.triangles()
		if !sparse {
			for _, p := range in.mesh.Positions {
				place(p)
			}
		}
		for i, v := range in.mesh.Triangles {
			corners := [3]uint32{base + v[0], base + v[1], base + v[2]}
			for k := 0; sparse && k < 3; k++ {
				corners[k] = uint32(len(positions))
				place(in.mesh.Positions[v[k]])
			}
			triangles = append(triangles, bvh.Triangle{Corners: corners, Slot: uint32(slot), Index: uint32(i)})
		}
	}
	plan := bvh.NewPlan(c.layout, positions, triangles)
	b, err := c.newBuffer(room[byte](plan.Size()))
	if err != nil {
		return err
	}
	t.tree, t.layer.tree = b, plan.Write(carve[byte](b, plan.Size()))
	return nil
}

func narrow(p [3]float64) [3]float32 { return [3]float32{float32(p[0]), float32(p[1]), float32(p[2])} }

// An extent is the box around some points. The zero value holds none.
type extent struct {
	lo, hi [3]float64
	any    bool
}

func (e *extent) add(p [3]float64) {
	if !e.any {
		*e = extent{p, p, true}
	}
	for k, x := range p {
		if x < e.lo[k] {
			e.lo[k] = x
		} else if x > e.hi[k] {
			e.hi[k] = x
		}
	}
}

// origin returns a round point near the middle. For a scene near the world's
// origin it is that origin, so coordinates keep their bits.
func (e *extent) origin() (p [3]float64) {
	const step = 64
	for k := range p {
		p[k] = step * math.Round((e.lo[k]+e.hi[k])/(2*step))
	}
	return p
}

// writeTable writes all that a tier holds about its members, and the hierarchy
// over them unless it is merged.
func (c *commit) writeTable(t *tier) error {
	n, nameBytes, nodes := len(t.members), 0, 0
	for _, in := range t.members {
		nameBytes += len(in.Name)
	}
	if !t.kind.merged && t.placed > 0 {
		nodes = bvh.TopNodes(t.placed)
		var positions extent
		for _, in := range t.members[:t.placed] {
			positions.add(in.body().Transform.Position())
		}
		t.origin = positions.origin()
	}
	b, err := c.newBuffer(room[bvh.TopNode](nodes) + room[bvh.Filter](n) + room[record](n) + room[detail](n) + room[byte](nameBytes))
	if err != nil {
		return err
	}
	old := t.filters
	t.table, t.filter = b, nil
	t.top, t.filters, t.records = carve[bvh.TopNode](b, nodes), carve[bvh.Filter](b, n), carve[record](b, n)
	t.details, t.names = carve[detail](b, n), carve[byte](b, nameBytes)
	movers, named := c.movers[:0], 0
	for slot, in := range t.members {
		if in.removed || old != nil && old[slot].Parent == 0 {
			t.filters[slot].Instance = uint32(in.id)
			continue
		}
		r, d := &t.records[slot], &t.details[slot]
		t.filters[slot] = in.filter()
		in.describe(r, d)
		d.nameFrom = uint32(named)
		named += copy(t.names[named:], in.Name)
		d.nameTo = uint32(named)
		if slot >= t.placed {
			continue
		}
		r.shading = in.mesh.shading.value
		if !t.kind.merged {
			r.tree = in.mesh.tree.value
			movers = append(movers, in.mesh.mover(&d.motion, r.pivot, t.origin))
		}
	}
	if c.movers = movers; nodes > 0 {
		c.top.Write(t.top, movers)
	}
	return b.dependOn(t.group)
}

func (in *instance) describe(r *record, d *detail) {
	body, t := in.body(), in.worldTransform()
	d.motion, d.triangles = Motion{t, body.Velocity, body.Spin}, uint32(in.triangles())
	inverse, det := t.invert()
	r.pivot = body.Transform.Position()
	for k := range r.inverse {
		r.inverse[k] = kernel.Vec3{X: float32(inverse[4*k]), Y: float32(inverse[4*k+1]), Z: float32(inverse[4*k+2])}
	}
	r.offset = single(inverse.apply(sub(r.pivot, t.Position())))
	r.velocity, r.handed = single(body.Velocity), float32(math.Copysign(1, det))
	if rate := length(body.Spin); rate > 0 {
		r.axis, r.rate = single(scale(body.Spin, 1/rate)), float32(rate)
	}
	r.label, r.material = in.Label, in.Material
}

// mover bounds the mesh in a motion about a pivot.
func (m *mesh) mover(motion *Motion, pivot, origin [3]float64) (b bvh.Mover) {
	// Taking a ray into the mesh rounds in proportion to its distance from
	// the pivot.
	const rounding = 1.0 / (1 << 15)
	centre, half := m.box(&motion.Transform)
	reach := length(sub(centre, pivot)) + length(half)
	for k := range 3 {
		at, size := centre[k]-origin[k], half[k]+reach*rounding
		b.Box.Lo[k], b.Box.Hi[k] = float32(at-size), float32(at+size)
	}
	b.Speed = float32((length(motion.Velocity) + length(motion.Spin)*reach) * (1 + rounding))
	return b
}
