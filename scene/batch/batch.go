package batch

import (
	"cmp"
	"context"
	"fmt"

	"github.com/atrium-gpu/atrium"
)

// A Batch is many worlds of one model. It is for one goroutine at a time.
type Batch struct {
	client                 *atrium.Client
	flow                   *atrium.Flow // nil once it is closed
	worlds, bodies, lights int
	scalarFirst            bool

	shapes  []shape
	typical []rigid
	points  []point // of the lights
	mounts  []*Mounted
	layout  layout
	view    View
	posed   bool

	geometry, tables *atrium.Buffer[byte]
	spoiled          *atrium.Buffer[uint32] // the host's copy of View.spoiled
}

// An argumentError matches atrium.ErrArgument, and says only its cause.
type argumentError struct{ error }

func (argumentError) Is(target error) bool { return target == atrium.ErrArgument }

var errClosed = fmt.Errorf("batch: %w", atrium.ErrClosed)

// New returns a batch on the client's device. It keeps nothing of the model. The
// caller closes it, before the client.
//
// Batches whose models have the same meshes and textures share one copy of them, in
// any process. If the worlds do not fit on the device, the error matches
// [atrium.ErrNoMemory] and nothing has been allocated.
func New(ctx context.Context, c *atrium.Client, model *Model, worlds int) (*Batch, error) {
	if worlds < 1 || worlds > maxEntries {
		return nil, argumentError{fmt.Errorf("batch: worlds is %d, and not from 1 to %d", worlds, maxEntries)}
	}
	if err := model.validate(); err != nil {
		return nil, fmt.Errorf("batch: %w", argumentError{err})
	}
	b := &Batch{client: c, worlds: worlds, bodies: len(model.Bodies), lights: len(model.Lights), scalarFirst: model.ScalarFirst}
	if err := b.load(ctx, model); err != nil {
		b.Close()
		return nil, fmt.Errorf("batch: %w", err)
	}
	return b, nil
}

func (b *Batch) load(ctx context.Context, m *Model) (err error) {
	for _, pose := range m.Bodies {
		b.typical = append(b.typical, pose.rigid())
	}
	stored := contentsOf(m)
	b.shapes = stored.shapesOf(m)
	// The worlds come first, since they are what may not fit.
	if err = b.layOut(varies{}); err != nil {
		return err
	}
	if b.geometry, b.view.geometry, err = stored.open(ctx, b.client, m); err != nil {
		return err
	}
	b.shapes = stored.shapesOf(m) // now with the places of the meshes' trees

	var noShadow []bool
	for i := range m.Shapes {
		if m.Shapes[i].NoShadow {
			if noShadow == nil {
				noShadow = make([]bool, len(m.Shapes))
			}
			noShadow[i] = true
		}
	}
	var lights []light
	var points []point
	for i := range m.Lights {
		lights = append(lights, newLight(&m.Lights[i], &points))
	}
	v, l := &b.view, &b.view.lighting
	l.ambient, l.headlight, l.headlightSpecular = vec(m.Ambient), vec(m.Headlight.Color), vec(m.Headlight.Specular)
	l.sky = stored.textures[m.Sky]
	if b.tables, err = newTables(b.client, func(a *arena) {
		v.shapes, v.noShadow, l.lights, b.points = put(a, b.shapes), put(a, noShadow), put(a, lights), put(a, points)
	}); err != nil {
		return err
	}
	if b.spoiled, err = atrium.Make[uint32](b.client, b.worlds+1, atrium.FetchOnly); err != nil {
		return err
	}
	b.flow, err = b.client.NewFlow(atrium.Polled)
	return err
}

func (c *contents) shapesOf(m *Model) []shape {
	shapes := make([]shape, len(m.Shapes))
	for i, s := range m.Shapes {
		if s.Kind == None {
			continue
		}
		material := cmp.Or(s.Material, &defaultMaterial)
		own, other := s.Color, cmp.Or(material.Color, defaultColor)
		if own == [4]float32{} || own == defaultColor {
			own = other
		}
		shapes[i] = shape{
			kind: s.Kind, body: int32(s.Body), local: s.rigid(), size: vec(s.Size), label: s.Label,
			color: float4{vecAt(own[:], 0), own[3]}, materialColor: float4{vecAt(other[:], 0), other[3]},
			texture: c.textures[material.Texture], cube: material.Cube, uniform: material.Uniform,
			repeat:   [2]float32{orOne(material.Repeat[0]), orOne(material.Repeat[1])},
			specular: material.Specular, exponent: 128 * material.Shininess, emission: material.Emission, infrared: material.Infrared,
		}
		if s.Kind == Mesh {
			shapes[i].mesh = c.meshes[s.Mesh]
		}
	}
	return shapes
}

// Close releases the batch and its mounts. It may be repeated.
func (b *Batch) Close() {
	if b.flow != nil {
		b.flow.Close()
	}
	for len(b.mounts) > 0 {
		b.mounts[0].Close()
	}
	b.flow = nil
	b.layout.release()
	release(&b.geometry)
	release(&b.tables)
	release(&b.spoiled)
}

// Worlds returns the number of worlds.
func (b *Batch) Worlds() int { return b.worlds }

// Lights returns the number of lights in each world.
func (b *Batch) Lights() int { return b.lights }

// Client returns the client that the batch was made with.
func (b *Batch) Client() *atrium.Client { return b.client }

// Flow returns the flow on which the batch and its sensors work. Kernels that
// write a [State] or read a frame can go on it too. It belongs to b.
func (b *Batch) Flow() *atrium.Flow { return b.flow }

