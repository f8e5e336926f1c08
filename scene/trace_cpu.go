//go:build !atrium_gpu

package scene

import "github.com/atrium-gpu/atrium/scene/internal/bvh"

// traverseTops continues through the layers that have a TLAS, and returns the new hitLayer.
func (v *View) traverseTops(ray *Ray, q *bvh.Query, best *bvh.Hit, hitLayer uint32) uint32 {
	tops := v.root.wideTops
	if len(tops) == 0 {
		return v.traverseInstances(ray, q, best, hitLayer)
	}
	time := v.timeOffset + ray.Time
	if time-time != 0 { // at a time that is not finite, no instance is anywhere
		return hitLayer
	}
	for next := v.root.merged; next < v.root.traced && (!q.Any || hitLayer == 0); next++ {
		l := &v.root.layers[next]
		var r bvh.TopRay
		r.From, r.Origin, r.Direction, r.Time = &v.origin, &ray.Origin, &ray.Direction, time
		r.Enter = func(slot uint32) { v.enter(&l.records[slot], ray, time, q) }
		if tops[next].Trace(q, &l.filters, best, &r) {
			hitLayer = next + 1
		}
	}
	return hitLayer
}
