package bvh

import "github.com/atrium-gpu/atrium/kernel"

// This file lends the steps of the binary walk to a caller that has a top level of its own, in
// the same layout, and walks both levels with one stack.

// A Node is an entry of the binary layout.
type Node = nodeOrTriangle

// References that are neither nodes nor leaves. Any from Leaf up to these is a leaf.
const (
	Leaf     = leafBit
	Return   = finished - 1 // the caller pushes it below the entries of a mesh
	Finished = finished     // and this at the bottom of the stack
)

// NewNode returns the node over two children, with room for rounding around their boxes.
func NewNode(a, b *Box, first, second uint32) Node {
	ca, ha := a.padded().centreAndHalfSize()
	cb, hb := b.padded().centreAndHalfSize()
	return Node{
		{ca[0], ca[1], ca[2], first},
		{cb[0], cb[1], cb[2], second},
		{v0: packPair(ha[0], hb[0]), v1: packPair(ha[1], hb[1]), v2: packPair(ha[2], hb[2])},
	}
}

// Links returns the shape of a hierarchy over two or more boxes: the references in
// each node, of which the first is the root. A leaf is Leaf plus the index of a box.
func Links(boxes []Box) [][2]uint32 {
	instances := make([]MovingBounds, len(boxes))
	for i, b := range boxes {
		instances[i].Lo = kernel.Vec3{X: b.Lo[0], Y: b.Lo[1], Z: b.Lo[2]}
		instances[i].Hi = kernel.Vec3{X: b.Hi[0], Y: b.Hi[1], Z: b.Hi[2]}
	}
	var p TLASPlan
	p.build(instances)
	return p.links
}

// A Walk is a ray in the coordinates of the tree that it is walking.
type Walk struct {
	slab  slab
	space raySpace
}

// Start prepares the walk for boxes.
func (w *Walk) Start(o, d kernel.Vec3) { w.slab = newSlab(o, d) }

// StartMesh prepares the walk for boxes and triangles.
func (w *Walk) StartMesh(o, d kernel.Vec3) {
	w.slab = newSlab(o, d)
	w.space = newRaySpace(o, d)
}

// Descend walks from a reference to the next that is not a node, between two distances.
func (w *Walk) Descend(nodes []Node, at uint32, stack *Stack, from, to float32) uint32 {
	if at >= Leaf {
		return at
	}
	checkAlignment(nodes)
	return w.slab.descend(nodes, at, stack, sortKey(from), farKey(to), false, 0)
}

// A Row is a third of a Node.
type Row = float4

// MaxNodes is the most entries that the trees of a forest may have together.
const MaxNodes = 1<<(31-countBits) - 1

// Plant makes the references of a tree, which lies at an index of a forest, count from the forest's start.
func Plant(forest []Node, at uint32) {
	for i := range forest[at][2].payload {
		for child := range 2 {
			if reference := &forest[at+i][child].payload; *reference >= leafBit {
				*reference += at << countBits
			} else {
				*reference += at
			}
		}
	}
}

// Nearest returns the nearest triangle of a leaf that the ray hits at or after from and before
// to, and its distance. If there is none it returns to. With cull, the ray passes through
// triangles whose vertices it sees clockwise. rows are those of the nodes.
//
// The test is [raySpace.intersect] without its rare cases. So no ray slips between
// triangles, and the distance lies among those of the corners, but it has single precision only.
func (w *Walk) Nearest(rows []Row, leaf uint32, from, to float32, cull bool) (distance float32, primitive uint32) {
	f := &w.space
	next := leaf &^ leafBit >> countBits
	for last := next + leaf&countMask; next <= last; next++ {
		x, y, z := kernel.Load(rows, 3*next+f.kx), kernel.Load(rows, 3*next+f.ky), kernel.Load(rows, 3*next+f.kz)
		a, b, c := f.shearFused(x.v0, y.v0, z.v0), f.shearFused(x.v1, y.v1, z.v1), f.shearFused(x.v2, y.v2, z.v2)
		eu, ev, ew := edge(c, b), edge(a, c), edge(b, a)
		det := eu + ev + ew
		if mixedSigns(eu, ev, ew) || cull && det*f.sz < 0 {
			continue
		}
		// Seen edge on, this is not a number and fails the comparison.
		d := (a.z + (float32(ev*(b.z-a.z))+float32(ew*(c.z-a.z)))/det) * f.sz
		if d >= from && d < to {
			to, primitive = kernel.Abs(d), next
		}
	}
	return to, primitive
}

// shearFused is shear in fewer instructions. Its last bit may differ between devices, but not between triangles.
func (f *raySpace) shearFused(x, y, z float32) vertex {
	z -= f.oz
	return vertex{mulAdd(-f.sx, z, x-f.ox), mulAdd(-f.sy, z, y-f.oy), z}
}

// TriangleAt returns the corners of the triangle at a primitive, and its Index.
func TriangleAt(nodes []Node, primitive uint32) (a, b, c kernel.Vec3, index uint32) {
	t := BLAS{binary: nodes}
	a, b, c = t.binaryVertices(primitive)
	return a, b, c, kernel.Load(nodes, primitive)[1].payload
}
