package rig

import (
	"context"
	"slices"
	"time"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/display"
	"github.com/atrium-gpu/atrium/internal/format/yamldoc"
	"github.com/atrium-gpu/atrium/internal/sim/motion"
	"github.com/atrium-gpu/atrium/robot"
	"github.com/atrium-gpu/atrium/scene"
)

// A World is a rig's scene, loaded and ready to be published at any time of the
// run. What it publishes depends on that time alone.
type World struct {
	Warnings []string // about the rig, and the files that it was loaded from
	Tree     *Tree

	scene  *scene.World
	start  int64
	sweep  time.Duration // how long after its time rays may look at a version
	movers []*Part

	entries      map[string]scene.InstanceID // by name
	bodies       map[string]*robot.Body      // of the entries that are robots
	firstBodies  map[*robotFile]*robot.Body  // whose meshes later ones share
	movingRobots []*Part
	onRobots     []onRobot

	randomMaterials []*randomMaterial
}

// NewWorld loads the rig's scene. Nothing is published under the name before
// the first Commit. The caller closes the world and removes the name. It completes
// the rig with what the files say, so a rig serves one world at a time.
func (r *Rig) NewWorld(ctx context.Context, c *atrium.Client, name string) (*World, error) {
	if len(r.Parts) == 0 {
		return nil, r.place.Near("scene").Errorf("a run needs a scene, such as {file: yard.glb}")
	}
	w := &World{scene: scene.NewWorld(c, name), start: r.Start, sweep: r.longestSweep()}
	w.entries, w.bodies, w.firstBodies = map[string]scene.InstanceID{}, map[string]*robot.Body{}, map[*robotFile]*robot.Body{}
	if err := w.fill(ctx, r); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *World) fill(ctx context.Context, r *Rig) error {
	mounts := map[string]bool{}
	for _, s := range r.Sensors {
		mounts[s.Mount] = true
	}
	for i := range r.Parts {
		p := &r.Parts[i]
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := w.add(p, mounts[p.Name]); err != nil {
			return err
		}
	}
	for _, a := range r.materials {
		if w.scene.Assign(a.pattern.Text(), a.material.apply) == 0 {
			return w.noObject(a.pattern)
		}
	}
	for _, l := range r.labels {
		matches := w.scene.Find(l.pattern.Text())
		if len(matches) == 0 {
			return w.noObject(l.pattern)
		}
		for _, id := range matches {
			w.scene.SetLabel(id, l.label)
		}
		w.scene.Group(l.pattern.Text())
	}
	w.randomMaterials = r.randomMaterials
	if err := w.randomizeMaterials(0); err != nil {
		return err
	}
	if err := w.mountSensors(r); err != nil {
		return err
	}
	if err := w.scene.Err(); err != nil {
		return err
	}
	if err := w.addLights(r.lighting); err != nil {
		return err
	}
	w.Warnings = append(w.Warnings, r.Warnings...)
	w.findCarriers(r)
	for _, s := range r.Sensors {
		if s.IMU() != nil {
			if err := r.checkCorners(s); err != nil {
				return err
			}
		}
	}
	var err error
	w.Tree, err = r.newTree()
	return err
}

// add loads an entry, which may carry a sensor.
func (w *World) add(p *Part, carries bool) error {
	add := p.Add
	if p.Robot != nil {
		add = func(_ *scene.World, as scene.Instance) (scene.InstanceID, []string, error) { return w.addRobot(p, as) }
	}
	id, warnings, err := add(w.scene, scene.Instance{
		Name: p.Name, Transform: sceneMotion(p.Path.At(0)).Transform, Label: p.Label, Static: !p.moves(),
	})
	if err != nil {
		return err
	}
	w.entries[p.Name] = id
	added, _ := w.scene.Instance(id)
	isShape := added.Mesh != 0
	// A mount and the material of a file go by name, and must not fall on another entry's object.
	if carries || p.material != nil && !isShape {
		if slices.ContainsFunc(w.scene.Find(p.Name), func(other scene.InstanceID) bool { return other < id }) {
			return p.place.Near("name").Errorf("%q also names an object of an earlier entry; give this one another name", p.Name)
		}
	}
	if p.material != nil && isShape {
		material := scene.DefaultMaterial()
		p.material.apply(&material)
		material.Finish.Thin = p.material.Finish.Thin != nil && *p.material.Finish.Thin // a shape is a solid
		w.scene.SetMaterial(id, w.scene.AddMaterial(material))
	} else if p.material != nil {
		w.scene.Assign(p.Name, p.material.apply)
	}
	if err := w.scene.Err(); err != nil {
		return p.place.Errorf("%w", err)
	}
	w.Warnings = append(w.Warnings, warnings...)
	if p.moves() && p.Robot == nil {
		w.movers = append(w.movers, p)
	}
	return nil
}

func (w *World) names() []string {
	var names []string
	for _, id := range w.scene.Find("*") {
		if instance, ok := w.scene.Instance(id); ok && instance.Name != "" {
			names = append(names, instance.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (w *World) noObject(name yamldoc.Value) error {
	return name.Errorf("the scene has no object %.80q; %s", name.Text(), display.Suggest(name.Text(), w.names()))
}

func sceneMotion(s motion.State) scene.Motion {
	return scene.Motion{Transform: scene.Transform(s.Rotation.Affine().At(s.Position)), Velocity: s.Velocity.Array(), Spin: s.Spin.Array()}
}

// Moves reports whether the world differs from one time to another.
func (w *World) Moves() bool { return len(w.movers)+len(w.movingRobots)+len(w.randomMaterials) > 0 }

// Commit publishes the world as it is at a time after the start.
func (w *World) Commit(elapsed time.Duration) error {
	for _, p := range w.movers {
		w.scene.Move(w.entries[p.Name], sceneMotion(p.Path.At(elapsed)))
		w.follow(w.entries[p.Name], p, elapsed)
	}
	for _, p := range w.movingRobots {
		w.bodies[p.Name].Pose(sceneMotion(p.Path.At(elapsed)), p.Robot.State(elapsed))
		w.followLinks(p, elapsed)
	}
	if err := w.randomizeMaterials(elapsed); err != nil {
		return err
	}
	return w.scene.Commit(w.start + int64(elapsed))
}

// Close releases the world. Its name stays.
func (w *World) Close() { w.scene.Close() }
