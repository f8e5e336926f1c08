package scene

import (
	"errors"
	"fmt"
	"math"

	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
)

// An InstanceID names an instance of a [World]. They count up from 1, and zero
// is none.
type InstanceID uint32

// An Instance places a mesh in the world.
type Instance struct {
	Name string
	Mesh MeshID // zero for a frame: a place to put parts or mount a sensor

	// Parent makes this a part of another instance, which is not itself a
	// part. A part's transform is relative to its parent's. It has no velocity
	// or spin of its own, and is moved, hidden, removed and ignored with its
	// parent.
	Parent InstanceID

	// The transform holds at the time of every version until the instance is
	// moved. The velocity and the spin, as in [Motion], carry it from there to
	// the time of a ray.
	Transform      Transform
	Velocity, Spin [3]float64

	Material MaterialID // the first, if it is a file's object with several
	Label    uint32     // any number, such as a class for segmentation
	Mask     uint32     // rays that share a bit with it see the instance; zero is every bit

	// Object is the instance under whose number and name sensors report this one,
	// so that several can be one thing. Zero is the instance itself. See [World.Group].
	Object InstanceID

	// Static instances are copied into one hierarchy, which is the fastest to
	// trace. They cannot be moved or deformed, and hold at most 100 million
	// triangles in all.
	Static bool
	Hidden bool
}

// An instance is an Instance in a world.
type instance struct {
	// A commit makes several passes over the instances that changed. Most read only from
	// the end of state to slot, which lie together so as to share a cache line or two.
	state
	id          InstanceID
	touched     bool // since the last commit
	mesh        *mesh
	parent      *instance
	layerSerial uint64 // the serial number of its layer; zero before its first commit
	slot        int

	parts    map[*instance]struct{}
	aliases  []string   // other names that Find matches
	within   *group     // the innermost that holds it, or nil
	robot    InstanceID // of a link that is one instance: the frame of its robot, with which rays ignore it
	unlisted bool       // Find does not know it
}

// state is the part of an instance that edits change.
type state struct {
	materials []MaterialID // one for all of the mesh, or one for each section; replaced, never changed
	legs      []leg        // replaced, never changed
	Instance
	removed    bool
	staleBytes int // bytes of mesh that only its old record still needs
}

func (in *instance) triangles() int {
	if in.mesh == nil {
		return 0
	}
	return len(in.mesh.Triangles)
}

func (in *instance) merged() bool { return in.Static && in.triangles() > 0 }

func (in *instance) hidden() bool { return in.Hidden || in.parent != nil && in.parent.Hidden }

// placed reports whether a hierarchy holds the instance.
func (in *instance) placed() bool { return in.triangles() > 0 && (in.Static || !in.hidden()) }

// body returns the instance whose motion this one shares.
func (in *instance) body() *instance {
	if in.parent != nil {
		return in.parent
	}
	return in
}

// worldTransform returns the instance's transform into the world. That of a part
// is a product with its parent's, and is written to scratch.
func (in *instance) worldTransform(scratch *geom.Affine) *geom.Affine {
	if in.parent == nil {
		return in.Transform.affine()
	}
	*scratch = geom.Affine(in.parent.Transform.Mul(in.Transform))
	return scratch
}

// box returns the centre and the half sizes of a box in the world around a mesh.
func (m *mesh) box(t *geom.Affine) (centre, half geom.Vec) {
	return boxAround(&m.bounds, t)
}

func boxAround(box *bvh.Box, t *geom.Affine) (centre, half geom.Vec) {
	lo, hi := geom.VecOf(box.Lo), geom.VecOf(box.Hi)
	size := hi.Sub(lo).Scale(0.5)
	half = geom.Vec{X: t.Row(0).Abs().Dot(size), Y: t.Row(1).Abs().Dot(size), Z: t.Row(2).Abs().Dot(size)}
	return t.Point(lo.Add(size)), half
}

// inRange reports whether a holds numbers, none larger than a coordinate may be.
func inRange(a geom.Vec) bool {
	const limit = bvh.MaxCoordinate
	return math.Abs(a.X) <= limit && math.Abs(a.Y) <= limit && math.Abs(a.Z) <= limit
}

