//go:build atrium_gpu

package scene

import "github.com/atrium-gpu/atrium/scene/internal/bvh"

// traverseTops continues through the layers that have a TLAS, and returns the new hitLayer.
func (v *View) traverseTops(ray *Ray, q *bvh.Query, best *bvh.Hit, hitLayer uint32) uint32 {
	return v.traverseInstances(ray, q, best, hitLayer)
}
