package scene

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
)

// A layerState is a published layer, with what the world needs to update it.
//
// Layers work like the levels of a log-structured merge tree. A commit strikes
// the instances that changed out of their layers and puts them in a new one, which
// also absorbs any layer that is not much larger. So the number of layers grows as
// the logarithm of the number of instances, and things that stand still end up in
// large layers that commits leave alone.
type layerState struct {
	layer
	wideTop bvh.WideTLAS // in the allocation tree
	serial  uint64
	members []*instance // by slot
	kind    layerKind

	// Weight is triangles in a merged layer and instances in any other.
	weight, total int // of the members that remain, and of all
	staleBytes    int // bytes of meshes that only struck-out members need

	tree, table *allocation
	filter      *allocation   // nil while the filters are those in table
	group       *allocation   // stands for all of packs
	packs       []*allocation // the buffers that hold its members' meshes
}

// A layerKind says which layers may be joined: only those of one kind.
type layerKind struct {
	merged bool
	region [3]int32
}

// regionSize is the side of a cube of static geometry that shares an origin.
// Within it, single precision resolves a quarter of a millimetre.
const regionSize = 4096

func kindOf(in *instance) (k layerKind) {
	if k.merged = in.merged(); k.merged {
		for i, x := range in.anchor().Array() {
			k.region[i] = int32(math.Round(x / regionSize))
		}
	}
	return k
}

// anchor returns the point near which a static instance needs its precision: the centre of its box. But a mesh
// is most precise nearest its own origin, so a stray vertex may draw the anchor only half a region away from there.
func (in *instance) anchor() geom.Vec {
	t, box := in.worldTransform(new(geom.Affine)), &in.mesh.bounds
	var nearest [3]float32
	for i := range nearest {
		nearest[i] = min(max(0, box.Lo[i]), box.Hi[i])
	}
	centre, _ := in.mesh.box(t)
	anchor := centre.Array()
	for i, x := range t.Point(geom.VecOf(nearest)).Array() {
		anchor[i] = min(max(anchor[i], x-regionSize/2), x+regionSize/2)
	}
	return geom.VecOf(anchor)
}

func (k layerKind) compare(o layerKind) int {
	if k.merged == o.merged {
		return slices.Compare(k.region[:], o.region[:])
	}
	if k.merged {
		return -1
	}
	return 1
}

// rank orders layers for tracing, highest first.
func (l *layerState) rank() int {
	switch {
	case l.placed == 0:
		return 0
	case l.kind.merged:
		return 1<<40 + l.weight
	}
	return l.weight
}

// wasteful reports whether enough of the layer is struck out to pay for writing
// the rest again.
func (l *layerState) wasteful() bool {
	mostlyGone := 2*l.weight < l.total
	holdsStaleMeshes := !l.kind.merged && l.staleBytes > 4096*l.total // a page for each member
	return mostlyGone || holdsStaleMeshes
}

// stays reports whether the member in a slot belongs to the layer after this commit.
func (l *layerState) stays(slot int) bool {
	in := l.members[slot]
	return l.filters[slot].Parent != 0 && !in.removed && (l.kind.merged || !in.touched)
}

// storeLayers brings the layers up to date with the changed instances.
func (c *commit) storeLayers() error {
	changed := make([]bool, len(c.layers))
	index := make(map[uint64]int, len(c.layers))
	for i := range c.layers {
		index[c.layers[i].serial] = i
	}
	arrivals := map[layerKind][]*instance{}
	loose := make([]*instance, 0, len(c.touched))
	at := 0 // the layer of the last instance, which is most often that of the next
	for _, in := range c.touched {
		if in.layerSerial != 0 {
			if c.layers[at].serial != in.layerSerial {
				at = index[in.layerSerial]
			}
			changed[at] = true
			l := &c.next.layers[at]
			if !l.kind.merged {
				l.weight--
				l.staleBytes += in.staleBytes
			} else if in.removed {
				l.weight -= int(l.details[in.slot].triangles)
			}
		}
		switch {
		case in.removed:
		case !in.merged():
			loose = append(loose, in)
		case in.layerSerial == 0:
			k := kindOf(in)
			arrivals[k] = append(arrivals[k], in)
		}
	}
	arrivals[layerKind{}] = loose

	rewritten := c.pickRewrites(arrivals)
	var changes map[uint64][]int // indices into touched, by serial; found only if a layer that stays has any
	var layers []layerState
	for i, l := range c.next.layers {
		if rewritten[i] {
			continue
		}
		if changed[i] {
			if changes == nil {
				changes = c.changesByLayer()
			}
			if err := c.updateFilters(&l, changes[l.serial]); err != nil {
				return err
			}
		}
		layers = append(layers, l)
	}
	for _, k := range slices.SortedFunc(maps.Keys(arrivals), layerKind.compare) {
		if len(arrivals[k]) == 0 {
			continue
		}
		l, err := c.newLayer(k, arrivals[k])
		if err != nil {
			return err
		}
		layers = append(layers, l)
	}
	c.next.layers = layers
	return nil
}