// plainlyPlaced is a quick test that nearly every move passes, and no invalid one of an instance
// that is no part. Its limits keep the inverse, and the reach of the mesh, well within 1e9.
func (in *instance) plainlyPlaced() bool {
	t := in.Transform.affine()
	var turn, rest float64 // sums of squares, which are NaN if any term is
	for i := range 3 {
		turn += t[4*i]*t[4*i] + t[4*i+1]*t[4*i+1] + t[4*i+2]*t[4*i+2]
		rest += t[4*i+3]*t[4*i+3] + in.Velocity[i]*in.Velocity[i] + in.Spin[i]*in.Spin[i]
	}
	if m := in.mesh; m != nil {
		lo, hi := geom.VecOf(m.bounds.Lo), geom.VecOf(m.bounds.Hi)
		rest += lo.Dot(lo) + hi.Dot(hi)
	}
	return turn < 100 && rest < 1e14 && math.Abs(t.Determinant()) > 1e-6
}

// validatePlace checks the instance's motion, and where it puts the mesh.
func (in *instance) validatePlace() error {
	if in.parent == nil && !in.Static && in.plainlyPlaced() {
		return nil
	}
	const within = "not numbers within 1e9"
	var scratch geom.Affine
	t, velocity, spin := in.worldTransform(&scratch), geom.VecOf(in.Velocity), geom.VecOf(in.Spin)
	still := velocity == geom.Vec{} && spin == geom.Vec{}
	switch {
	case !inRange(t.Row(0)) || !inRange(t.Row(1)) || !inRange(t.Row(2)) || !inRange(t.Position()):
		return fmt.Errorf("the transform is %v, %s", *t, within)
	case !inRange(velocity):
		return fmt.Errorf("the velocity is %v, %s", in.Velocity, within)
	case !inRange(spin):
		return fmt.Errorf("the spin is %v, %s", in.Spin, within)
	case in.Static && !still:
		return errors.New("a static instance has no velocity or spin")
	case in.parent != nil && !still:
		return errors.New("a part has no velocity or spin of its own")
	}
	if x, y, z, _ := t.InverseRows(); !inRange(x) || !inRange(y) || !inRange(z) {
		return fmt.Errorf("the transform %v cannot be inverted, or shrinks by more than 1e9", *t)
	}
	if in.triangles() > 0 {
		if centre, half := in.mesh.box(t); !inRange(centre.Abs().Add(half)) {
			return errors.New("it reaches more than 1e9 m from the origin")
		}
	}
	return nil
}

// AddInstance stages a new instance.
func (w *World) AddInstance(in Instance) InstanceID {
	defer w.edited()
	id, err := w.addInstance(in, nil)
	if err != nil {
		w.refuse(item("instance", in.Name, 0), err)
	}
	return id
}

func (w *World) addInstance(spec Instance, aliases []string) (InstanceID, error) {
	spec.Transform = spec.Transform.orIdentity()
	in := &instance{state: state{Instance: spec}, mesh: w.meshes[spec.Mesh], parent: w.instances[spec.Parent], aliases: aliases}
	in.materials = []MaterialID{spec.Material}
	switch {
	case spec.Mesh != 0 && in.mesh == nil:
		return 0, fmt.Errorf("mesh %d is unknown", spec.Mesh)
	case w.material(spec.Material) == nil:
		return 0, fmt.Errorf("material %d is unknown", spec.Material)
	case spec.Parent != 0 && in.parent == nil:
		return 0, fmt.Errorf("its parent, instance %d, is unknown", spec.Parent)
	case spec.Object != 0 && w.instances[spec.Object] == nil:
		return 0, fmt.Errorf("its object, instance %d, is unknown", spec.Object)
	case in.parent != nil && in.parent.parent != nil:
		return 0, fmt.Errorf("its parent, instance %d, is itself a part", spec.Parent)
	case in.parent != nil && spec.Static && !in.parent.Static:
		return 0, fmt.Errorf("it is static and its parent, instance %d, is not", spec.Parent)
	case spec.Static && w.staticTriangles+in.triangles() > bvh.MaxTriangles:
		return 0, fmt.Errorf("static instances would hold more than %d triangles; those that are not static share their meshes", bvh.MaxTriangles)
	case len(spec.Name) > maxName:
		return 0, fmt.Errorf("its name is longer than %d bytes", maxName)
	}
	if err := in.validatePlace(); err != nil {
		return 0, err
	}
	in.id = nextID(&w.lastInstance, w.instances)
	w.link(in)
	w.onDiscard(func() { w.unlink(in) })
	w.countUsers(in.materials, 1)
	w.touch(in)
	return in.id, nil
}

