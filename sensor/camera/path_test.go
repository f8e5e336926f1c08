package camera_test

import (
	"fmt"
	"image"
	"image/color"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/testing/sensortest"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/camera"
	"github.com/atrium-gpu/atrium/sensor/lens"
)

func TestPathTracing(t *testing.T) {
	sensortest.Each(t, pathsConform, lightsHaveTheirUnits, shadowsCanBeOff, manyLampsAddUp, bouncesAreCounted, lightsMove, lightCrossesSheets,
		noMaterialGainsLight, texturesAreFiltered, normalMapsLean, nothingGivesNaN)
}

func grey(v float32) kernel.Vec3 { return kernel.Vec3{X: v, Y: v, Z: v} }

func sky(radiance float32) scene.Light {
	return scene.Light{Kind: scene.SkyLight, Color: grey(radiance)}
}

func traced(width, height int, hfov float64, samples int) camera.Config {
	cfg := camera.Defaults()
	cfg.Lens, cfg.Render, cfg.Samples, cfg.Produce = lens.Pinhole(width, height, hfov), "path_traced", samples, []string{"radiance"}
	return cfg
}

func material(c kernel.Vec3, finish scene.Finish) scene.Material {
	return scene.Material{Properties: scene.Properties{Color: c}, Finish: finish}
}

func put(w *scene.World, mesh scene.Mesh, at scene.Transform, m scene.Material) scene.InstanceID {
	return w.AddInstance(scene.Instance{Mesh: w.AddMesh(mesh), Transform: at, Material: w.AddMaterial(m)})
}

func light(w *scene.World, lights ...scene.Light) {
	w.SetLights(w.AddInstance(scene.Instance{}), lights)
}

func develop[T any](t *testing.T, c *atrium.Client, v *scene.Version, cfg camera.Config, shot sensor.Shot) []T {
	t.Helper()
	s := sensortest.Open(t, c, camera.New, cfg)
	defer s.Close()
	return slices.Clone(sensor.Values[T](sensortest.Capture(t, s, v, shot).Output(cfg.Produce[0])))
}

var radiance = develop[float32]

func mean[T float32 | uint16 | uint8](values []T) (sum float64) {
	for _, v := range values {
		sum += float64(v) / float64(len(values))
	}
	return sum
}

// irradiance returns that at (4, 0, 0), on a grey wall that faces the camera, in a world with more in it.
func irradiance(t *testing.T, c *atrium.Client, fill func(*scene.World)) float64 {
	t.Helper()
	v := sensortest.Build(t, c, 0, func(w *scene.World) {
		sensortest.Add(w, sensortest.Wall(4))
		fill(w)
	})
	cfg := traced(4, 4, 0.01, 1024)
	cfg.Bounces = 1
	return mean(radiance(t, c, v, cfg, sensor.Shot{NearClip: 3.9})) * math.Pi / 0.5
}

func pathsConform(t *testing.T, c *atrium.Client) {
	cfg := traced(40, 30, 70, 4)
	cfg.Denoise, cfg.Noise, cfg.AutoExposure, cfg.ExposureTime, cfg.Readout, cfg.Aperture, cfg.Vignetting = true, true, true, 5, 10, 0.01, 1
	cfg.Distortion, cfg.Produce = []float64{-0.1}, []string{"color", "radiance", "bayer_rggb", "depth", "instance"}
	sensortest.Conform(t, c, camera.New, cfg)
}

