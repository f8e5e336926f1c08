package scene_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene"
)

// These are faults that users of other tracers have met.
func TestGeometry(t *testing.T) {
	onEveryDevice(t, map[string]func(*fixture){
		"integer grid":       both(integerGrid),
		"vertices and edges": both(verticesAndEdges),
		"far from origin":    both(farFromOrigin),
		"huge ground":        both(hugeGround),
		"stray vertex":       both(strayVertex),
		"bounces":            both(bounces),
		"sheets":             both(sheets),
		"normals":            both(scaledNormals),
		"transforms":         both(transformsEqualBaked),
		"ghosts":             ghosts,
		"formats":            formatsAgree,
		"engine axes":        engineAxes,
		"degenerate":         degenerate,
	})
}

// One very long triangle does not cost the rest of its mesh their precision.
func strayVertex(f *fixture, static bool) {
	m := wall(1.234, 0.5)
	m.UVs, m.Positions = nil, append(m.Positions, [3]float32{1e8, -1e8, 1e7})
	m.Triangles = append(m.Triangles, [3]uint32{0, 1, 4})
	f.add(m, scene.Translation(2, 0, 0), static)
	hit, _ := f.one(f.commit(), scene.Ray{Direction: kernel.Vec3{X: 1}})
	f.near("the distance", hit.Distance, 3.234, 1e-3)
}

func integerGrid(f *fixture, static bool) {
	const n = 12
	var rays []scene.Ray
	for axis := range 3 {
		at := func(i, j, depth float32) (p [3]float32) {
			p[axis], p[(axis+1)%3], p[(axis+2)%3] = depth, i, j
			return p
		}
		var m scene.Mesh
		for v := range uint32((n + 1) * (n + 1)) {
			i, j := v%(n+1), v/(n+1)
			m.Positions = append(m.Positions, at(float32(i), float32(j), -20-float32((i+2*j)%3)))
			if i < n && j < n {
				m.Triangles = append(m.Triangles, [3]uint32{v, v + 1, v + n + 2}, [3]uint32{v, v + n + 2, v + n + 1})
			}
		}
		f.add(m, scene.Identity(), static)
		for k := range (2*n + 1) * (2*n + 1) {
			i, j := float32(k%(2*n+1))/2, float32(k/(2*n+1))/2
			rays = append(rays,
				scene.Ray{Origin: point(at(i, j, 0)), Direction: point(at(0, 0, 1)).Neg()},
				scene.Ray{Origin: point(at(i, j, -42)), Direction: point(at(0, 0, 1))})
		}
	}
	hits, _ := f.cast(f.commit(), [3]float64{}, rays...)
	for i, hit := range hits {
		f.near(fmt.Sprint("the range of ", rays[i]), hit.Distance, 21, 1)
	}
}

func verticesAndEdges(f *fixture, static bool) {
	m := scene.Sphere(1.3, 24)
	t := scene.Translation(0.3, -7, 2).Mul(scene.RollPitchYaw(0.3, 0.5, 0.7)).Mul(scene.Scaling(1, 2, 0.7))
	id := f.add(m, t, static)
	var rays []scene.Ray
	for _, inside := range [][3]float32{{}, {0.31, -0.2, 0.57}} {
		for _, c := range m.Triangles {
			for k := range 3 {
				a, b := placed(t, m.Positions[c[k]]), placed(t, m.Positions[c[(k+1)%3]])
				rays = append(rays, aim(placed(t, inside), a), aim(placed(t, inside), a.Add(b).Scale(0.5)))
			}
		}
	}
	for _, distant := range []float64{0, 1500, 3e6} {
		if distant > 0 {
			f.add(scene.Sphere(100, 24), scene.Translation(distant, distant, 0), static)
		}
		hits, _ := f.cast(f.commit(), [3]float64{}, rays...)
		for i, hit := range hits {
			if hit.Instance != id {
				f.Fatalf("with geometry %g away, %+v leaks: %+v", distant, rays[i], hit)
			}
		}
	}
}

func farFromOrigin(f *fixture, static bool) {
	rays := f.inward(1000, kernel.Vec3{}, 20, 2)
	var scans [2][]scene.Hit
	for i, o := range [][3]float64{{}, {500000.123, 5000000.456, 0}} {
		f.add(scene.Box(3, 4, 5), scene.Translation(o[0], o[1], o[2]).Mul(scene.RollPitchYaw(0.1, 0.2, 0.3)), static)
		scans[i], _ = f.cast(f.commit(), o, rays...)
	}
	for i := range rays {
		f.near("the range", scans[1][i].Distance, float64(scans[0][i].Distance), 1e-3)
	}
}

