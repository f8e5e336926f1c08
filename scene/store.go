package scene

import (
	"cmp"
	"image"
	"math"
	"runtime"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
	"github.com/atrium-gpu/atrium/scene/internal/devbuild"
)

// packBytes is how much of small meshes shares a buffer. Each buffer costs the
// server a resource, and a pack lives as long as any mesh in it.
const packBytes = 1 << 20

// A pendingWrite is a mesh's tree or shading that waits for a place in a buffer.
type pendingWrite struct {
	bytes int
	write func(*allocation)
}

// A missingParts says which parts of a mesh are needed and not yet in shared memory.
type missingParts struct {
	mesh          *mesh
	tree, shading bool
}

// findMissing lists the parts that the changed instances need.
func (c *commit) findMissing() (list []missingParts) {
	index := map[*mesh]int{}
	for _, in := range c.touched {
		if in.removed || in.triangles() == 0 {
			continue
		}
		m := in.mesh
		tree, shading := !in.Static && m.tree.allocation == nil, m.shaded() && m.shading.allocation == nil
		if !tree && !shading {
			continue
		}
		if i, listed := index[m]; listed {
			list[i].tree = list[i].tree || tree
		} else {
			index[m], list = len(list), append(list, missingParts{m, tree, shading})
		}
	}
	return list
}

// storeMeshes gives shared memory to the parts of meshes that need it. A plan is
// several times the size of its tree, so only a batch of them exists at a time.
func (c *commit) storeMeshes() error {
	const batchTriangles = 1 << 20
	for missing := c.findMissing(); len(missing) > 0; {
		n := 0
		for triangles := 0; n < len(missing) && triangles < batchTriangles; n++ {
			triangles += len(missing[n].mesh.Triangles)
		}
		if err := c.pack(c.planWrites(missing[:n])); err != nil {
			return err
		}
		missing = missing[n:]
	}
	return nil
}

// planWrites plans the missing trees, on every core, and returns a write for each part.
func (c *commit) planWrites(missing []missingParts) (writes []pendingWrite) {
	plans := make([]*bvh.Plan, len(missing))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, l := range missing {
		if l.tree {
			group.Go(func() error {
				plans[i] = l.mesh.planTree(c.layout)
				return nil
			})
		}
	}
	_ = group.Wait() // none fails
	for i, l := range missing {
		if l.tree {
			writes = append(writes, c.treeWrite(l.mesh, plans[i]))
		}
		if l.shading {
			writes = append(writes, c.shadingWrite(l.mesh))
		}
	}
	return writes
}

// pack does the writes, with small ones sharing a buffer.
func (c *commit) pack(writes []pendingWrite) error {
	for len(writes) > 0 {
		n, bytes := 1, writes[0].bytes
		for ; n < len(writes) && bytes+writes[n].bytes <= packBytes; n++ {
			bytes += writes[n].bytes
		}
		b, err := c.newBuffer(bytes)
		if err != nil {
			return err
		}
		for _, p := range writes[:n] {
			p.write(b)
		}
		writes = writes[n:]
	}
	return nil
}

func (m *mesh) planTree(layout bvh.Layout) *bvh.Plan {
	if m.plan != nil {
		m.plan.Refit(m.Positions)
		return m.plan
	}
	triangles := make([]bvh.Triangle, len(m.Triangles))
	for i, t := range m.Triangles {
		triangles[i] = bvh.Triangle{Corners: t, Index: uint32(i)}
	}
	if m.deformed {
		m.plan = bvh.NewRefittablePlan(layout, m.Positions, triangles)
		return m.plan
	}
	return bvh.NewPlan(layout, m.Positions, triangles)
}

// newWrite returns the pendingWrite that stores a part of a mesh in *at.
func newWrite[T any](c *commit, at *stored[T], bytes int, write func(*allocation) T) pendingWrite {
	bytes += alignedSize[T](1)
	return pendingWrite{bytes, func(b *allocation) {
		*at = stored[T]{&suballocate[T](b, 1)[0], b, bytes}
		*at.value = write(b)
		c.kept = append(c.kept, b)
		w := c.World
		w.meshBytes += bytes
		w.onDiscard(func() { *at, w.meshBytes = stored[T]{}, w.meshBytes-bytes })
	}}
}

func (c *commit) treeWrite(m *mesh, plan *bvh.Plan) pendingWrite {
	return newWrite(c, &m.tree, alignedSize[byte](plan.Size()), func(b *allocation) bvh.BLAS {
		return plan.Write(suballocate[byte](b, plan.Size()))
	})
}

func (c *commit) shadingWrite(m *mesh) pendingWrite {
	return newWrite(c, &m.shading, m.shadingBytes(), m.writeShading)
}

func (m *mesh) shadingBytes() int {
	return alignedSize[[3]uint32](len(m.Triangles)) + alignedSize[kernel.Vec3](len(m.Normals)) + alignedSize[[2]float32](len(m.UVs)) +
		alignedSize[[4]float32](len(m.Colors)) + alignedSize[uint32](len(m.sections)) + alignedSize[kernel.Vec3](len(m.velocities))
}

