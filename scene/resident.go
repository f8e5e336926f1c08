package scene

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
	"github.com/atrium-gpu/atrium/scene/internal/devbuild"
)

// From these sizes on, a hierarchy that changes is built on the device, unless that is the cpu. They
// are tuning: below them the host is about done in the time that the launches and the waits take.
const (
	deviceTriangles = 1 << 13
	deviceInstances = 1 << 16
)

// resident is the vertices of a large mesh, which live on the device from its first deformation
// on. The mesh's own Positions and Normals are then out of date, except in their number.
type resident struct {
	positions  deviceArray[[3]float32]
	normals    deviceArray[kernel.Vec3] // empty while those in fixed stand
	velocities deviceArray[kernel.Vec3]
	fixed      stored[shading] // as the mesh was added; it counts only as part of the mesh's shading
}

// A deviceArray is a buffer that kernels have written.
type deviceArray[T any] struct {
	*allocation
	values []T
}

func (r *resident) inUse() bool { return r.positions.allocation != nil }

func (r *resident) allocations() []*allocation {
	return []*allocation{r.positions.allocation, r.normals.allocation, r.velocities.allocation, r.fixed.allocation}
}

// stage takes over a buffer for the staged edits, which release it if they are discarded.
func stage[T any](w *World, b *atrium.Buffer[T]) deviceArray[T] {
	a := &allocation{resource: b, release: b.Release, users: 1, bytes: alignedSize[T](b.Len())}
	w.onDiscard(a.drop)
	return deviceArray[T]{a, b.Slice()}
}

// replace gives an array another buffer, or with nil none. The next commit lets the old one go.
func (a *deviceArray[T]) replace(w *World, b *atrium.Buffer[T]) {
	w.retired = append(w.retired, a.allocation)
	if *a = (deviceArray[T]{}); b != nil {
		*a = stage(w, b)
	}
}

// stageBytes returns a staged allocation for the host to write.
func (w *World) stageBytes(bytes int) (*allocation, error) {
	b, err := atrium.Make[byte](w.client, bytes)
	if err != nil {
		return nil, err
	}
	a := stage(w, b)
	a.free = a.values
	return a.allocation, nil
}

// freeze makes an allocation from stageBytes read-only, with all that it depends on. Their copies then agree for good.
func (a *allocation) freeze() error { return a.resource.(*atrium.Buffer[byte]).Freeze() }

// storeHeader stores a part of a mesh that only points into other allocations. It shares its
// buffer with nothing, since whatever did would keep them alive.
func storeHeader[T any](w *World, at *stored[T], value T, others ...*allocation) error {
	b, err := w.stageBytes(alignedSize[T](1))
	if err != nil {
		return err
	}
	bytes := b.bytes
	for _, o := range others {
		bytes += o.size()
	}
	*at, w.meshBytes = stored[T]{&suballocate[T](b, 1)[0], b, bytes}, w.meshBytes+bytes
	*at.value = value
	w.onDiscard(func() { *at, w.meshBytes = stored[T]{}, w.meshBytes-bytes })
	return b.dependOn(others...)
}

func (w *World) buildsOnDevice(m *mesh) bool {
	return w.layout == bvh.Binary && len(m.Triangles) >= deviceTriangles
}

// ownFlow returns the flow for the world's own kernels.
func (w *World) ownFlow() (_ *atrium.Flow, err error) {
	if w.flow == nil {
		w.flow, err = w.client.NewFlow()
	}
	return w.flow, err
}

// makeResident moves a mesh to the device as it stands, unless it is there.
func (w *World) makeResident(m *mesh) error {
	r := &m.resident
	if r.inUse() {
		return nil
	}
	b, err := w.stageBytes(m.shadingBytes())
	if err != nil {
		return err
	}
	r.fixed = stored[shading]{new(m.writeShading(b)), b, b.bytes}
	if err := b.freeze(); err != nil { // so that it goes up only once
		return err
	}
	positions, err := atrium.MakeFrom(w.client, m.Positions)
	if err != nil {
		return err
	}
	r.positions.replace(w, positions)
	retire(w, &m.shading)
	return nil
}

