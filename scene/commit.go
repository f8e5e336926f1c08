package scene

import (
	"fmt"
	"image"
	"slices"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/scenetag"
)

// published is what the last commit left in shared memory, apart from meshes.
type published struct {
	number   uint64
	tiers    []tier
	palette  stored[materialTable]
	textures map[*image.NRGBA]stored[uint32]

	committedMesh     MeshID
	committedInstance InstanceID
	lastSerial        uint64
}

func (p *published) eachBlock(do func(*block)) {
	for i := range p.tiers {
		t := &p.tiers[i]
		do(t.tree)
		do(t.table)
		do(t.filter)
		do(t.group)
	}
	do(p.palette.block)
}

// A commit builds the next version beside the last, which it does not change.
type commit struct {
	*World
	next published
	made []*block // each held until the commit ends
	kept []*block // of meshes, to be held if it succeeds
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
	c.next.tiers = slices.Clone(c.tiers)
	if err := c.storeMeshes(); err != nil {
		return err
	}
	if err := c.storeMaterials(); err != nil {
		return err
	}
	if err := c.storeTiers(); err != nil {
		return err
	}
	if err := c.publish(time); err != nil {
		return err
	}
	c.adopt()
	return nil
}

func (c *commit) publish(time int64) error {
	tiers := c.next.tiers
	b, err := c.newBuffer(room[Root](1) + room[layer](len(tiers)))
	if err != nil {
		return err
	}
	root := &carve[Root](b, 1)[0]
	*root = Root{format: rootFormat, number: c.next.number, time: time, materials: c.next.palette.value}
	root.layers = carve[layer](b, len(tiers))
	bytes := b.bytes + c.meshBytes + c.next.palette.bytes
	needs := []*block{c.next.palette.block}

	// Merged layers come first, and the largest of each kind, because an early
	// hit shortens the ray for the rest.
	slices.SortStableFunc(tiers, func(a, b tier) int { return b.rank() - a.rank() })
	for i := range tiers {
		t := &tiers[i]
		root.layers[i] = t.layer
		if t.placed > 0 {
			root.traced++
		}
		if t.kind.merged {
			root.merged++
		}
		bytes += t.tree.size() + t.table.size() + t.filter.size()
		needs = append(needs, t.tree, t.table, t.filter)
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
	c.next.eachBlock((*block).hold)
	c.eachBlock((*block).drop)
	for _, b := range c.retired {
		b.drop()
	}
	for i := range c.next.tiers {
		if t := &c.next.tiers[i]; t.serial > c.lastSerial {
			for slot, in := range t.members {
				in.home, in.slot = t.serial, slot
			}
		}
	}
	if c.next.palette.block != c.palette.block {
		for _, t := range c.next.textures {
			t.block.hold()
		}
		for _, t := range c.textures {
			t.block.drop()
		}
	}
	c.published = c.next
	c.unstage()
}

func (c *commit) newBuffer(bytes int) (*block, error) {
	buffer, err := atrium.Make[byte](c.client, bytes)
	if err != nil {
		return nil, err
	}
	b := &block{resource: buffer, release: func() { buffer.Release() }, users: 1, bytes: bytes, free: buffer.Slice()}
	c.made = append(c.made, b)
	return b, nil
}

// newGroup returns one block that stands for many, so that whatever needs them
// all has one dependency to publish.
func (c *commit) newGroup(members []*block) (*block, error) {
	handle, err := c.client.NewHandle("meshes", nil)
	if err != nil {
		return nil, err
	}
	b := &block{resource: handle, release: func() { handle.Release() }, users: 1}
	c.made = append(c.made, b)
	return b, b.dependOn(members...)
}