func hugeGround(f *fixture, static bool) {
	for _, slope := range []float64{0, 1.0 / 64} {
		const half = 50000
		rise := float32(half * slope)
		ground := f.add(scene.Mesh{
			Positions: [][3]float32{{-half, -half, -rise}, {half, -half, rise}, {half, half, rise}, {-half, half, -rise}},
			Triangles: [][3]uint32{{0, 1, 2}, {0, 2, 3}},
		}, scene.Identity(), static)
		v := f.commit()
		for _, origin := range [][3]float64{{0, 0, 1.8}, {0.001, 0, 1.8}, {30000.25, -123.4, 30000.25*slope + 1.8}} {
			var rays []scene.Ray
			for i := range 8 * 72 {
				e, a := -float64(3+4*(i/72))*math.Pi/180, float64(i%72)*math.Pi/36
				rays = append(rays, scene.Ray{Direction: vec(math.Cos(e)*math.Cos(a), math.Cos(e)*math.Sin(a), math.Sin(e))})
			}
			hits, _ := f.cast(v, origin, rays...)
			for i, r := range rays {
				f.near("the range", hits[i].Distance, 1.8/(slope*float64(r.Direction.X)-float64(r.Direction.Z)), 1e-3)
			}
		}
		f.Remove(ground)
	}
}

func bounces(f *fixture, static bool) {
	for _, size := range []float64{1e-3, 1, 1e4} {
		for _, m := range []scene.Mesh{scene.Sphere(1, 16), scene.Box(1, 1.5, 2), scene.Cylinder(0.6, 2, 200)} {
			t := scene.Translation(3*size, -2*size, size).Mul(scene.RollPitchYaw(0.4, 1.1, 2)).Mul(scene.Scaling(size, 1.5*size, size))
			centre := placed(t, [3]float32{})
			body := f.AddInstance(scene.Instance{Mesh: f.AddMesh(m), Transform: t, Static: static})
			rays := f.inward(1000, centre, float32(50*size), float32(size))
			for _, p := range m.Positions {
				rays = append(rays, aim(centre.Add(f.direction().Scale(float32(5*size))), placed(t, p)))
			}
			v := f.commit()
			hits, surfaces := f.cast(v, [3]float64{}, rays...)
			var leaving []scene.Ray
			for i, s := range surfaces {
				if d := f.direction(); hits[i].Ok() && s.Front {
					// Half of them leave at a grazing angle.
					along := d.Dot(s.Normal)
					d = d.Add(s.Normal.Scale(kernel.Abs(along)*float32(i%2) + 0.01 - along)).Normalize()
					leaving = append(leaving, scene.Bounce(rays[i], s, d))
				}
			}
			again, _ := f.cast(v, [3]float64{}, leaving...)
			for i, hit := range again {
				if hit.Ok() {
					f.Fatalf("%s of size %g: %+v hits it again: %+v", m.Name, size, leaving[i], hit)
				}
			}
			if len(leaving) < 500 {
				f.Fatalf("only %d rays bounced", len(leaving))
			}
			f.Remove(body)
		}

		t := scene.RollPitchYaw(0.1, 0.2, 0.3).Mul(scene.Scaling(size, size, size))
		front, behind := f.add(wall(1, 2), t, static), f.add(wall(1+2e-5, 2), t, static)
		v, ray := f.commit(), aim(kernel.Vec3{}, placed(t, [3]float32{1, 0.3, 0.1}))
		first, s := f.one(v, ray)
		if second, _ := f.one(v, scene.Bounce(ray, s, ray.Direction)); first.Instance != front || second.Instance != behind {
			f.Fatalf("at size %g, passing through a wall finds %+v and then %+v", size, first, second)
		}
		f.Remove(front)
		f.Remove(behind)
	}
}

