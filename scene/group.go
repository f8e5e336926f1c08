package scene

import (
	"slices"
	"strings"

	"github.com/atrium-gpu/atrium/internal/format/model"
	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
)

// A group is something that holds instances and has a name: a node or a model in a file, a link or a robot.
type group struct {
	name      string
	outer     *group
	transform Transform // relative to the parent of its instances
	frame     *instance // that stands for it; nil until it is an object
	members   int       // of an SDF model or link: the instances that it is the object of from the start
}

// Group stages making one object of each thing that a pattern of [World.Find] names,
// however many instances it has: a file, a robot, or a model or a node in a file. Of
// names within one another, the outermost in the file counts. An SDF model is an
// object from the start, and stays one if the pattern names all of it.
func (w *World) Group(pattern string) {
	defer w.edited()
	glob, found := []rune(pattern), w.Find(pattern)
	named := map[InstanceID]int{} // how many instances of each object
	for _, id := range found {
		named[w.instances[id].Object]++
	}
	for _, id := range found {
		in := w.instances[id]
		if in.mesh == nil {
			continue
		}
		var outermost *group
		whole := false // the pattern names all of a model that is the instance's object
		for g := in.within; g != nil; g = g.outer {
			if match(glob, []rune(g.name)) {
				outermost = g
			}
			whole = whole || g.members > 0 && g.frame.id == in.Object && named[in.Object] == g.members
		}
		object := InstanceID(0)
		switch {
		case outermost != nil:
			object = w.frameOf(outermost, in.parent)
		case whole:
			continue
		case in.parent != nil && !match(glob, []rune(in.Name)) && match(glob, []rune(in.parent.Name)):
			object = in.parent.id
		}
		w.touch(in).Object = object
	}
}

// frameOf returns the instance that stands for a group, which it adds to parent if there is none.
// One that is added is named PARENT/NAME, and Find does not know it, since its instances already go by its name.
func (w *World) frameOf(g *group, parent *instance) InstanceID {
	if g.frame != nil && w.instances[g.frame.id] == g.frame {
		return g.frame.id
	} else if parent == nil {
		return 0 // a robot whose frame has been removed
	}
	id, err := w.addInstance(Instance{Name: shortName(parent.Name + "/" + g.name), Parent: parent.id, Transform: g.transform, Static: parent.Static}, nil)
	if err != nil {
		w.refuse(item("object", g.name, 0), err)
		return 0
	}
	g.frame = w.instances[id]
	w.names.remove(g.frame)
	g.frame.unlisted = true
	return id
}

func shortName(name string) string { return strings.ToValidUTF8(name[:min(len(name), maxName)], "") }

// groupOf returns the group for one of the file's, or nil for none.
func (f *importer) groupOf(from *model.Group) *group {
	if from == nil || f.groups[from] != nil {
		return f.groups[from]
	}
	g := &group{name: from.Name, outer: f.groupOf(from.Outer), transform: rigid(from.Transform)}
	f.groups[from] = g
	return g
}

func rigid(t geom.Affine) Transform { return Transform(t.Rotation().Unit().Affine().At(t.Position())) }

// joinModel makes an instance part of the object that its model or link is. One whose
// label differs from the first's stays an object of its own.
func (f *importer) joinModel(in *instance, g *group) {
	if g.members == 0 {
		f.labels[g] = in.Label
	}
	if in.Label == f.labels[g] {
		in.Object = f.frameOf(g, in.parent)
		g.members++
	}
}

// An Object is one instance or more that sensors report under one number.
type Object struct {
	ID    InstanceID
	Name  string
	Label uint32 // of its first instance

	// Its box has the axes of the instance ID, and holds the box of each of its meshes.
	// Centre is rigid, and gives the box's centre and axes in the world.
	Centre Transform
	Size   [3]float64
}

// Objects returns the objects that have triangles and are not hidden, in order of
// their numbers, where rays see them at a time in nanoseconds.
func (v *Version) Objects(time int64) []Object {
	type member struct {
		id, object InstanceID
		label      uint32
		lo, hi     [3]float32
	}
	var members []member
	for i := range v.root.traced {
		l := &v.root.layers[i]
		for slot, f := range l.filters[:l.placed] {
			if r, d := &l.records[slot], &l.details[slot]; f.Mask != 0 {
				members = append(members, member{InstanceID(f.Instance), r.object, r.label, d.lo, d.hi})
			}
		}
	}
	slices.SortFunc(members, func(a, b member) int {
		return slices.Compare([]InstanceID{a.object, a.id}, []InstanceID{b.object, b.id})
	})
	var objects []Object
	for len(members) > 0 {
		first := members[0]
		own, ok := v.Motion(first.object, time)
		if !ok {
			own, _ = v.Motion(first.id, time)
		}
		pose := geom.Affine(rigid(geom.Affine(own.Transform)))
		var bounds extent
		for ; len(members) > 0 && members[0].object == first.object; members = members[1:] {
			m, _ := v.Motion(members[0].id, time)
			toObject := pose.RigidInverse().Mul(geom.Affine(m.Transform))
			centre, half := boxAround(&bvh.Box{Lo: members[0].lo, Hi: members[0].hi}, &toObject)
			bounds.add(centre.Sub(half))
			bounds.add(centre.Add(half))
		}
		size := bounds.hi.Sub(bounds.lo)
		objects = append(objects, Object{
			ID: first.object, Name: v.Name(first.object), Label: first.label,
			Centre: Transform(pose.At(pose.Point(bounds.lo.Add(size.Scale(0.5))))), Size: size.Array(),
		})
	}
	return objects
}
