package scene

import (
	"context"
	"errors"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/kernel"
)

// castBatch is the most rays on the device at a time.
const castBatch = 1 << 18

// Cast traces rays from host memory on the client's device, through a view of
// this version. It returns the closest hit of each and the surface there, in
// slices that the caller owns. To trace many rays often, write a kernel that
// calls [Trace], which copies nothing.
func (v *Version) Cast(ctx context.Context, view View, rays []Ray) ([]Hit, []Surface, error) {
	if view.root != v.root {
		return nil, nil, errors.New("scene: the view is not one of this version")
	}
	n := min(len(rays), castBatch)
	in, err := atrium.Make[Ray](v.client, n)
	if err != nil {
		return nil, nil, err
	}
	defer in.Release()
	hit, err := atrium.Make[Hit](v.client, n)
	if err != nil {
		return nil, nil, err
	}
	defer hit.Release()
	surface, err := atrium.Make[Surface](v.client, n)
	if err != nil {
		return nil, nil, err
	}
	defer surface.Release()
	flow, err := v.client.NewFlow()
	if err != nil {
		return nil, nil, err
	}
	defer flow.Close()

	hits, surfaces := make([]Hit, 0, len(rays)), make([]Surface, 0, len(rays))
	for len(hits) < len(rays) {
		n := copy(in.Slice(), rays[len(hits):])
		if err := launchCastRays(flow, n, view, in.Slice(), hit.Slice(), surface.Slice()); err != nil {
			return nil, nil, err
		}
		if err := flow.Wait(ctx); err != nil {
			return nil, nil, err
		}
		hits, surfaces = append(hits, hit.Slice()[:n]...), append(surfaces, surface.Slice()[:n]...)
	}
	return hits, surfaces, nil
}

//atrium:kernel block=64 resident=16
func castRays(t kernel.Thread, view View, rays []Ray, hits []Hit, surfaces []Surface) {
	i := t.Index()
	hit := Trace(view, rays[i])
	hits[i], surfaces[i] = hit, SurfaceAt(view, rays[i], hit)
}
