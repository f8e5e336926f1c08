package scene

import (
	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
)

// A View is a version as seen from an origin and a time. It is an argument for
// kernels, and is valid while the version is held.
type View struct {
	root       *Root
	origin     geom.Vec
	timeOffset float32 // seconds from the version's time to the view's

	cutouts, translucent bool // as in Root, unless Opaque has cleared them
}

// ViewOf returns the view from (x, y, z), at the version's own time, of the
// version whose published buffer starts at root. It panics if that is not a
// scene of this release's format, which in a kernel is a failed check.
//
//atrium:export
func ViewOf(root *Root, x, y, z float64) View {
	if root.format != rootFormat {
		panic("scene.ViewOf: not a scene of the format that this kernel reads; run go generate, or atrium gen --header, with the release that made the scene")
	}
	return View{root: root, origin: geom.Vec{X: x, Y: y, Z: z}, cutouts: root.cutouts, translucent: root.translucent}
}

// A Ray is a half-line in a [View]. One that has no direction, or whose Origin,
// Direction or Max is not a number, hits nothing.
type Ray struct {
	Origin    kernel.Vec3 // from the view's origin, along the world's axes
	Direction kernel.Vec3 // distances are in multiples of its length
	// Min and Max bound the distance of a hit, inclusively. A Max of zero is
	// no limit.
	Min, Max float32
	Time     float32    // seconds after the view's time
	Mask     uint32     // the ray sees instances that share a bit with it; zero is every bit
	Ignore   InstanceID // the ray passes through this instance and its parts
}

// A Hit is where a ray meets a triangle. Either side of a triangle can be hit.
type Hit struct {
	Distance float32    // +Inf on a miss
	Instance InstanceID // zero on a miss
	Triangle uint32     // an index into the Triangles of the instance's mesh

	place // as one field, since Go keeps a struct in registers only if it has at most four
}

// A place is where a version keeps a triangle.
type place struct {
	layer, slot uint32 // of its instance
	primitive   uint32 // in its BLAS
}

// Ok reports whether the ray hit anything.
//
//atrium:export
func (h Hit) Ok() bool { return h.Instance != 0 }

// Trace returns the ray's closest hit. No ray slips between triangles that
// share an edge or a vertex. Of hits at one distance it returns that of the
// lowest instance, and then of the lowest triangle. Rays pass through the holes
// of a cut-out; see [Material].
//
//atrium:export
func Trace(view View, ray Ray) Hit {
	if view.cutouts {
		return pastHoles(view, ray, 0)
	}
	return view.traverse(&ray, 0, allBits, closest)
}

// Occluded reports whether the ray hits anything. It is faster than [Trace].
//
//atrium:export
func Occluded(view View, ray Ray) bool {
	if view.cutouts {
		return pastHoles(view, ray, 0).Ok()
	}
	return view.traverse(&ray, 0, allBits, anyHit).Ok()
}

// Next returns the hit that follows another along the same ray, by distance and
// then by instance. Crossing a surface counts once, even on an edge that several
// triangles share. After the zero Hit comes the first, and after a miss a miss.
//
//atrium:export
func Next(view View, ray Ray, previous Hit) Hit {
	if previous.Distance > ray.Min {
		ray.Min = previous.Distance
	}
	if view.cutouts {
		return pastHoles(view, ray, previous.Instance)
	}
	return view.traverse(&ray, previous.Instance, allBits, following)
}

// A goal is the hit that a walk looks for.
type goal int

const (
	closest goal = iota
	anyHit
	following // the closest beyond a Min that may be far along the ray
)

