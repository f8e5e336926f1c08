package path

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene"
)

const draws = 100_000

// chiSquare compares counts with what is expected of them, at a level of about 1 in 30,000. Sparse cells are pooled.
func chiSquare(counts, expected []float64) error {
	var sum, cells, pooledCount, pooled float64
	for i, want := range expected {
		if want < 5 {
			pooledCount, pooled = pooledCount+counts[i], pooled+want
		} else {
			sum, cells = sum+(counts[i]-want)*(counts[i]-want)/want, cells+1
		}
	}
	sum += (pooledCount - pooled) * (pooledCount - pooled) / max(pooled, 5)
	// The cube root of the statistic is nearly normal, by Wilson and Hilferty.
	if deviations := (math.Cbrt(sum/cells) - 1 + 2/(9*cells)) / math.Sqrt(2/(9*cells)); !(deviations < 4) {
		return fmt.Errorf("χ² is %.0f for %.0f cells", sum, cells)
	}
	return nil
}

// fitsDensity bins directions by their angle from +Z and their bearing. The zero vector is in no bin.
func fitsDensity(sample func(random func() float32) kernel.Vec3, density func(kernel.Vec3) float32) error {
	const rows, columns, steps = 16, 16, 32
	counts, expected := make([]float64, rows*columns), make([]float64, rows*columns)
	random := rand.New(rand.NewPCG(1, 2))
	for range draws {
		if d := sample(random.Float32); d != (kernel.Vec3{}) {
			down, round := math.Acos(float64(kernel.Clamp(d.Z, -1, 1)))/math.Pi, math.Atan2(float64(d.Y), float64(d.X))/(2*math.Pi)+0.5
			counts[min(int(down*rows), rows-1)*columns+min(int(round*columns), columns-1)]++
		}
	}
	for i := range rows * steps {
		level, z := math.Sincos(math.Pi * (float64(i) + 0.5) / (rows * steps))
		for j := range columns * steps {
			y, x := math.Sincos(2 * math.Pi * ((float64(j)+0.5)/(columns*steps) - 0.5))
			d := kernel.Vec3{X: float32(level * x), Y: float32(level * y), Z: float32(z)}
			expected[i/steps*columns+j/steps] += draws * float64(density(d)) * level * 2 * math.Pi * math.Pi / (rows * columns * steps * steps)
		}
	}
	return chiSquare(counts, expected)
}

func testBSDF(f scene.Finish, color kernel.Vec3, front bool, cosine float32) (b bsdf) {
	if f.IOR == 0 {
		f.IOR = 1.5
	}
	b.set(&scene.Appearance{Color: color, Finish: f}, front, kernel.Vec3{X: kernel.Sqrt(1 - cosine*cosine), Z: cosine}, coatAlbedos())
	return b
}

var kinds = map[string]scene.Finish{
	"matt": {}, "coated": {Specular: 1}, "dense coat": {Specular: 1, IOR: 3}, "metal": {Metallic: 1}, "glass": {Transmission: 1},
	"sheet": {Transmission: 1, Thin: true}, "mixed": {Specular: 0.7, Metallic: 0.3, Transmission: 0.5, IOR: 1.8},
}

func TestScatteringHasItsDensity(t *testing.T) {
	for name, f := range kinds {
		for _, c := range []struct {
			roughness, cosine float32
			front             bool
		}{{0.5, 0.9, true}, {0.9, 0.2, true}, {0.6, 0.7, false}} {
			f.Roughness = c.roughness
			b := testBSDF(f, kernel.Vec3{X: 0.8, Y: 0.5, Z: 0.2}, c.front, c.cosine)
			err := fitsDensity(
				func(u func() float32) kernel.Vec3 { in, _ := b.sample(u(), u(), u(), u()); return in },
				func(in kernel.Vec3) float32 { _, density := b.evaluate(in, b.alpha, coatAlbedos()); return density })
			if err != nil {
				t.Errorf("%s, %+v: %v", name, c, err)
			}
		}
	}
}

func TestAWrongDensityIsNoticed(t *testing.T) {
	if fitsDensity(func(u func() float32) kernel.Vec3 { return cosineWeighted(u(), u()) },
		func(d kernel.Vec3) float32 { return kernel.Pow(max(d.Z, 0), 1.1) * 2.1 / (2 * math.Pi) }) == nil {
		t.Error("the test passes a density that is a little off")
	}
}

// The furnace test: a white surface sends on at most the power that reaches it.
func TestNoSurfaceGainsEnergy(t *testing.T) {
	const n = 1 << 14
	var most float64
	for name, f := range kinds {
		for _, f.Roughness = range []float32{0, 0.05, 0.2, 0.5, 1} {
			for i, cosine := range []float32{0.02, 0.02, 0.1, 0.1, 0.4, 0.4, 0.7, 0.7, 1, 1} {
				b := testBSDF(f, grey(1), i%2 == 0, cosine)
				var albedo float64
				for k := range uint32(n) {
					numbers := newSampler(1, k)
					u, v := numbers.pair(0)
					lobe, side := numbers.pair(1)
					if in, _ := b.sample(u, v, lobe, side); in != (kernel.Vec3{}) {
						value, density := b.evaluate(in, b.alpha, coatAlbedos())
						if in.Z < 0 && !b.thin { // from radiance to power
							value = value.Scale(b.eta * b.eta)
						}
						if density > 0 {
							albedo += float64(value.X/density) / n
						}
					}
				}
				lossless := f.Roughness == 0 || f.Metallic+f.Transmission == 0
				if most = max(most, albedo); !(albedo < 1.001) || lossless && albedo < 0.98 {
					t.Errorf("%s of roughness %g, at a cosine of %g, sends on %.4f", name, f.Roughness, cosine, albedo)
				}
			}
		}
	}
	t.Logf("the most is %.4f", most)
}

