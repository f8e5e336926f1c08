package scene

// leastOpacity is the opacity below which a surface is a hole. It is not zero because
// the clear parts of real textures are often a level or two of 255 above it.
const leastOpacity = 0.01

// IsOpaque reports whether no material has holes or lets any light through.
func (v View) IsOpaque() bool { return !v.cutouts && !v.translucent }

// Opaque returns the view in which every triangle is whole and stops all light. A kernel that
// traces only such a view is compiled without the code for holes and transparency, and on a GPU
// needs fewer registers and half the stack. Launch it where [View.IsOpaque] says that nothing is lost.
//
//atrium:export
func Opaque(view View) View {
	view.cutouts, view.translucent = false, false
	return view
}

// OpacityAt returns the share of visible light that a surface stops, from 0 to 1.
//
//atrium:export
func OpacityAt(view View, s Surface) float32 {
	if view.IsOpaque() {
		return 1
	}
	m := &view.root.materials.entries[s.Material]
	if !m.cutout {
		return m.opacity
	}
	alpha := s.alpha
	if len(m.alpha.texels) > 0 {
		f := m.sample(&m.alpha, s.UV)
		upper := lerp(float32(f.topLeft>>24), float32(f.topRight>>24), f.x)
		lower := lerp(float32(f.bottomLeft>>24), float32(f.bottomRight>>24), f.x)
		alpha *= lerp(upper, lower, f.y) / 255
	}
	switch {
	case alpha < m.cutoff:
		return 0
	case m.blend:
		return m.opacity * alpha
	}
	return m.opacity
}

// lerp is exact where a equals b, so a solid part of a texture has no holes at any cutoff.
func lerp(a, b, weight float32) float32 { return a + float32((b-a)*weight) }

// pastHoles returns the closest hit that is not a hole. It tests each hit once the walk is over,
// and walks again from there, which keeps textures out of the walk's loops. It is not
// inlined, so that on a GPU it takes no registers from the walk of a scene with no cut-outs.
//
//go:noinline
func pastHoles(view View, ray Ray, after InstanceID) Hit {
	afterTriangle := uint32(allBits)
	for {
		hit := view.traverse(&ray, after, afterTriangle, following)
		if !hit.Ok() {
			return hit
		}
		material := view.root.layers[hit.layer].records[hit.slot].materialOf(hit.Triangle)
		if !view.root.materials.entries[material].cutout || OpacityAt(view, SurfaceAt(view, ray, hit)) >= leastOpacity {
			return hit
		}
		// Another triangle may lie at the same distance, as a wall does under a decal.
		ray.Min, after, afterTriangle = hit.Distance, hit.Instance, hit.Triangle
	}
}

// Transmittance returns the share of visible light that gets along the whole ray: 1 if
// it hits nothing, and 0 if it hits anything opaque. Where no material is
// transparent it is as fast as [Occluded].
//
//atrium:export
func Transmittance(view View, ray Ray) float32 {
	switch {
	case view.translucent:
		return transmittance(view, ray)
	case Occluded(view, ray):
		return 0
	}
	return 1
}

//go:noinline
func transmittance(view View, ray Ray) float32 {
	light := float32(1)
	for after := InstanceID(0); light > 0; {
		hit := pastHoles(view, ray, after)
		if !hit.Ok() {
			break
		}
		light *= 1 - OpacityAt(view, SurfaceAt(view, ray, hit))
		ray.Min, after = hit.Distance, hit.Instance
	}
	return light
}