func lightsHaveTheirUnits(t *testing.T, c *atrium.Client) {
	ahead, at := [3]float64{1, 0, 0}, [3]float64{2, 0, 0}
	// A square of side 2 that is 2 away gives this irradiance for each unit of radiance, by Lambert's formula.
	square := 4 / math.Sqrt(5) * math.Atan(1/math.Sqrt(5))
	// This panorama is bright in the half around its middle.
	half := scene.Panorama{Width: 128, Height: 16, Pixels: make([]kernel.Vec3, 128*16)}
	for i := range half.Pixels {
		if i%128 >= 32 && i%128 < 96 {
			half.Pixels[i] = grey(1)
		}
	}
	left := scene.Panorama{Width: 128, Height: 16, Pixels: slices.Concat(half.Pixels[32:], half.Pixels[:32])}
	for name, test := range map[string]struct {
		light scene.Light
		want  float64
	}{
		"point":       {scene.Light{Kind: scene.PointLight, Position: [3]float64{1, 4, 0}}, 0.6 / 25},
		"faded":       {scene.Light{Position: at, Attenuation: [3]float32{1, 0.5, 0.25}, Range: 2.1}, 1.0 / 3},
		"too far":     {scene.Light{Position: at, Range: 1.9}, 0},
		"spot":        {scene.Light{Kind: scene.SpotLight, Position: at, Direction: ahead, Angle: 0.5}, 0.25},
		"spot's edge": {scene.Light{Kind: scene.SpotLight, Position: at, Direction: [3]float64{0.8, 0.6, 0}, Angle: math.Acos(0.6)}, 0.25 / 4},
		"spot away":   {scene.Light{Kind: scene.SpotLight, Position: at, Direction: [3]float64{0, 1, 0}, Angle: 0.5}, 0},
		"sun":         {scene.Light{Kind: scene.SunLight, Direction: [3]float64{3, 0, -4}, Angle: 0.3}, 0.6},
		"area":        {scene.Light{Kind: scene.AreaLight, Position: at, Direction: ahead, Size: [2]float64{2, 2}}, square},
		"area's back": {scene.Light{Kind: scene.AreaLight, Position: at, Direction: [3]float64{-1, 0, 0}, Size: [2]float64{2, 2}}, 0},
		"sky":         {sky(1), math.Pi},
		"panorama":    {scene.Light{Kind: scene.SkyLight, Panorama: half, Direction: [3]float64{-1, 0, 0}}, math.Pi},
		"its dark":    {scene.Light{Kind: scene.SkyLight, Panorama: half}, 0},
		"its left":    {scene.Light{Kind: scene.SkyLight, Panorama: left, Direction: [3]float64{0, 1, 0}}, math.Pi},
	} {
		test.light.Color = grey(1)
		sensortest.Near(t, name, irradiance(t, c, func(w *scene.World) { light(w, test.light) }), test.want, 0.005*test.want+0.002)
	}
	for _, static := range []bool{false, true} {
		sensortest.Near(t, "a glowing mesh", irradiance(t, c, func(w *scene.World) {
			glow := w.AddMaterial(material(grey(0), scene.Finish{Emission: grey(1)}))
			at := scene.Translation(2, 0, 0).Mul(scene.RollPitchYaw(1, 0, 0)).Mul(scene.Scaling(1, 4, -1))
			w.AddInstance(scene.Instance{Mesh: w.AddMesh(sensortest.Plate(0.5, 2)), Transform: at, Material: glow, Static: static})
			w.AddInstance(scene.Instance{Mesh: w.AddMesh(sensortest.Plate(9, 9)), Transform: scene.Translation(3, 0, 0), Material: glow, Hidden: true, Static: static})
			light(w, sky(0))
		}), square, 0.005*square)
	}
}

func shadowsCanBeOff(t *testing.T, c *atrium.Client) {
	for _, kind := range []scene.LightKind{scene.PointLight, scene.SpotLight, scene.SunLight} {
		// Glass anywhere in the scene brings in the other kernel for shadow rays.
		for _, glass := range []float32{0, 1} {
			for off, want := range map[bool]float64{false: 0, true: 1} {
				sensortest.Near(t, fmt.Sprint("behind a plate: ", kind, glass, off), irradiance(t, c, func(w *scene.World) {
					put(w, sensortest.Plate(1, 1), scene.Translation(3.5, 0, 0), material(grey(0), scene.Finish{}))
					put(w, sensortest.Plate(1, 1), scene.Translation(9, 0, 0), material(grey(1), scene.Finish{Transmission: glass}))
					light(w, scene.Light{Kind: kind, Color: grey(1), Position: [3]float64{3, 0, 0}, Direction: [3]float64{1, 0, 0}, Angle: 0.1, NoShadows: off})
				}), want, 0.005)
			}
		}
	}
}

func manyLampsAddUp(t *testing.T, c *atrium.Client) {
	lamps, want := []scene.Light{{Kind: scene.SkyLight, Color: grey(1), Panorama: scene.Panorama{Width: 1, Height: 1, Pixels: []kernel.Vec3{grey(1)}}}}, math.Pi
	for i := range 100 {
		y := float64(i)/10 - 3
		lamps, want = append(lamps, scene.Light{Position: [3]float64{3, y, 0}, Color: grey(1)}), want+math.Pow(1+y*y, -1.5)
	}
	sensortest.Near(t, "the irradiance", irradiance(t, c, func(w *scene.World) { light(w, lamps...) }), want, 0.01*want)
}