func TestLightsHaveTheirDensities(t *testing.T) {
	from := scene.Panorama{Width: 8, Height: 4, Pixels: make([]kernel.Vec3, 32)}
	from.Pixels[3], from.Pixels[12], from.Pixels[31] = grey(1), grey(20), grey(4)
	sky := panorama{width: 8, height: 4, pixels: from.Pixels, color: grey(1), bearing: 0.25}
	sky.rowSums, sky.columnSums, _ = weighPanorama(from)
	area := newLamp(&scene.Light{Kind: scene.AreaLight, Position: [3]float64{1, 0, 0}, Direction: [3]float64{-1, 0.3, 0.2}, Size: [2]float64{3, 2}}, geom.Vec{})
	sun := newLamp(&scene.Light{Kind: scene.SunLight, Color: grey(1), Direction: [3]float64{0, 0, -1}, Angle: math.Pi / 4}, geom.Vec{})
	corner, ab, ac := kernel.Vec3{X: 1, Y: -1, Z: -1}, kernel.Vec3{Y: 3}, kernel.Vec3{Z: 2}
	triangle := emitters{power: 3}
	for name, err := range map[string]error{
		"panorama": fitsDensity(
			func(u func() float32) kernel.Vec3 { return sky.sample(u(), u()) },
			func(d kernel.Vec3) float32 { _, density := sky.look(d); return density }),
		"area": fitsDensity(
			func(u func() float32) kernel.Vec3 { return area.sample(kernel.Vec3{}, u(), u()).direction },
			func(d kernel.Vec3) float32 {
				_, density := area.look(&scene.Ray{Direction: d}, kernel.Inf())
				return density
			}),
		"sun": fitsDensity(
			func(u func() float32) kernel.Vec3 { return sun.sample(kernel.Vec3{}, u(), u()).direction },
			func(d kernel.Vec3) float32 {
				radiance, _ := sun.look(&scene.Ray{Direction: d}, kernel.Inf())
				return radiance.X / sun.sample(kernel.Vec3{}, 0, 0).light.X
			}),
		"triangle": fitsDensity(
			func(u func() float32) kernel.Vec3 {
				b, c := inTriangle(u(), u())
				return corner.Add(ab.Scale(b)).Add(ac.Scale(c)).Normalize()
			},
			func(d kernel.Vec3) float32 {
				if b, c := (d.Y/d.X+1)/3, (d.Z/d.X+1)/2; d.X > 0 && b > 0 && c > 0 && b+c < 1 {
					return triangle.density(grey(1), 1/d.X, d.X)
				}
				return 0
			}),
	} {
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestLightsAreChosenByTheirChances(t *testing.T) {
	for _, n := range []int{5, 70} {
		l := lights{lamps: make([]lamp, n)}
		for i := range l.lamps {
			l.lamps[i] = newLamp(&scene.Light{Color: grey(float32(1 + i%7)), Position: [3]float64{float64(i % 5), 0, 1}}, geom.Vec{})
		}
		counts, expected := make([]float64, n), make([]float64, n)
		random := rand.New(rand.NewPCG(3, 4))
		for range draws {
			chosen, scale := l.choose(kernel.Vec3{}, kernel.Vec3{Z: 1}, random.Float32())
			counts[chosen], expected[chosen] = counts[chosen]+1, draws/float64(scale)
		}
		if err := chiSquare(counts, expected); err != nil {
			t.Errorf("%d lamps: %v", n, err)
		}
	}
}

func TestNumbersAreStratifiedAndUnrelated(t *testing.T) {
	for pair := range uint32(20) {
		for _, across := range []float32{1, 4, 16, 64} {
			cells := map[[2]int]bool{}
			for i := range uint32(64) {
				u, v := newSampler(hash(pair), i).pair(pair)
				cells[[2]int{int(u * across), int(v * 64 / across)}] = true
			}
			if len(cells) != 64 {
				t.Fatalf("64 samples fill %d cells of a grid that is %g across", len(cells), across)
			}
		}
	}
	counts, expected := make([]float64, 256), slices.Repeat([]float64{draws / 256.0}, 256)
	for pixel := range uint32(draws) {
		a, b := newSampler(hash(pixel), 5).pair(2)
		c, d := newSampler(hash(pixel), 5).pair(3)
		counts[int(4*a)<<6|int(4*b)<<4|int(4*c)<<2|int(4*d)]++
	}
	if err := chiSquare(counts, expected); err != nil {
		t.Errorf("two pairs of one sample, over many pixels: %v", err)
	}
}
