package batch

import (
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
)

// A View is a batch as it was last posed, from one mount. It is an argument for kernels on the
// batch's flow, and is valid until the next [Batch.Pose] or [Batch.Mount].
type View struct {
	geometry geometry
	shapes   []shape
	noShadow []bool // by shape; empty if all cast shadows

	// Each has the entries of what is fixed, and then those of each world in turn.
	nodes     []bvh.Node
	instances []instance
	// The roots of the fixed tree and of world 0's, or bvh.Finished, and the entries of a world.
	fixedRoot, movingRoot, stride uint32

	colors, sizes []float32 // as in State
	spoiled       []uint32  // by world, and then for any
	lighting      lighting

	frames []frame // of the mount, by world; in the batch's own view, of each mount in turn
	ignore []bool  // as in Ray
}

// A World is one world of a [View].
type World struct {
	view  *View
	index uint32
}

// World returns a world, and false if it is spoiled and must not be traced. See [Batch.Wait].
func (v *View) World(index int) (World, bool) { return World{v, uint32(index)}, v.spoiled[index] == 0 }

// A Ray is a half-line in a world.
type Ray struct {
	Origin    kernel.Vec3
	Direction kernel.Vec3 // distances are in multiples of its length
	Min, Max  float32     // a hit is at or after Min, which is not negative, and before Max; a Max of 0 is no limit
	// Cull lets the ray out of whatever it starts in: it passes through the
	// inside of a shape, and the side of a triangle whose vertices run clockwise.
	Cull bool

	ignore []bool // by shape, whether the ray passes through it; or empty
}

// A Hit is where a ray meets a shape.
type Hit struct {
	Distance float32 // +Inf on a miss

	instance, primitive uint32
}

// Ok reports whether the ray hit anything.
func (h Hit) Ok() bool { return h.Distance < kernel.Inf() }

// Trace returns the ray's closest hit. No ray slips between triangles that share an edge.
func (w World) Trace(ray Ray) Hit {
	// A walk from 0 has less to compare at each box, so the ray is moved up to its start.
	from := kernel.Max(ray.Min, 0)
	if ray.Max == 0 {
		ray.Max = kernel.Inf()
	}
	ray.Origin, ray.Max = addScaled(ray.Origin, ray.Direction, from), ray.Max-from
	hit := w.walk(&ray, false)
	hit.Distance += from
	return hit
}

// walk finds the closest hit, or any, from 0 to ray.Max. It walks the world's own tree and then the
// fixed one. Meshes have a loop of their own: one loop for both levels was a tenth slower on a GPU.
func (w World) walk(ray *Ray, anyHit bool) Hit {
	const none = bvh.Finished
	v := w.view
	best := Hit{Distance: ray.Max, instance: none}
	if q := (bvh.Query{Origin: ray.Origin, Direction: ray.Direction}); !q.Valid() || !(best.Distance > 0) {
		return Hit{Distance: kernel.Inf()}
	}
	var stack kernel.Stack[uint64]
	stack.Push(bvh.Finished)
	at := v.fixedRoot
	if v.stride > 0 {
		stack.Push(uint64(at))
		at = v.movingRoot + w.index*v.stride
	}
	var walk bvh.Walk
	for at != bvh.Finished {
		walk.Start(ray.Origin, ray.Direction)
		if at = walk.Descend(v.nodes, at, &stack, 0, best.Distance); at == bvh.Finished {
			break
		}
		found := at - bvh.Leaf
		in := kernel.Load(v.instances, found)
		o, d := in.point(ray.Origin), in.vector(ray.Direction)
		switch {
		case w.hides(ray, in.shape()):
		case in.kind() == Mesh:
			stack.Push(bvh.Return)
			walk.StartMesh(o, d)
			for at = in.firstNode; at != bvh.Return; {
				if at = walk.Descend(v.geometry.nodes, at, &stack, 0, best.Distance); at == bvh.Return {
					break
				}
				if distance, primitive := walk.Nearest(v.geometry.rows, at, 0, best.Distance, ray.Cull); distance < best.Distance {
					if best = (Hit{distance, found, primitive}); anyHit {
						break
					}
				}
				at = bvh.Resume(&stack, best.Distance)
			}
		default:
			if distance := in.intersect(o, d, ray.Cull); distance < best.Distance {
				best = Hit{kernel.Abs(distance), found, 0}
			}
		}
		if at = bvh.Finished; !anyHit || best.instance == none {
			at = bvh.Resume(&stack, best.Distance)
		}
	}
	if best.instance == none {
		best.Distance = kernel.Inf()
	}
	return best
}

// hides reports whether a ray passes through a shape of this world.
func (w World) hides(ray *Ray, shape uint32) bool {
	return len(ray.ignore) > 0 && ray.ignore[shape] || len(w.view.colors) > 0 && w.view.colors[w.colorIndex(shape)+3] == 0
}
