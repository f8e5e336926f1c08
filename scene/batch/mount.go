package batch

import (
	"fmt"
	"slices"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/kernel"
)

// A Mount says where a sensor or a light is in each world. A sensor looks along
// its +X, with +Z up. The zero Mount is at the origin of body 0.
type Mount struct {
	Body int // an index into the model's Bodies, or Fixed
	Pose     // on the body

	// Backward says that the Rotation is of a camera that looks along its -Z with +Y up, as in OpenGL and MuJoCo.
	Backward bool
	// Level keeps only the heading: the sensor's +Z is the world's, however the body tilts.
	Level bool
	// Follow replaces the Body by the mean of some points, with the world's axes.
	Follow []Point
	// Target turns the mount, upright, to look at the mean of some points.
	Target []Point
	// Ignore lists the bodies that a sensor here does not see.
	Ignore []int
}

// A Point lies on a body, and has a weight in a mean, such as its mass.
type Point struct {
	Body     int
	Position [3]float32
	Weight   float32 // more than 0
}

func (m *Mount) validate(bodies int) error {
	for _, p := range slices.Concat(m.Follow, m.Target) {
		if !within(p.Position[:]...) || !within(p.Weight) || p.Weight <= 0 {
			return fmt.Errorf("the point %v has no weight, or %s", p, notNumbers)
		}
		if err := validateBody(p.Body, bodies); err != nil {
			return err
		}
	}
	for _, body := range append([]int{m.Body}, m.Ignore...) {
		if err := validateBody(body, bodies); err != nil {
			return err
		}
	}
	return m.Pose.validate()
}

// A Mounted is a mount that [Batch.Pose] places in every world.
type Mounted struct {
	// Positions and Rotations, where they are not nil, replace the mount's Pose.
	// They are slices of buffers, with 3 and 4 numbers for each world.
	Positions, Rotations []float32

	batch  *Batch
	mount  mount
	points []point
	ignore []bool
	tables *atrium.Buffer[byte]
}

// Mount adds a mount to the batch, which must then be posed again. It lasts until it or the batch is closed.
func (b *Batch) Mount(m Mount) (*Mounted, error) {
	if b.flow == nil {
		return nil, errClosed
	}
	if err := m.validate(b.bodies); err != nil {
		return nil, fmt.Errorf("batch: the mount: %w", argumentError{err})
	}
	var points []point
	var ignore []bool
	placed := &Mounted{batch: b, mount: newMount(&m, &points)}
	if len(m.Ignore) > 0 {
		bodies := slices.Sorted(slices.Values(m.Ignore))
		ignore = make([]bool, len(b.shapes))
		for i := range ignore {
			_, ignore[i] = slices.BinarySearch(bodies, int(b.shapes[i].body))
		}
	}
	var err error
	if placed.tables, err = newTables(b.client, func(a *arena) { placed.points, placed.ignore = put(a, points), put(a, ignore) }); err != nil {
		return nil, fmt.Errorf("batch: %w", err)
	}
	b.mounts = append(b.mounts, placed)
	if err := b.layOut(b.layout.varies); err != nil {
		placed.Close()
		return nil, fmt.Errorf("batch: %w", err)
	}
	return placed, nil
}

// Close removes the mount from its batch, which must then be posed again. It may be repeated.
func (m *Mounted) Close() {
	if i := slices.Index(m.batch.mounts, m); i >= 0 {
		m.batch.mounts, m.batch.posed = slices.Delete(m.batch.mounts, i, i+1), false
		m.tables.Release()
	}
}

// View returns the batch as kernels see it from the mount. It fails unless the batch has been posed.
func (m *Mounted) View() (View, error) {
	b := m.batch
	i := slices.Index(b.mounts, m)
	switch {
	case i < 0:
		return View{}, errClosed
	case !b.posed:
		return View{}, fmt.Errorf("batch: it must be posed first, and again after a failure or a change of mounts: %w", atrium.ErrArgument)
	}
	v := b.view
	v.frames, v.ignore = b.framesOf(i), m.ignore
	return v, nil
}

func (b *Batch) framesOf(mount int) []frame { return b.view.frames[mount*b.worlds:][:b.worlds] }

// A Viewpoint is where a mount is in one world: its origin and its unit axes.
type Viewpoint struct {
	Origin, Forward, Left, Up kernel.Vec3

	ignore []bool
}

// Viewpoint returns where the view's mount is in this world.
func (w World) Viewpoint() Viewpoint {
	f := &w.view.frames[w.index] // a GPU would keep what kernel.Load gave it, and never read that again
	return Viewpoint{kernel.Vec3{X: f[0].w, Y: f[1].w, Z: f[2].w}, f[0].v, f[1].v, f[2].v, w.view.ignore}
}

// Ray returns the ray from a point along a direction, both in the mount's
// axes. It passes through the bodies that the mount ignores.
func (p *Viewpoint) Ray(origin, direction kernel.Vec3) Ray {
	return Ray{Origin: p.Origin.Add(p.toWorld(origin)), Direction: p.toWorld(direction), ignore: p.ignore}
}

func (p *Viewpoint) toWorld(v kernel.Vec3) kernel.Vec3 {
	return combine(p.Forward, p.Left, p.Up, v)
}

// A frame is a Viewpoint's three axes, with its origin in the fourth column.
type frame [3]float4

// A mount is a Mount as kernels read it. Its points are runs of a table.
type mount struct {
	body            int32
	local           rigid
	turn            geom.Quat // the rotation of local, as it was given
	backward, level bool
	follow, target  [2]uint32
}

// A point is a Point whose run has weights that add up to 1.
type point struct {
	body     int32
	position kernel.Vec3
	weight   float32
}

// newMount appends the mount's points to a table.
func newMount(m *Mount, table *[]point) mount {
	run := func(points []Point) [2]uint32 {
		var total float32
		for _, p := range points {
			total += p.Weight
		}
		for _, p := range points {
			*table = append(*table, point{int32(p.Body), vec(p.Position), p.Weight / total})
		}
		return [2]uint32{uint32(len(*table) - len(points)), uint32(len(*table))}
	}
	return mount{int32(m.Body), m.rigid(), exactAt(m.Rotation[:], 0, false).OrNoRotation(), m.Backward, m.Level, run(m.Follow), run(m.Target)}
}

// base returns the pose of what carries the mount in a world.
func (m *mount) base(p *poses, world int, table []point) rigid {
	if m.follow[0] == m.follow[1] {
		return p.of(world, m.body)
	}
	return rigid{quaternion{w: 1}, p.mean(world, table[m.follow[0]:m.follow[1]])}
}

// aim returns the unit direction from a position to the mount's target, and false if it has none.
func (m *mount) aim(p *poses, world int, table []point, from kernel.Vec3) (kernel.Vec3, bool) {
	return orAlongX(p.mean(world, table[m.target[0]:m.target[1]]).Sub(from)), m.target[0] != m.target[1]
}

// orAlongX returns v with length 1, or +X if it has no length.
func orAlongX(v kernel.Vec3) kernel.Vec3 {
	if v.Dot(v) == 0 {
		return kernel.Vec3{X: 1}
	}
	return v.Normalize()
}