// Within a shell that glows, each bounce adds a term of a geometric series.
func bouncesAreCounted(t *testing.T, c *atrium.Client) {
	v := sensortest.Build(t, c, 0, func(w *scene.World) {
		put(w, scene.Box(2, 3, 4), scene.Identity(), material(grey(0.5), scene.Finish{Emission: grey(1)}))
	})
	for bounces, want := range map[int]float64{0: 1, 1: 1.5, 3: 1.875, 40: 2} {
		cfg := traced(8, 8, 90, 200)
		cfg.Bounces = bounces
		sensortest.Near(t, "the radiance", mean(radiance(t, c, v, cfg, sensor.Shot{})), want, 0.01*want)
	}
}

func lightsMove(t *testing.T, c *atrium.Client) {
	var car scene.InstanceID
	fill := func(w *scene.World) {
		car = w.AddInstance(scene.Instance{Transform: scene.Translation(1, 0, 0).Mul(scene.RollPitchYaw(0, 0, -math.Pi/2))})
		w.SetLights(car, []scene.Light{{Kind: scene.SpotLight, Position: [3]float64{0, 1, 0}, Direction: [3]float64{0, 1, 0}, Angle: 0.3, Color: grey(4)}})
		light(w, sky(0))
	}
	sensortest.Near(t, "a headlight", irradiance(t, c, fill), 1, 1e-3)
	sensortest.Near(t, "a hidden one", irradiance(t, c, func(w *scene.World) { fill(w); w.SetHidden(car, true) }), 0, 0)
	sensortest.Near(t, "a removed one", irradiance(t, c, func(w *scene.World) { fill(w); w.Remove(car) }), 0, 0)
}

func lightCrossesSheets(t *testing.T, c *atrium.Client) {
	veil := material(grey(0), scene.Finish{})
	veil.Transparency = 0.5
	sun := scene.Light{Kind: scene.SunLight, Direction: [3]float64{1, 0, 0}, Color: grey(1)}
	for name, test := range map[string]struct {
		sheet           scene.Material
		light           scene.Light
		want, tolerance float64
	}{
		"sun through a veil": {veil, sun, 0.25, 1e-3},
		"sky through a veil": {veil, sky(1), 0.25 * math.Pi, 0.05},
		"sun through a pane": {material(grey(1), scene.Finish{Transmission: 1, Absorption: grey(2)}), sun, 0.96 * 0.96 * math.Exp(-0.2), 1e-3},
	} {
		sensortest.Near(t, name, irradiance(t, c, func(w *scene.World) {
			put(w, scene.Box(0.1, 200, 200), scene.Translation(3, 0, 0), test.sheet)
			light(w, test.light)
		}), test.want, test.tolerance*test.want)
	}
}

// Under an even sky nothing may be brighter than the sky, and what absorbs nothing is as bright.
func noMaterialGainsLight(t *testing.T, c *atrium.Client) {
	lossless := map[string]scene.Finish{"matt": {}, "lacquer": {Specular: 1, Roughness: 0.3}, "mirror": {Metallic: 1}, "crystal": {Transmission: 1}, "bubble": {Transmission: 1, Thin: true}}
	all := map[string]scene.Finish{"mixed": {Specular: 1, Metallic: 0.3, Transmission: 0.5, Roughness: 0.5, IOR: 2}}
	for _, name := range scene.LibraryNames() {
		m, _ := scene.LibraryMaterial(name)
		all[name] = m.Finish
	}
	maps.Copy(all, lossless)
	cfg := traced(4, 4, 18, 512)
	cfg.Bounces = 32
	for name, finish := range all {
		got := mean(radiance(t, c, sensortest.Build(t, c, 0, func(w *scene.World) {
			put(w, scene.Sphere(1, 64), scene.Translation(4, 0, 0), material(grey(1), finish))
			light(w, sky(1))
		}), cfg, sensor.Shot{}))
		if _, whole := lossless[name]; got > 1.005 || whole && got < 0.99 {
			t.Errorf("a white ball of %s has a radiance of %.4f", name, got)
		}
	}
}

func paint(side int, at func(x, y int) color.NRGBA) *image.NRGBA {
	img := image.NewNRGBA(image.Rect(0, 0, side, side))
	for i := range side * side {
		img.SetNRGBA(i%side, i/side, at(i%side, i/side))
	}
	return img
}

