package scene

import "math"

// Box returns a closed box of the given sizes, centred on the origin.
func Box(x, y, z float64) Mesh {
	m := Mesh{Name: "box"}
	half := [3]float32{float32(x / 2), float32(y / 2), float32(z / 2)}
	for axis := range 3 {
		for _, side := range []float32{-1, 1} {
			first := uint32(len(m.Positions))
			for _, uv := range [][2]float32{{0, 1}, {1, 1}, {1, 0}, {0, 0}} {
				var p [3]float32
				i, j := (axis+1)%3, (axis+2)%3
				p[axis], p[i], p[j] = side*half[axis], side*(2*uv[0]-1)*half[i], (1-2*uv[1])*half[j]
				m.Positions, m.UVs = append(m.Positions, p), append(m.UVs, uv)
			}
			m.Triangles = append(m.Triangles, [3]uint32{first, first + 1, first + 2}, [3]uint32{first, first + 2, first + 3})
		}
	}
	return m
}

// Sphere returns a closed sphere centred on the origin, with smooth normals. It
// has at least 4 segments around its equator.
func Sphere(radius float64, segments int) Mesh {
	segments = max(segments, 4)
	rings := (segments + 1) / 2
	profile := make([]contour, rings+1)
	for i := range profile {
		out, up := math.Sincos(math.Pi * float64(i) / float64(rings))
		if i == rings {
			out = 0
		}
		profile[i] = contour{radius * out, radius * up, out, up}
	}
	return revolve("sphere", profile, segments)
}

// Cylinder returns a closed cylinder along Z, centred on the origin, with
// smooth normals around its side. It has at least 3 segments.
func Cylinder(radius, height float64, segments int) Mesh {
	z := height / 2
	return revolve("cylinder", []contour{
		{0, z, 0, 1}, {radius, z, 0, 1},
		{radius, z, 1, 0}, {radius, -z, 1, 0},
		{radius, -z, 0, -1}, {0, -z, 0, -1},
	}, max(segments, 3))
}

// A contour is a circle about the Z axis, and the normal on it.
type contour struct{ radius, z, out, up float64 }

// revolve joins contours, which run from the top down.
func revolve(name string, profile []contour, segments int) Mesh {
	m := Mesh{Name: name}
	for i, c := range profile {
		for j := range segments + 1 {
			sin, cos := math.Sincos(2 * math.Pi * float64(j%segments) / float64(segments))
			m.Positions = append(m.Positions, [3]float32{float32(c.radius * cos), float32(c.radius * sin), float32(c.z)})
			m.Normals = append(m.Normals, [3]float32{float32(c.out * cos), float32(c.out * sin), float32(c.up)})
			m.UVs = append(m.UVs, [2]float32{float32(j) / float32(segments), float32(i) / float32(len(profile)-1)})
			if i == 0 || j == 0 || c.radius == profile[i-1].radius && c.z == profile[i-1].z {
				continue
			}
			here := uint32(len(m.Positions) - 1)
			above := here - uint32(segments+1)
			if c.radius != 0 {
				m.Triangles = append(m.Triangles, [3]uint32{above - 1, here - 1, here})
			}
			if profile[i-1].radius != 0 {
				m.Triangles = append(m.Triangles, [3]uint32{above - 1, here, above})
			}
		}
	}
	return m
}