// uploadVertices is moveOnDevice for vertices in host memory.
func (w *World) uploadVertices(m *mesh, positions, normals [][3]float32) error {
	f, err := w.ownFlow()
	if err != nil {
		return err
	}
	b, err := atrium.Make[[3]float32](w.client, len(positions)+len(normals), atrium.Uninitialized)
	if err != nil {
		return err
	}
	defer b.Release()
	both := b.Slice()
	n := copy(both, positions)
	copy(both[n:], normals)
	return w.moveOnDevice(f, m, both[:n], both[n:])
}

// moveOnDevice gives a mesh vertices that are in buffers, and a tree for them.
func (w *World) moveOnDevice(f *atrium.Flow, m *mesh, positions, normals [][3]float32) error {
	if err := w.makeResident(m); err != nil {
		return err
	}
	r := &m.resident
	w.noteUndeformed(m, r.positions.values)
	u, err := m.builder.Update(f, r.fixed.value.triangles, positions, normals)
	if errors.Is(err, devbuild.ErrInvalid) { // the host says which
		positions, normals, failure := fetchVertices(f, positions, normals)
		return cmp.Or(failure, validateVertices(positions, normals), err)
	} else if err != nil {
		return err
	}
	if u.Rebuilt {
		w.onDiscard(m.builder.Release)
	}
	m.bounds = u.Bounds
	r.positions.replace(w, u.Positions)
	if len(normals) > 0 {
		r.normals.replace(w, u.Normals)
		retire(w, &m.shading)
	} else {
		u.Normals.Release()
	}
	entries := stage(w, u.Entries).allocation
	w.retired = append(w.retired, entries) // its header keeps it
	retire(w, &m.tree)
	return storeHeader(w, &m.tree, u.Tree, entries)
}

// fetchVertices returns copies of vertices that are in buffers, after the work that a flow has.
func fetchVertices(f *atrium.Flow, positions, normals [][3]float32) (_, _ [][3]float32, _ error) {
	b, err := atrium.Make[[3]float32](f.Client(), len(positions)+len(normals))
	if err != nil {
		return nil, nil, err
	}
	defer b.Release()
	both, n := b.Slice(), len(positions)
	err = cmp.Or(atrium.Copy(f, both[:n], positions), atrium.Copy(f, both[n:], normals), atrium.FetchRange(f, both), f.Wait(context.Background()))
	if err != nil {
		return nil, nil, err
	}
	both = slices.Clone(both)
	return both[:n:n], both[n:], nil
}

// storeResident does what a commit needs for the resident meshes of changed instances. It brings their
// trees to the host, stores their shading, and fetches the positions of those that have become static.
func (c *commit) storeResident() error {
	fetched := map[*mesh]bool{}
	for _, in := range c.touched {
		m := in.mesh
		if in.removed || m == nil || !m.resident.inUse() {
			continue
		}
		if !in.Static {
			// Publishing would do it too, but the layers are written before that, and may read the tree.
			if err := m.tree.allocation.freeze(); err != nil {
				return err
			}
		}
		if m.shaded() && m.shading.allocation == nil {
			if err := c.storeResidentShading(m); err != nil {
				return err
			}
		}
		if in.Static && in.layerSerial == 0 && !fetched[m] {
			f, err := c.ownFlow()
			if err != nil {
				return err
			}
			positions, _, err := fetchVertices(f, m.resident.positions.values, nil)
			if err != nil {
				return err
			}
			m.Positions, fetched[m] = positions, true
		}
	}
	return nil
}

func (c *commit) storeResidentShading(m *mesh) error {
	r := &m.resident
	s := *r.fixed.value
	if s.velocities = r.velocities.values; len(r.normals.values) > 0 {
		s.normals = r.normals.values
	}
	return storeHeader(c.World, &m.shading, s, r.fixed.allocation, r.normals.allocation, r.velocities.allocation)
}

// writeBinaryTop writes the hierarchy over a layer's instances.
func (c *commit) writeBinaryTop(nodes []bvh.TLASNode, movers []bvh.MovingBounds) error {
	if len(movers) < deviceInstances {
		c.top.Write(nodes, movers)
		return nil
	}
	f, err := c.ownFlow()
	if err != nil {
		return err
	}
	return c.top.WriteWith(nodes, movers, func(boxes []bvh.Box) ([][2]uint32, error) { return devbuild.Links(f, boxes) })
}