// A State is what differs between the worlds. Each field is a slice of a
// buffer, whose first axis is the world. Where one but the first two is nil, every world has what the model says.
type State struct {
	Positions []float32 // worlds × bodies × 3
	Rotations []float32 // worlds × bodies × 4: quaternions of any length but zero

	Colors []float32 // worlds × shapes × 4
	Sizes  []float32 // worlds × shapes × 3; those of meshes are not read

	// Each is worlds × lights × 3.
	LightPositions, LightDirections, LightColors []float32
}

func (b *Batch) check(s *State) (err error) {
	length := func(name string, values []float32, optional bool, items, width int) {
		if err == nil && len(values) != b.worlds*items*width && (values != nil || !optional) {
			err = argumentError{fmt.Errorf("%s has %d numbers, and not %d × %d × %d", name, len(values), b.worlds, items, width)}
		}
	}
	length("Positions", s.Positions, false, b.bodies, 3)
	length("Rotations", s.Rotations, false, b.bodies, 4)
	length("Colors", s.Colors, true, len(b.shapes), 4)
	length("Sizes", s.Sizes, true, len(b.shapes), 3)
	length("LightPositions", s.LightPositions, true, b.lights, 3)
	length("LightDirections", s.LightDirections, true, b.lights, 3)
	length("LightColors", s.LightColors, true, b.lights, 3)
	for _, m := range b.mounts {
		length("a mount's Positions", m.Positions, true, 1, 3)
		length("a mount's Rotations", m.Rotations, true, 1, 4)
	}
	return err
}

// Pose queues bringing every world and mount to a state, and returns at once.
// The state's buffers are read until the sensors that follow have run.
func (b *Batch) Pose(s State) error {
	if b.flow == nil {
		return errClosed
	}
	b.posed = false
	err := b.check(&s)
	l, v := &b.layout, varies{colors: s.Colors != nil, sizes: s.Sizes != nil}
	if err == nil && (l.worlds == nil || l.varies != v || l.mounts != len(b.mounts)) {
		err = b.layOut(v)
	}
	if err == nil {
		err = b.launch(&s)
	}
	if err != nil {
		return fmt.Errorf("batch: %w", err)
	}
	b.view.colors, b.view.sizes, b.posed = s.Colors, s.Sizes, true
	return nil
}

func (b *Batch) launch(s *State) error {
	f, l, v := b.flow, &b.layout, &b.view
	p := poses{s.Positions, s.Rotations, b.bodies, b.scalarFirst}
	// place builds some copies of a tree, from an entry on.
	place := func(t *tree, copies, first int, sizes []float32) error {
		return cmp.Or(
			launchPlaceShapes(f, copies*len(t.leaves), p, v.shapes, sizes, t.leaves, v.instances[first:], l.boxes[first:], v.spoiled),
			launchRefit(f, copies*len(t.links), t.links, uint32(first), l.boxes[first:], v.nodes[first:]))
	}
	err := cmp.Or(atrium.Fill(f, v.spoiled, 0), launchCheckBodies(f, b.worlds*b.bodies, p, v.spoiled),
		launchCheckColors(f, len(s.Colors), s.Colors, 4*len(b.shapes), v.spoiled))
	if err == nil && !l.fixedIsPlaced {
		err = place(&l.fixed, 1, 0, nil)
		l.fixedIsPlaced = err == nil
	}
	err = cmp.Or(err, place(&l.moving, b.worlds, len(l.fixed.leaves), s.Sizes),
		launchPlaceLights(f, b.worlds*b.lights, p, v.lighting.lights, b.points, s.LightPositions, s.LightDirections, s.LightColors, v.lighting.placed, v.spoiled))
	for i, m := range b.mounts {
		err = cmp.Or(err, launchPlaceMount(f, b.worlds, p, m.mount, m.points, m.Positions, m.Rotations, b.framesOf(i), v.spoiled))
	}
	return err
}

// Wait waits for the batch's flow, and returns the worlds that the last Pose spoiled, in order.
//
// A world is spoiled if a pose, a size, a colour or a light of its own is not numbers within 1e9, as when
// its physics has blown up, or if a quaternion or a size is zero. Sensors mark all of its
// frame as not a number. The other worlds, and the next Pose, are not affected.
func (b *Batch) Wait(ctx context.Context) (spoiled []int, err error) {
	if b.flow == nil {
		return nil, errClosed
	}
	flags := b.spoiled.Slice()
	fetch := func(from, to int) (err error) {
		if b.posed {
			err = cmp.Or(atrium.Copy(b.flow, flags[from:to], b.view.spoiled[from:to]), atrium.FetchRange(b.flow, flags[from:to]))
		}
		return cmp.Or(b.flow.Wait(ctx), err)
	}
	if err = fetch(b.worlds, b.worlds+1); err == nil && b.posed && flags[b.worlds] != 0 {
		err = fetch(0, b.worlds)
		for world := 0; err == nil && world < b.worlds; world++ {
			if flags[world] != 0 {
				spoiled = append(spoiled, world)
			}
		}
	}
	if err != nil {
		b.mend()
		return nil, fmt.Errorf("batch: %w", err)
	}
	return spoiled, nil
}

// mend lets the next Pose start afresh, since failed work may have damaged what it wrote.
func (b *Batch) mend() {
	b.layout.release()
	b.posed = false
	if b.spoiled.Damaged() {
		_ = atrium.Fill(b.flow, b.spoiled.Slice(), 0) // if this fails, so does the next Wait
	}
}
