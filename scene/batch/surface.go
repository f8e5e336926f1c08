package batch

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
)

// A shape is a Shape as kernels read it.
type shape struct {
	kind  Kind
	body  int32
	local rigid
	size  kernel.Vec3
	mesh  mesh
	label uint32

	color, materialColor float4 // the first is the second where the model leaves it at the default
	texture              texture
	cube, uniform        bool
	repeat               [2]float32

	specular, exponent, emission, infrared float32
}

// A Surface is what lies at a hit. On a GPU, fields that a kernel does not read cost nothing.
type Surface struct {
	Position kernel.Vec3
	Normal   kernel.Vec3 // a unit vector on the side that the ray came from
	Shading  kernel.Vec3 // a mesh's own normals interpolated, on the same side; else Normal
	Shape    uint32      // an index into the model's Shapes
	Label    uint32
	Infrared float32

	local kernel.Vec3 // in the instance's unit space
	uv    [2]float32
}

// SurfaceAt returns the surface at a ray's hit, which is Ok.
func (w World) SurfaceAt(ray Ray, hit Hit) Surface {
	g := &w.view.geometry
	in := kernel.Load(w.view.instances, hit.instance)
	of := &w.view.shapes[in.shape()]
	s := Surface{Position: addScaled(ray.Origin, ray.Direction, hit.Distance), Shape: in.shape(), Label: of.label, Infrared: of.infrared}
	s.local = in.point(s.Position)
	var normal, smooth kernel.Vec3
	if in.kind() != Mesh {
		normal = in.outward(s.local)
	} else {
		a, b, c, triangle := bvh.TriangleAt(g.nodes, hit.primitive)
		ab, ac, ap := b.Sub(a), c.Sub(a), s.local.Sub(a)
		normal = cross(ab, ac)
		// The weights of the corners.
		across, per := cross(normal, ap), 1/dot(normal, normal)
		second, third := kernel.Clamp(dot(ac, across)*per, 0, 1), kernel.Clamp(-dot(ab, across)*per, 0, 1)
		weights := kernel.Vec3{X: 1 - second - third, Y: second, Z: third}
		if of.mesh.hasNormals {
			n := kernel.Load(g.normals, of.mesh.firstNormals+triangle)
			smooth = in.normal(combine(n[0].v, n[1].v, n[2].v, weights))
		}
		if of.mesh.hasUVs {
			uv := &g.uvs[of.mesh.firstUVs+triangle]
			s.uv[0] = dot(kernel.Vec3{X: uv[0][0], Y: uv[1][0], Z: uv[2][0]}, weights)
			s.uv[1] = dot(kernel.Vec3{X: uv[0][1], Y: uv[1][1], Z: uv[2][1]}, weights)
		}
	}
	if s.Normal = in.normal(normal); dot(s.Normal, ray.Direction) > 0 {
		s.Normal = s.Normal.Neg()
	}
	s.Shading = s.Normal
	if side := dot(smooth, s.Normal); side != 0 {
		s.Shading = smooth.Scale(kernel.Copysign(1, side))
	}
	return s
}

// color returns the colour and alpha of a shape in this world.
func (w World) color(index uint32) float4 {
	v := w.view
	if len(v.colors) == 0 {
		return v.shapes[index].color
	}
	c := v.colors[w.colorIndex(index):][:4]
	if c[0] == 0.5 && c[1] == 0.5 && c[2] == 0.5 && c[3] == 1 {
		return v.shapes[index].materialColor
	}
	return float4{vecAt(c, 0), c[3]}
}

func (w World) colorIndex(shape uint32) int {
	return 4 * (int(w.index)*len(w.view.shapes) + int(shape))
}

// sizeOf returns the size of a shape in a world.
func (v *View) sizeOf(world int, index uint32) kernel.Vec3 {
	if s := &v.shapes[index]; len(v.sizes) == 0 || s.kind == Mesh {
		return s.size
	}
	return vecAt(v.sizes, world*len(v.shapes)+int(index))
}

// textureAt returns the colour of the texture on a surface whose shape has one.
func (w World) textureAt(s *Surface) kernel.Vec3 {
	of := &w.view.shapes[s.Shape]
	size := w.view.sizeOf(int(w.index), s.Shape)
	unit, t := unitOf(of.kind, size), of.texture
	p, scale := s.local.Mul(unit), kernel.Vec3{X: 1, Y: 1, Z: 1}
	if of.kind == Plane || of.kind == Mesh {
		unit = kernel.Vec3{X: orOne(size.X), Y: orOne(size.Y), Z: orOne(size.Z)}
	}
	if of.uniform {
		scale = unit
	}
	p = kernel.Vec3{X: p.X / unit.X, Y: p.Y / unit.Y, Z: p.Z / unit.Z} // from -1 to 1 across the shape
	var u, v float32
	switch repeatU, repeatV := of.repeat[0]*scale.X, of.repeat[1]*scale.Y; {
	case of.cube:
		t, u, v = t.face(p.Mul(scale))
	case of.mesh.hasUVs:
		u, v = s.uv[0]*of.repeat[0], s.uv[1]*of.repeat[1]
	case of.kind == Mesh || of.kind == Plane && size.X*size.Y == 0: // laid along Z, from the middle
		u, v = (float32(p.X*repeatU)-1)/2, (float32(-p.Y*repeatV)-1)/2
	default:
		u, v = unwrap(of.kind, p, size.Y/size.X)
		u, v = u*repeatU, v*repeatV
	}
	return t.sample(w.view.geometry.texels, u, v)
}