func sheets(f *fixture, static bool) {
	// Five sheets in one mesh, and two more instances that coincide with the last.
	var stack scene.Mesh
	for i := range uint32(5) {
		stack.Positions = append(stack.Positions, wall(1+0.25*float32(i), 4).Positions...)
		stack.Triangles = append(stack.Triangles, [3]uint32{4 * i, 4*i + 1, 4*i + 2}, [3]uint32{4 * i, 4*i + 2, 4*i + 3})
	}
	f.add(stack, scene.Identity(), static)
	f.add(wall(2, 4), scene.Identity(), static)
	f.add(wall(2, 4), scene.Identity(), !static)
	f.commit()
	rays := []scene.Ray{forward, {Origin: vec(0, 4, 4), Direction: vec(1, 0, 0)}}
	for range 200 {
		y := f.random.Float64() - 0.5
		rays = append(rays, aim(kernel.Vec3{}, vec(1, y, -y)), aim(kernel.Vec3{}, vec(1, y, f.random.Float64())))
	}
	for i, r := range f.follow(rays...) {
		if r.Crossings != 7 || !r.Occluded {
			f.Fatalf("%+v: %+v", rays[i], r)
		}
		for k, x := range []float64{1, 1.25, 1.5, 1.75, 2, 2, 2} {
			f.near("the crossing", r.Distances[k]*rays[i].Direction.X, x, 1e-5)
		}
	}
}

func scaledNormals(f *fixture, static bool) {
	f.add(scene.Mesh{
		Positions: [][3]float32{{1, 0, -1}, {0, 1, -1}, {0.5, 0.5, 1}},
		Normals:   [][3]float32{{1, 1, 1}, {2, 2, 2}, {3, 3, 3}},
		Triangles: [][3]uint32{{0, 1, 2}},
	}, scene.Scaling(2, 1, 1), static)
	_, s := f.one(f.commit(), aim(vec(3, 3, 0), vec(1, 0.5, 0)))
	f.nearVec("the normal", s.Normal, vec(1, 2, 0).Normalize(), 1e-6)
	f.nearVec("the shading normal", s.Shading, vec(1, 2, 2).Normalize(), 1e-6)
	f.nearVec("the position", s.Position, vec(1, 0.5, 0), 1e-6)
	f.nearVec("the weights", kernel.Vec3{X: s.Barycentric[0], Y: s.Barycentric[1]}, vec(0.25, 0.5, 0), 1e-6)
}

func transformsEqualBaked(f *fixture, static bool) {
	turn := scene.RollPitchYaw(0.3, -0.8, 2)
	for _, t := range []scene.Transform{
		scene.Scaling(-1, 1, 1), scene.Scaling(-1, -1, -1),
		scene.Translation(1, 2, 3).Mul(turn).Mul(scene.Scaling(2, 1, 1.5)),
		{1, 0.7, 0, 0, 0, 1, -0.4, 0, 0, 0, -1.5, 1},
	} {
		id := f.add(wedge(), t, static)
		instanced := f.commit()
		f.Remove(id)
		id = f.add(baked(wedge(), t), scene.Identity(), true)
		f.sameScan(instanced, f.commit(), placed(t, [3]float32{}))
		f.Remove(id)
	}
	// Scale comes first, then the rotation, then the translation.
	t := scene.Translation(1, 2, 3).Mul(scene.RollPitchYaw(0, 0, math.Pi/2)).Mul(scene.Scaling(2, 1, 1))
	f.nearVec("the point", placed(t, [3]float32{1, 1, 1}), vec(0, 4, 4), 1e-6)
}

func ghosts(f *fixture) {
	f.add(wall(50, 9), scene.Identity(), true)
	mesh := f.AddMesh(wall(1, 1))
	id := f.AddInstance(scene.Instance{Mesh: mesh})
	fixed := f.add(wall(40, 1), scene.Identity(), true)
	var versions []*scene.Version
	steps := []struct {
		edit func()
		want float64
	}{
		{func() {}, 1},
		{func() { f.Move(id, scene.Motion{Transform: scene.Translation(2, 0, 0)}) }, 3},
		{func() { f.Deform(mesh, wall(5, 1).Positions, nil) }, 7},
		{func() { f.Deform(mesh, wall(6, 1).Positions, nil) }, 8},
		{func() { f.SetHidden(id, true) }, 40},
		{func() { f.SetHidden(id, false) }, 8},
		{func() { f.Remove(id); f.RemoveMesh(mesh) }, 40},
		{func() { f.SetHidden(fixed, true) }, 50},
		{func() { f.SetHidden(fixed, false) }, 40},
		{func() { f.Remove(fixed) }, 50},
	}
	for _, step := range steps {
		step.edit()
		versions = append(versions, f.commit())
	}
	// Every version keeps its own state, also once the world is gone.
	f.Close()
	f.must(f.writer.Remove(f.Name()))
	for i, v := range versions {
		hit, _ := f.one(v, forward)
		f.near(fmt.Sprint("the range in version ", v.Number()), hit.Distance, steps[i].want, 1e-5)
	}
}