func (m *mesh) writeShading(b *allocation) shading {
	s := shading{
		triangles: suballocateCopy(b, m.Triangles), normals: suballocate[kernel.Vec3](b, len(m.Normals)),
		uvs: suballocateCopy(b, m.UVs), colors: suballocateCopy(b, m.Colors), sections: suballocateCopy(b, m.sections),
		velocities: suballocateCopy(b, m.velocities),
	}
	for i, n := range m.Normals {
		s.normals[i] = devbuild.UnitNormal(n)
	}
	return s
}

// storeMaterials writes the table of materials if it has changed, and the
// textures that are new.
func (c *commit) storeMaterials() error {
	if !c.materialsChanged && c.storedMaterials.allocation != nil {
		return nil
	}
	b, err := c.newBuffer(alignedSize[materialTable](1) + alignedSize[materialEntry](len(c.materials)))
	if err != nil {
		return err
	}
	table := &suballocate[materialTable](b, 1)[0]
	table.entries = suballocate[materialEntry](b, len(c.materials))
	for i := range table.linear {
		table.linear[i] = linearFromSRGB(float64(i) / 255)
	}
	c.next.storedMaterials = stored[materialTable]{table, b, b.bytes}
	c.next.textures = map[textureKey]stored[uint32]{}
	c.next.cutouts, c.next.translucent = false, false
	for id, m := range c.materials {
		if m == nil {
			continue
		}
		e := &table.entries[id]
		*e = materialEntry{
			properties: m.Properties, opacity: 1 - m.Transparency, cutoff: m.AlphaCutoff,
			wrap: m.Wrap, nearest: m.Nearest, vertexColors: m.VertexColors, blend: m.AlphaBlend,
		}
		e.cutout = e.cutoff > 0 || e.blend || e.opacity < leastOpacity
		c.next.cutouts = c.next.cutouts || e.cutout
		c.next.translucent = c.next.translucent || e.blend || e.opacity < 1
		if err := c.storeAppearance(table, e, &m.Material); err != nil {
			return err
		}
	}
	var needs []*allocation
	for _, t := range c.next.textures {
		needs = append(needs, t.allocation)
	}
	return b.dependOn(needs...)
}

// storeAppearance gives an entry a material's finish and textures.
func (c *commit) storeAppearance(table *materialTable, e *materialEntry, m *Material) (err error) {
	e.finish, e.meanEmission, e.normalScale = m.Finish, m.Finish.Emission, cmp.Or(m.NormalScale, 1)
	e.finish.IOR = cmp.Or(e.finish.IOR, 1.5)
	for role, img := range [roles]*image.NRGBA{
		colorRole: m.Texture, emissionRole: m.EmissionTexture, finishRole: m.FinishTexture,
		transmissionRole: m.TransmissionTexture, normalRole: m.NormalTexture,
	} {
		if e.maps[role], err = c.useTexture(textureKey{img, int32(role) < firstLinearRole}); err != nil {
			return err
		}
		e.textured = e.textured || img != nil
	}
	if texels := e.maps[emissionRole].texels; len(texels) > 0 {
		e.meanEmission = e.meanEmission.Mul(table.decode(texels[len(texels)-1]))
	}
	e.alpha, err = c.useTexture(textureKey{m.AlphaTexture, true}) // which shares the colour's copy
	return err
}

// A textureKey is an image, and how its coarser levels are averaged.
type textureKey struct {
	image *image.NRGBA
	srgb  bool
}

// useTexture makes an image, which may be nil, one of the next version's.
func (c *commit) useTexture(key textureKey) (_ texture, err error) {
	if key.image == nil {
		return texture{}, nil
	}
	t, ok := c.next.textures[key]
	if !ok {
		if t, err = c.storeTexture(key); err != nil {
			return texture{}, err
		}
		c.next.textures[key] = t
		c.next.storedMaterials.bytes += t.bytes
	}
	size := key.image.Rect.Size()
	return texture{int32(size.X), int32(size.Y), unsafe.Slice(t.value, mipmapTexels(key.image))}, nil
}

func (c *commit) storeTexture(key textureKey) (stored[uint32], error) {
	if t, ok := c.textures[key]; ok {
		return t, nil
	}
	n := mipmapTexels(key.image)
	b, err := c.newBuffer(alignedSize[uint32](n))
	if err != nil {
		return stored[uint32]{}, err
	}
	texels := suballocate[uint32](b, n)
	writeMipmap(texels, key.image, key.srgb)
	return stored[uint32]{&texels[0], b, b.bytes}, nil
}

func linearFromSRGB(v float64) float32 {
	if v <= 0.04045 {
		return float32(v / 12.92)
	}
	return float32(math.Pow((v+0.055)/1.055, 2.4))
}