// From afar, a fine chequer of black and white is half as bright as white, even with one sample.
func texturesAreFiltered(t *testing.T, c *atrium.Client) {
	chequer := paint(256, func(x, y int) color.NRGBA { v := uint8((x + y) % 2 * 255); return color.NRGBA{v, v, v, 255} })
	painted, glowing := material(grey(1), scene.Finish{}), material(grey(0), scene.Finish{Emission: grey(1)})
	painted.Texture, glowing.EmissionTexture = chequer, chequer
	for _, m := range []scene.Material{painted, glowing} {
		v := sensortest.Build(t, c, 0, func(w *scene.World) {
			put(w, sensortest.Plate(4, 4), scene.Translation(4, 0, 0), m)
			light(w, sky(1))
		})
		for _, got := range radiance(t, c, v, traced(8, 8, 40, 1), sensor.Shot{}) {
			sensortest.Near(t, "a pixel", got, 0.5, 0.01)
		}
	}
}

func normalMapsLean(t *testing.T, c *atrium.Client) {
	// The plate's texture is upright for the camera: its right is -Y and its top +Z.
	plate := sensortest.Plate(4, 4)
	for _, test := range []struct {
		texel color.NRGBA
		from  [3]float64
	}{{color.NRGBA{191, 128, 238, 255}, [3]float64{-1, -1, 0}}, {color.NRGBA{128, 191, 238, 255}, [3]float64{-1, 0, 1}}} {
		m := material(grey(1), scene.Finish{})
		m.NormalTexture = paint(2, func(int, int) color.NRGBA { return test.texel })
		v := sensortest.Build(t, c, 0, func(w *scene.World) {
			put(w, plate, scene.Translation(4, 0, 0), m)
			light(w, scene.Light{Kind: scene.SunLight, Color: grey(math.Pi), Direction: [3]float64{-test.from[0], -test.from[1], -test.from[2]}})
		})
		sensortest.Near(t, "the cosine to a sun at 45°, of a lean of 30°", mean(radiance(t, c, v, traced(2, 2, 1, 4), sensor.Shot{})), math.Cos(15*sensortest.Degree), 0.01)
	}
}

func nothingGivesNaN(t *testing.T, c *atrium.Client) {
	broken := sensortest.Plate(1, 1)
	broken.Normals, broken.UVs = [][3]float32{{}, {1, 0, 0}, {-1, 0, 0}, {0, 1, 0}}, make([][2]float32, 4)
	broken.Triangles = append(broken.Triangles, [3]uint32{0, 0, 0}, [3]uint32{0, 1, 1})
	flat := paint(3, func(x, _ int) color.NRGBA { return color.NRGBA{128, 128, uint8(128 * (x % 2)), 255} })
	v := sensortest.Build(t, c, 0, func(w *scene.World) {
		for i, finish := range []scene.Finish{
			{}, {Metallic: 1}, {Specular: 1, IOR: 10, Roughness: 1}, {Specular: 1, IOR: 1}, {Transmission: 1, IOR: 1},
			{Transmission: 1, Absorption: grey(1e12)}, {Emission: grey(1e12)}, {Emission: grey(1e-30)},
		} {
			for j, brightness := range []float32{0, 1} {
				m := material(grey(brightness), finish)
				m.NormalTexture = flat
				put(w, broken, scene.Translation(3, float64(i)-4, float64(j)), m)
				put(w, scene.Sphere(0.4, 4), scene.Translation(2, float64(i)/2-2, -float64(j)), m)
			}
		}
		sensortest.Add(w, sensortest.Ground(-1))
		light(w, scene.Light{Color: grey(1e12)}, scene.Light{Color: grey(1), Position: [3]float64{3, 0, 0}},
			scene.Light{Kind: scene.AreaLight, Color: grey(1e12), Direction: [3]float64{0, 0, 1}, Across: [3]float64{0, 0, 1}, Size: [2]float64{1e-6, 1e9}},
			scene.Light{Kind: scene.SkyLight, Color: grey(1), Panorama: scene.Panorama{Width: 2, Height: 1, Pixels: make([]kernel.Vec3, 2)}})
	})
	cfg := traced(48, 32, 300, 8)
	cfg.Model, cfg.Aperture, cfg.AutoExposure = "equidistant", 0.1, true
	for _, cfg.Denoise = range []bool{false, true} {
		for _, z := range []float64{0, -1} {
			got := radiance(t, c, v, cfg, sensor.Shot{Pose: sensor.Pose{Position: [3]float64{0, 0, z}}})
			if i := slices.IndexFunc(got, func(x float32) bool { return !(x >= 0 && kernel.IsFinite(x)) }); i >= 0 || mean(got) == 0 {
				t.Errorf("with denoise %v, number %d is not finite, or all is black", cfg.Denoise, i)
			}
		}
	}
}