// wedgeFiles returns the wedge as each format stores it.
func wedgeFiles() map[string]string {
	m := wedge()
	var obj, ply, yUp, indices strings.Builder
	var stl, buffer bytes.Buffer
	put := func(b *bytes.Buffer, v any) {
		data, _ := binary.Append(nil, binary.LittleEndian, v)
		b.Write(data)
	}
	for _, p := range m.Positions {
		fmt.Fprintln(&obj, "v", p[0], p[1], p[2])
		fmt.Fprintln(&ply, p[0], p[1], p[2])
		fmt.Fprintln(&yUp, p[0], p[2], -p[1])
		put(&buffer, [3]float32{p[0], p[2], -p[1]})
	}
	// A binary STL whose header reads like text.
	fmt.Fprintf(&stl, "%-80s", "solid wedge")
	put(&stl, uint32(len(m.Triangles)))
	for _, c := range m.Triangles {
		fmt.Fprintln(&obj, "f", c[0]+1, c[1]+1, c[2]+1)
		fmt.Fprintln(&ply, 3, c[0], c[1], c[2])
		fmt.Fprintln(&indices, c[0], c[1], c[2])
		put(&buffer, c)
		put(&stl, [4][3]float32{{}, m.Positions[c[0]], m.Positions[c[1]], m.Positions[c[2]]})
		put(&stl, uint16(0))
	}
	return map[string]string{
		"wedge.obj": obj.String(),
		"wedge.stl": stl.String(),
		"wedge.ply": "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n" +
			"element face 4\nproperty list uchar int vertex_indices\nend_header\n" + ply.String(),
		"wedge.gltf": `{"asset":{"version":"2.0"},"scenes":[{"nodes":[0]}],"nodes":[{"mesh":0}],
			"meshes":[{"primitives":[{"attributes":{"POSITION":0},"indices":1}]}],
			"accessors":[{"bufferView":0,"componentType":5126,"count":4,"type":"VEC3"},
				{"bufferView":0,"byteOffset":48,"componentType":5125,"count":12,"type":"SCALAR"}],
			"bufferViews":[{"buffer":0,"byteLength":96}],
			"buffers":[{"byteLength":96,"uri":"data:application/octet-stream;base64,` + base64.StdEncoding.EncodeToString(buffer.Bytes()) + `"}]}`,
		"wedge.dae": `<COLLADA version="1.4.1"><asset><up_axis>Y_UP</up_axis></asset><library_geometries><geometry id="g"><mesh>
			<source id="p"><float_array id="a" count="12">` + yUp.String() + `</float_array><technique_common>
			<accessor source="#a" count="4" stride="3"><param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/></accessor>
			</technique_common></source><vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
			<triangles count="4"><input semantic="VERTEX" source="#v" offset="0"/><p>` + indices.String() + `</p></triangles>
			</mesh></geometry></library_geometries><library_visual_scenes><visual_scene id="s"><node><instance_geometry url="#g"/></node>
			</visual_scene></library_visual_scenes><scene><instance_visual_scene url="#s"/></scene></COLLADA>`,
		"wedge.sdf": `<sdf version="1.6"><model name="m"><link name="l"><visual name="v"><geometry><mesh><uri>wedge.stl</uri></mesh></geometry></visual></link></model></sdf>`,
	}
}