func (c *commit) changesByLayer() map[uint64][]int {
	changes := map[uint64][]int{}
	for i, in := range c.touched {
		changes[in.layerSerial] = append(changes[in.layerSerial], i)
	}
	return changes
}

// pickRewrites picks the layers to be written again, and adds their remaining members
// to the arrivals: the instances that need a new layer.
func (c *commit) pickRewrites(arrivals map[layerKind][]*instance) []bool {
	layers := c.next.layers
	weights := map[layerKind]int{}
	for k, members := range arrivals {
		weights[k] = weightOf(k, members)
	}
	order := make([]int, len(layers))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return layers[a].weight - layers[b].weight })
	rewritten := make([]bool, len(layers))
	for _, i := range order {
		l := &layers[i]
		const slack = 128 // so that tiny layers are always absorbed
		absorbed := weights[l.kind] > 0 && l.weight <= 2*weights[l.kind]+slack
		if !absorbed && !l.wasteful() {
			continue
		}
		rewritten[i] = true
		weights[l.kind] += l.weight
		for slot := 0; l.weight > 0 && slot < len(l.members); slot++ {
			if l.stays(slot) {
				arrivals[l.kind] = append(arrivals[l.kind], l.members[slot])
			}
		}
	}
	return rewritten
}

func weightOf(k layerKind, members []*instance) (weight int) {
	if !k.merged {
		return len(members)
	}
	for _, in := range members {
		weight += in.triangles()
	}
	return weight
}

// updateFilters gives a layer new filters, and new records if a static instance has
// another label, object or material.
func (c *commit) updateFilters(l *layerState, changes []int) error {
	relabelled := l.kind.merged && slices.ContainsFunc(changes, func(i int) bool {
		in, before := c.touched[i], &c.before[i]
		return in.Label != before.Label || in.Object != before.Object || !slices.Equal(in.materials, before.materials)
	})
	if relabelled {
		return c.writeTable(l)
	}
	b, err := c.newBuffer(alignedSize[bvh.Filter](len(l.filters)))
	if err != nil {
		return err
	}
	l.filter, l.filters = b, suballocateCopy(b, l.filters)
	for _, i := range changes {
		if in := c.touched[i]; l.stays(in.slot) {
			l.filters[in.slot] = in.filter()
		} else {
			l.filters[in.slot] = bvh.Filter{Instance: uint32(in.id)}
		}
	}
	l.findCommonMask()
	return nil
}

func (l *layerState) findCommonMask() {
	if !l.kind.merged {
		return
	}
	l.commonMask = allBits
	for _, f := range l.filters {
		l.commonMask &= f.Mask
	}
}

func (in *instance) filter() bvh.Filter {
	f := bvh.Filter{Mask: cmp.Or(in.Mask, allBits), Instance: uint32(in.id), Parent: uint32(in.body().id)}
	if in.robot != 0 {
		f.Parent = uint32(in.robot)
	}
	if in.hidden() {
		f.Mask = 0
	}
	return f
}

func (c *commit) newLayer(k layerKind, members []*instance) (layerState, error) {
	c.next.lastSerial++
	l := layerState{serial: c.next.lastSerial, kind: k, members: members, weight: weightOf(k, members)}
	l.total = l.weight
	sorted, last := true, InstanceID(0) // of the placed ones
	for i, in := range members {
		if in.placed() {
			members[i], members[l.placed] = members[l.placed], in
			l.placed++
			sorted, last = sorted && in.id > last, in.id
		}
	}
	if !sorted {
		slices.SortFunc(members[:l.placed], byID)
	}
	slices.SortFunc(members[l.placed:], byID)
	if k.merged {
		if err := c.merge(&l); err != nil {
			return l, err
		}
	}
	if err := c.groupMeshes(&l); err != nil {
		return l, err
	}
	return l, c.writeTable(&l)
}

func byID(a, b *instance) int { return cmp.Compare(a.id, b.id) }

func sortedParts(in *instance) []*instance { return slices.SortedFunc(maps.Keys(in.parts), byID) }

// groupMeshes finds the group of the packs that a layer needs. While the same
// things keep moving, it is the group of the layer that this one replaces.
func (c *commit) groupMeshes(l *layerState) (err error) {
	c.listNumber++
	list := func(b *allocation) {
		if b != nil && b.listedAt != c.listNumber {
			b.listedAt = c.listNumber
			l.packs = append(l.packs, b)
		}
	}
	for _, in := range l.members[:l.placed] {
		list(in.mesh.shading.allocation)
		if !l.kind.merged {
			list(in.mesh.tree.allocation)
		}
	}
	if len(l.packs) == 0 {
		return nil
	}
	for i := range c.layers {
		if old := &c.layers[i]; slices.Equal(old.packs, l.packs) {
			l.group = old.group
			return nil
		}
	}
	l.group, err = c.newGroup(l.packs)
	return err
}