const maxName = 1024

func (w *World) link(in *instance) {
	w.instances[in.id] = in
	if !in.unlisted {
		w.names.add(in)
	}
	if in.mesh != nil {
		in.mesh.users[in] = struct{}{}
	}
	if in.parent != nil {
		if in.parent.parts == nil {
			in.parent.parts = map[*instance]struct{}{}
		}
		in.parent.parts[in] = struct{}{}
	}
	if in.Static {
		w.staticTriangles += in.triangles()
	}
}

func (w *World) unlink(in *instance) {
	delete(w.instances, in.id)
	w.cache.forget(in.id)
	w.names.remove(in)
	if in.mesh != nil {
		delete(in.mesh.users, in)
	}
	if in.parent != nil {
		delete(in.parent.parts, in)
	}
	if in.Static {
		w.staticTriangles -= in.triangles()
	}
}

// Instance returns an instance as it stands, with the staged edits.
func (w *World) Instance(id InstanceID) (Instance, bool) {
	if in := w.instances[id]; in != nil {
		return in.Instance, true
	}
	return Instance{}, false
}

// edit stages one change to an instance.
func (w *World) edit(id InstanceID, change func(*instance) error) {
	if in := w.cache.find(w.instances, id); in == nil {
		w.refuse(item("instance", "", uint32(id)), errUnknown)
	} else if err := change(w.touch(in)); err != nil {
		w.refuse(item("instance", in.Name, uint32(id)), err)
	}
	w.edited()
}

// Move stages a new transform, velocity and spin for an instance that is not static.
func (w *World) Move(id InstanceID, m Motion) {
	w.edit(id, func(in *instance) error {
		if in.Static {
			return errors.New("it is static and cannot be moved")
		}
		// One by one, since Go copies the values of a multiple assignment twice.
		in.Transform = m.Transform
		in.Velocity = m.Velocity
		in.Spin = m.Spin
		if in.legs = nil; m.Transform.isZero() {
			in.Transform = Identity()
		}
		if err := in.validatePlace(); err != nil || len(in.parts) == 0 {
			return err
		}
		for part := range in.parts {
			if err := w.touch(part).validatePlace(); err != nil {
				return fmt.Errorf("for its part %q, %w", part.Name, err)
			}
		}
		return nil
	})
}

// SetHidden stages hiding an instance and its parts from every ray, or showing
// them again.
func (w *World) SetHidden(id InstanceID, hidden bool) {
	w.edit(id, func(in *instance) error {
		in.Hidden = hidden
		for part := range in.parts {
			w.touch(part)
		}
		return nil
	})
}

// SetMaterial stages one material for all of an instance. Its parts keep theirs.
func (w *World) SetMaterial(id InstanceID, material MaterialID) {
	w.edit(id, func(in *instance) error {
		if w.material(material) == nil {
			return fmt.Errorf("material %d is unknown", material)
		}
		w.setMaterials(in, []MaterialID{material})
		return nil
	})
}

func (w *World) setMaterials(in *instance, materials []MaterialID) {
	w.countUsers(materials, 1)
	w.countUsers(in.materials, -1)
	in.Material, in.materials = materials[0], materials
}

// SetLabel stages another label for an instance. Its parts keep theirs.
func (w *World) SetLabel(id InstanceID, label uint32) {
	w.edit(id, func(in *instance) error {
		in.Label = label
		return nil
	})
}

// SetMask stages another mask for an instance. Its parts keep theirs.
func (w *World) SetMask(id InstanceID, mask uint32) {
	w.edit(id, func(in *instance) error {
		in.Mask = mask
		return nil
	})
}

// Remove stages the removal of an instance and its parts.
func (w *World) Remove(id InstanceID) {
	w.edit(id, func(in *instance) error {
		for _, part := range sortedParts(in) {
			w.remove(w.touch(part))
		}
		w.remove(in)
		return nil
	})
}

func (w *World) remove(in *instance) {
	in.removed = true
	_ = w.setLights(in, nil) // only a light can be invalid
	w.unlink(in)
	w.onDiscard(func() { w.link(in) })
	w.countUsers(in.materials, -1)
	if m := in.mesh; m != nil && len(m.users) == 0 {
		in.staleBytes += m.tree.bytes + m.shading.bytes
		if m.owned {
			w.removeMesh(m)
		}
	}
}