func (f *fixture) write(files map[string]string) (dir string) {
	dir = f.TempDir()
	for name, content := range files {
		f.must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func formatsAgree(f *fixture) {
	id := f.add(wedge(), scene.Identity(), true)
	want, files := f.commit(), wedgeFiles()
	dir := f.write(files)
	for name := range files {
		f.Log(name)
		f.Remove(id)
		var err error
		id, _, err = f.Load(filepath.Join(dir, name), scene.LoadOptions{})
		f.must(err)
		f.sameScan(f.commit(), want, kernel.Vec3{})
	}
}

// An engine's pose, with three different angles, is carried over by the map
// between its axes and the world's.
func engineAxes(f *fixture) {
	const roll, pitch, yaw = 0.3, 0.7, 1.9
	pose := scene.Translation(1, 2, 3).Mul(scene.RollPitchYaw(roll, pitch, yaw))
	id := f.add(baked(wedge(), pose), scene.Identity(), true)
	want := f.commit()
	about := func(x, y, z, angle float64) scene.Transform {
		sin, cos := math.Sincos(angle / 2)
		return scene.Quaternion(x*sin, y*sin, z*sin, cos)
	}
	for _, engine := range []struct{ toWorld, fromWorld, pose scene.Transform }{
		{ // Unity: (z, -x, y)
			scene.Transform{0, 0, 1, 0, -1, 0, 0, 0, 0, 1, 0, 0}, scene.Transform{0, -1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0},
			scene.Translation(-2, 3, 1).Mul(about(0, 1, 0, -yaw)).Mul(about(1, 0, 0, pitch)).Mul(about(0, 0, 1, -roll)),
		},
		{ // Unreal: (x, -y, z) in centimetres
			scene.Scaling(0.01, -0.01, 0.01), scene.Scaling(100, -100, 100),
			scene.Translation(100, -200, 300).Mul(about(0, 0, 1, -yaw)).Mul(about(0, 1, 0, pitch)).Mul(about(1, 0, 0, -roll)),
		},
	} {
		f.Remove(id)
		id = f.add(baked(wedge(), engine.fromWorld), engine.toWorld.Mul(engine.pose), false)
		f.sameScan(f.commit(), want, vec(1, 2, 3))
	}
}

func degenerate(f *fixture) {
	if hit, _ := f.one(f.commit(), forward); hit.Ok() || !math.IsInf(float64(hit.Distance), 1) {
		f.Fatalf("an empty scene gives %+v", hit)
	}
	flat := scene.Mesh{Positions: [][3]float32{{1, 0, 0}, {2, 0, 0}, {3, 0, 0}}, Triangles: [][3]uint32{{0, 0, 0}, {0, 1, 1}, {0, 1, 2}}}
	for _, static := range []bool{true, false} {
		f.add(flat, scene.Identity(), static)
		f.add(scene.Mesh{}, scene.Identity(), static)
	}
	same := wall(5, 1)
	same.UVs, same.Triangles = nil, make([][3]uint32, 1_000_000)
	for i := range same.Triangles {
		same.Triangles[i] = [3]uint32{0, 1, 2}
	}
	id := f.add(same, scene.Identity(), true)

	// Sizes that grow geometrically make a tree as deep as it is allowed to be.
	var nested scene.Mesh
	for x := float32(1e-17); x < 1e8; x *= 1.05 {
		v := uint32(len(nested.Positions))
		nested.Positions = append(nested.Positions, [3]float32{-x, -x, -x}, [3]float32{-x, 2 * x, -x}, [3]float32{-x, -x, 2 * x})
		nested.Triangles = append(nested.Triangles, [3]uint32{v, v + 1, v + 2})
	}
	deep := f.add(nested, scene.Identity(), false)

	v := f.commit()
	if hit, _ := f.one(v, aim(vec(0.5, 0, 0), vec(5, -0.2, -0.3))); hit.Instance != id || hit.Triangle != 0 {
		f.Errorf("of a million equal triangles the hit is %+v", hit)
	}
	if hit, _ := f.one(v, scene.Ray{Direction: vec(-1, 0, 0)}); hit.Instance != deep || hit.Triangle > 400 {
		f.Errorf("of nested triangles the hit is %+v", hit)
	}
	nan := float32(math.NaN())
	hits, _ := f.cast(v, [3]float64{}, scene.Ray{}, scene.Ray{Direction: kernel.Vec3{X: nan}}, scene.Ray{Origin: kernel.Vec3{Y: nan}, Direction: vec(1, 0, 0)},
		scene.Ray{Origin: kernel.Vec3{X: kernel.Inf()}, Direction: vec(-1, 0, 0)}, scene.Ray{Direction: vec(1, 0, 0), Max: -1},
		scene.Ray{Direction: vec(1, 0, 0), Max: math.Float32frombits(0x7fffffff)})
	for i, hit := range hits {
		if hit.Ok() {
			f.Errorf("invalid ray %d gives %+v", i, hit)
		}
	}
	if info := v.Info(); info.Triangles != 6+len(same.Triangles)+len(nested.Triangles) {
		f.Errorf("info is %+v", info)
	}
}