// unwrap returns the texture coordinates that MuJoCo gives a point of a shape, in its unit space.
// A capsule has a half length.
func unwrap(kind Kind, p kernel.Vec3, halfLength float32) (u, v float32) {
	a, around := abs(p), kernel.Sqrt(float32(p.X*p.X)+float32(p.Y*p.Y))
	switch {
	case kind == Box && a.X >= a.Y && a.X >= a.Z:
		return (1 + p.Y) / 2, (1 - p.Z) / 2
	case kind == Box && a.Y >= a.Z:
		return (1 + p.X) / 2, (1 - p.Z) / 2
	case kind == Box || kind == Plane:
		return (1 + p.X) / 2, (1 - p.Y) / 2
	case kind == Cylinder && a.Z > around:
		return (1 + p.X) / 2, (1 + p.Y) / 2
	case kind == Cylinder:
		v = (1 - p.Z) / 2
	case kind == Capsule && a.Z < halfLength:
		v = (1 - p.Z/halfLength) / 2
	case kind == Capsule: // each cap has the whole texture
		v = kernel.Atan2(around, p.Z-kernel.Copysign(halfLength, p.Z)) * (2 / math.Pi)
		v -= kernel.Floor(v)
	default:
		v = kernel.Atan2(around, p.Z) * (1 / math.Pi)
	}
	u = kernel.Atan2(p.Y, p.X) * (0.5 / math.Pi)
	return u - kernel.Floor(u), v
}

func orOne(x float32) float32 {
	if x == 0 {
		return 1
	}
	return x
}

// A texture is a run of texels, row by row. One with no width is none.
type texture struct{ first, width, height uint32 }

// face returns the face of a cube that a direction points at, and where, by OpenGL's rules.
func (t texture) face(d kernel.Vec3) (square texture, u, v float32) {
	a := abs(d)
	face, along, right, down := uint32(4), d.Z, kernel.Copysign(1, d.Z)*d.X, -d.Y
	if a.X >= a.Y && a.X >= a.Z {
		face, along, right = 0, d.X, -kernel.Copysign(1, d.X)*d.Z
	} else if a.Y >= a.Z {
		face, along, right, down = 2, d.Y, d.X, kernel.Copysign(1, d.Y)*d.Z
	}
	if along < 0 {
		face++
	}
	if t.height != t.width {
		t.first, t.height = t.first+face*t.width*t.width, t.width
	}
	// Keep half a texel from the edges, so that filtering does not wrap around.
	edge, per := 0.5/float32(t.width), 0.5/kernel.Abs(along)
	return t, kernel.Clamp(float32(right*per)+0.5, edge, 1-edge), kernel.Clamp(float32(down*per)+0.5, edge, 1-edge)
}

// sample filters a repeating texture bilinearly.
func (t texture) sample(texels []uint32, u, v float32) kernel.Vec3 {
	left, right, x := neighbours(u, t.width)
	top, bottom, y := neighbours(v, t.height)
	top, bottom = t.first+top*t.width, t.first+bottom*t.width
	upper := addScaled(unpack(texels[top+left]).Scale(1-x), unpack(texels[top+right]), x)
	lower := addScaled(unpack(texels[bottom+left]).Scale(1-x), unpack(texels[bottom+right]), x)
	return addScaled(upper.Scale(1-y), lower, y).Scale(1.0 / 255)
}

// neighbours returns the two of n texels that a coordinate lies between, and the weight of the second.
func neighbours(u float32, n uint32) (first, second uint32, weight float32) {
	x := float32(kernel.Clamp(u-kernel.Floor(u), 0, 1)*float32(n)) + 0.5
	second = min(uint32(x), n)
	first, weight = second-1, x-float32(second)
	if second == 0 || second == n {
		first, second = n-1, 0
	}
	return first, second, weight
}

func unpack(texel uint32) kernel.Vec3 {
	return kernel.Vec3{X: float32(uint8(texel)), Y: float32(uint8(texel >> 8)), Z: float32(uint8(texel >> 16))}
}
