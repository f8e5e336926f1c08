package scene

import (
	"errors"
	"fmt"
	"slices"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
)

// A World is the editable state of a scene. It is for one goroutine at a time.
//
// Edits are staged, and readers see none of them before [World.Commit]. They
// return no error. Instead the first invalid one makes the commit fail with an
// [*ItemError] and discards them all; an edit that adds something invalid
// returns the id zero.
type World struct {
	client *atrium.Client
	name   string
	layout bvh.Layout
	closed bool
	flow   *atrium.Flow // nil until ownFlow makes it

	// The state with the staged edits.
	meshes          map[MeshID]*mesh
	instances       map[InstanceID]*instance
	cache           instanceCache
	names           nameIndex
	materials       []*material // by id; nil where removed
	spareMaterials  []MaterialID
	lights          map[InstanceID][]Light
	lastMesh        MeshID
	lastInstance    InstanceID
	staticTriangles int
	meshBytes       int

	staged
	published
	top        bvh.TLASPlan     // of the last layer of instances that was written
	wideTop    bvh.WideTLASPlan // likewise, in the wide layout
	leaves     topLeaves        // scratch for either
	listNumber uint64           // counts the lists that groupMeshes has made
}

// staged is what the edits since the last commit did, and how to take it back.
type staged struct {
	edits            int
	invalid          *ItemError
	touched          []*instance
	before           []state // of each of touched, at the last commit
	undo             []func()
	retired          []*allocation
	materialsChanged bool
	lightsChanged    bool
	undeformed       map[*mesh][][3]float32 // the positions that deformed meshes had at the last commit, in a buffer if they are resident
}

// An ItemError says which edit made a commit invalid.
type ItemError struct {
	Index int    // of the edit, counting calls from 0 since the last commit
	Item  string // such as `mesh "crate"` or `instance 7`
	Err   error
}

// Error names the item and the cause.
func (e *ItemError) Error() string { return e.Item + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *ItemError) Unwrap() error { return e.Err }

var errUnknown = errors.New("it is unknown: never added, or removed")

func item(kind, name string, id uint32) string {
	switch {
	case name != "":
		return fmt.Sprintf("%s %.80q", kind, name)
	case id != 0:
		return fmt.Sprintf("%s %d", kind, id)
	}
	return "unnamed " + kind
}

// NewWorld returns an empty world whose commits publish under a name. The
// caller closes it, before the client.
func NewWorld(c *atrium.Client, name string) *World {
	w := &World{
		client: c, name: name, layout: bvh.Wide,
		meshes: map[MeshID]*mesh{}, instances: map[InstanceID]*instance{}, lights: map[InstanceID][]Light{},
		materials: []*material{{Material: DefaultMaterial()}},
	}
	if slices.ContainsFunc(c.Devices(), func(d atrium.Device) bool { return d.Name != "cpu" }) {
		w.layout = bvh.Binary
	}
	return w
}

// Err returns the [*ItemError] of the first invalid edit since the last commit,
// or nil.
func (w *World) Err() error {
	if w.invalid == nil {
		return nil
	}
	return w.invalid
}

// Discard drops the edits since the last commit. The ids that they returned
// are void.
func (w *World) Discard() {
	for _, undo := range slices.Backward(w.undo) {
		undo()
	}
	for i, in := range w.touched {
		in.state = w.before[i]
	}
	w.lastMesh, w.lastInstance = w.committedMesh, w.committedInstance
	w.unstage()
}

func (w *World) unstage() {
	for _, in := range w.touched {
		in.touched, in.staleBytes = false, 0
	}
	clear(w.touched)
	// Clearing before would cost more than it frees, since the next edits overwrite it.
	w.staged = staged{touched: w.touched[:0], before: w.before[:0]}
}

// Close discards the staged edits and releases what the world holds. The last
// version stays published until its name is removed or replaced. Close may be
// called again.
func (w *World) Close() {
	if w.closed {
		return
	}
	w.Discard()
	w.eachAllocation((*allocation).drop)
	for _, m := range w.meshes {
		m.release()
	}
	if w.flow != nil {
		_ = w.flow.Close() // it has no work left to fail
	}
	for _, t := range w.textures {
		t.allocation.drop()
	}
	*w = *NewWorld(w.client, w.name)
	w.closed = true
}

func (w *World) edited() { w.edits++ }

func (w *World) refuse(item string, err error) {
	if w.invalid == nil {
		w.invalid = &ItemError{Index: w.edits, Item: item, Err: err}
	}
}

func (w *World) onDiscard(undo func()) { w.undo = append(w.undo, undo) }

// touch notes that an instance is about to change, and returns it.
func (w *World) touch(in *instance) *instance {
	if !in.touched {
		in.touched = true
		n := len(w.touched)
		w.touched, w.before = append(w.touched, in), slices.Grow(w.before, 1)[:n+1]
		w.before[n] = in.state // in place, which spares a copy
	}
	return in
}

// nextID returns the first free id after last, and wraps after four billion.
func nextID[ID ~uint32, T any](last *ID, used map[ID]*T) ID {
	*last++
	for *last == 0 || *last == allBits || used[*last] != nil {
		*last++
	}
	return *last
}
