package scene

import (
	"fmt"
	"slices"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/scenetag"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
)

// published is what the last commit left in shared memory, apart from meshes.
type published struct {
	number               uint64
	time                 int64
	deforming            []*mesh // those that have velocities
	layers               []layerState
	storedMaterials      stored[materialTable]
	storedLights         stored[lightTable]
	textures             map[textureKey]stored[uint32]
	cutouts, translucent bool // as in Root

	committedMesh     MeshID
	committedInstance InstanceID
	lastSerial        uint64
}

func (p *published) eachAllocation(do func(*allocation)) {
	for i := range p.layers {
		l := &p.layers[i]
		do(l.tree)
		do(l.table)
		do(l.filter)
		do(l.group)
	}
	do(p.storedMaterials.allocation)
	do(p.storedLights.allocation)
}

// A commit builds the next version beside the last, which it does not change.
type commit struct {
	*World
	next published
	made []*allocation // each held until the commit ends
	kept []*allocation // of meshes, to be held if it succeeds
}

// Commit publishes the world with its staged edits as a new version, at a time
// in nanoseconds. It never waits for a reader, and its cost follows what changed
// and not the size of the scene.
//
// It is all or nothing. After any error, which is an [*ItemError] if an edit was
// invalid, the edits are discarded and the last version stands.
func (w *World) Commit(time int64) error {
	err := w.Err()
	if w.closed {
		err = atrium.ErrClosed
	}
	if err == nil {
		err = (&commit{World: w, next: w.published}).run(time)
	}
	if err != nil {
		w.Discard()
		return fmt.Errorf("scene %q: %w", w.name, err)
	}
	return nil
}

func (c *commit) run(time int64) error {
	defer func() {
		for _, b := range c.made {
			b.drop()
		}
	}()
	c.next.number++
	c.next.committedMesh, c.next.committedInstance = c.lastMesh, c.lastInstance
	c.next.layers = slices.Clone(c.layers)
	if err := c.findVelocities(time); err != nil {
		return err
	}
	if err := c.storeResident(); err != nil {
		return err
	}
	if err := c.storeMeshes(); err != nil {
		return err
	}
	if err := c.storeMaterials(); err != nil {
		return err
	}
	if err := c.storeLights(); err != nil {
		return err
	}
	if err := c.storeLayers(); err != nil {
		return err
	}
	if err := c.publish(time); err != nil {
		return err
	}
	c.adopt()
	return nil
}

func (c *commit) publish(time int64) error {
	layers := c.next.layers
	wideTops := 0
	if c.layout == bvh.Wide {
		wideTops = len(layers)
	}
	b, err := c.newBuffer(alignedSize[Root](1) + alignedSize[layer](len(layers)) + alignedSize[bvh.WideTLAS](wideTops))
	if err != nil {
		return err
	}
	root := &suballocate[Root](b, 1)[0]
	*root = Root{number: c.next.number, time: time, materials: c.next.storedMaterials.value, lights: c.next.storedLights.value}.stamped()
	root.cutouts, root.translucent = c.next.cutouts, c.next.translucent
	root.layers, root.wideTops = suballocate[layer](b, len(layers)), suballocate[bvh.WideTLAS](b, wideTops)
	bytes := b.bytes + c.meshBytes + c.next.storedMaterials.bytes + c.next.storedLights.bytes
	needs := []*allocation{c.next.storedMaterials.allocation, c.next.storedLights.allocation}

	// Merged layers come first, and the largest of each kind, because an early
	// hit shortens the ray for the rest.
	slices.SortStableFunc(layers, func(a, b layerState) int { return b.rank() - a.rank() })
	for i := range layers {
		l := &layers[i]
		root.layers[i] = l.layer
		if wideTops > 0 {
			root.wideTops[i] = l.wideTop
		}
		if l.placed > 0 {
			root.traced++
		}
		if l.kind.merged {
			root.merged++
		}
		bytes += l.tree.size() + l.table.size() + l.filter.size()
		needs = append(needs, l.tree, l.table, l.filter)
	}
	root.bytes = int64(bytes)
	if err := b.dependOn(needs...); err != nil {
		return err
	}
	return c.client.Publish(c.name, b.resource, atrium.Describe(scenetag.Arrays(b.bytes, formatNumber)...))
}

// adopt makes the published version the world's own. It cannot fail.
func (c *commit) adopt() {
	for _, b := range c.kept {
		b.hold()
	}
	c.next.eachAllocation((*allocation).hold)
	c.eachAllocation((*allocation).drop)
	for _, b := range c.retired {
		b.drop()
	}
	for i := range c.next.layers {
		if l := &c.next.layers[i]; l.serial > c.lastSerial {
			for slot, in := range l.members {
				in.layerSerial, in.slot = l.serial, slot
			}
		}
	}
	if c.next.storedMaterials.allocation != c.storedMaterials.allocation {
		for _, t := range c.next.textures {
			t.allocation.hold()
		}
		for _, t := range c.textures {
			t.allocation.drop()
		}
	}
	c.published = c.next
	c.unstage()
}

func (c *commit) newBuffer(bytes int, options ...atrium.Option) (*allocation, error) {
	buffer, err := atrium.Make[byte](c.client, bytes, options...)
	if err != nil {
		return nil, err
	}
	b := &allocation{resource: buffer, release: func() { buffer.Release() }, users: 1, bytes: bytes, free: buffer.Slice()}
	c.made = append(c.made, b)
	return b, nil
}

// newGroup returns one allocation that stands for many, so that whatever needs them
// all has one dependency to publish.
func (c *commit) newGroup(members []*allocation) (*allocation, error) {
	handle, err := c.client.NewHandle("meshes", nil)
	if err != nil {
		return nil, err
	}
	b := &allocation{resource: handle, release: func() { handle.Release() }, users: 1}
	c.made = append(c.made, b)
	return b, b.dependOn(members...)
}