// traverse finds the closest hit, or any, in all layers. A merged layer is one BLAS;
// any other is a TLAS over instances, each with its mesh's BLAS. At exactly
// ray.Min, only hits that come after an instance and its triangle count.
func (v *View) traverse(ray *Ray, after InstanceID, afterTriangle uint32, wanted goal) Hit {
	// A CPU stalls when it loads at once what it has just stored in pieces. Go does that to copy a struct,
	// or neighbouring fields in turn. So the query is filled in this order, and Trace is too long to be inlined.
	var q bvh.Query
	q.Direction.X, q.After, q.Direction.Y, q.Ignore = ray.Direction.X, uint32(after), ray.Direction.Y, uint32(ray.Ignore)
	q.Direction.Z, q.AfterTriangle, q.Mask, q.Any = ray.Direction.Z, afterTriangle, ray.Mask, wanted == anyHit
	if ray.Mask == 0 {
		q.Mask = allBits
	}
	if ray.Min > 0 {
		q.Min = ray.Min
	}
	if wanted == following {
		q.From = q.Min
	}
	best := bvh.Limit(-1) // a miss, for a Max that is negative or not a number
	if ray.Max > 0 {
		best.Distance = ray.Max
	} else if ray.Max == 0 {
		best.Distance = kernel.Inf()
	}
	var hitLayer uint32 // the layer of best, plus one
	next := uint32(0)
	for ; next < v.root.merged && (!q.Any || hitLayer == 0); next++ {
		l := &v.root.layers[next]
		q.Origin, q.Passed = v.relativeTo(l.origin, ray.Origin), l.commonMask&q.Mask != 0 && q.Ignore == 0
		if l.tree.Trace(&q, &l.filters, &best) {
			hitLayer = next + 1
		}
	}
	if next < v.root.traced {
		hitLayer = v.traverseTops(ray, &q, &best, hitLayer)
	}
	if hitLayer == 0 {
		return Hit{Distance: kernel.Inf()}
	}
	return Hit{best.Distance, InstanceID(best.Instance), best.Triangle, place{hitLayer - 1, best.Slot, best.Primitive}}
}

// traverseInstances continues through the layers that have a binary TLAS, and returns the new hitLayer.
func (v *View) traverseInstances(ray *Ray, q *bvh.Query, best *bvh.Hit, hitLayer uint32) uint32 {
	var pending bvh.Stack
	time := v.timeOffset + ray.Time
	for next := v.root.merged; next < v.root.traced && (!q.Any || hitLayer == 0); next++ {
		l := &v.root.layers[next]
		outer := bvh.Query{Origin: v.relativeTo(l.origin, ray.Origin), Direction: ray.Direction, From: q.From}
		if !outer.Valid() {
			continue
		}
		bvh.StartTop(&pending)
		for at := uint32(0); ; at = bvh.Resume(&pending, best.Distance) {
			if at = bvh.DescendTop(l.top, at, &pending, &outer, time, best.Distance); at == bvh.Finished {
				break
			}
			entry := l.entries[at-bvh.Leaf]
			if !l.filters[entry.slot].Passes(q) {
				continue
			}
			v.enter(&l.records[entry.slot], ray, time, q)
			q.Base, q.Root, q.Passed = entry.slot, entry.root, true
			if entry.tree.Trace(q, &l.filters, best) {
				if hitLayer = next + 1; q.Any {
					break
				}
			}
		}
	}
	return hitLayer
}

// enter takes a ray into the space of an instance's mesh: it undoes the motion, and then the transform.
func (v *View) enter(r *record, ray *Ray, time float32, q *bvh.Query) {
	origin, direction := v.relativeTo(r.pivot, ray.Origin), ray.Direction
	if time != 0 {
		shift, turn := r.after(time)
		if origin = origin.Sub(shift); turn.axis != (kernel.Vec3{}) {
			back := turn.inverse()
			origin, direction = back.apply(origin), back.apply(direction)
		}
	}
	q.Origin, q.Direction = r.toMesh(origin).Add(r.offset), r.toMesh(direction)
}

const allBits = 1<<32 - 1

// relativeTo returns a point of the view relative to another origin.
func (v *View) relativeTo(origin geom.Vec, p kernel.Vec3) kernel.Vec3 {
	return v.origin.Sub(origin).Vec3().Add(p)
}

// toMesh takes a vector from the world's axes to the mesh's.
func (r *record) toMesh(v kernel.Vec3) kernel.Vec3 {
	return kernel.Vec3{X: r.inverse[0].Dot(v), Y: r.inverse[1].Dot(v), Z: r.inverse[2].Dot(v)}
}

// normalToWorld multiplies by the inverse transpose.
func (r *record) normalToWorld(n kernel.Vec3) kernel.Vec3 {
	return r.inverse[0].Scale(n.X).Add(r.inverse[1].Scale(n.Y)).Add(r.inverse[2].Scale(n.Z))
}

// A rotation is a unit quaternion.
type rotation struct {
	axis kernel.Vec3 // times the sine of half the angle
	cos  float32     // of half the angle
}

func (t rotation) apply(v kernel.Vec3) kernel.Vec3 {
	w := t.axis.Cross(v).Scale(2)
	return v.Add(w.Scale(t.cos).Add(t.axis.Cross(w)))
}
