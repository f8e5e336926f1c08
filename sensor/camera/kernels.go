package camera

import (
	"math"

	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/internal/readout"
	"github.com/atrium-gpu/atrium/sensor/lens"
)

//go:generate go run github.com/atrium-gpu/atrium/cmd/atrium-gen

// optics holds all that stays the same from frame to frame.
type optics struct {
	grid    lens.Grid
	srgb    []uint8 // by linear brightness, in equal steps from 0 to 1
	samples int32
	rowTime float32

	depth readout.Depth

	toSun        kernel.Vec3
	sun, ambient float32
	shadows      bool

	colorNoise float32
	haze       readout.Haze
}

// film holds the images. Those that were not asked for are empty.
type film struct {
	color           []uint8
	depth, normals  []float32
	instance, label []uint32
	targets         []readout.Target // for a depth sensor, or for the haze of a path-traced picture
}

//atrium:kernel block=64 resident=10
func expose(t kernel.Thread, first int, p sensor.Viewpoint, o optics, f film) {
	x, y, ok := o.grid.Pixel(kernel.ThreadAt(first+t.Index(), first+t.Count()))
	if !ok {
		return
	}
	pixel := int(y*o.grid.Width + x)
	time := float32(y) * o.rowTime
	var sum kernel.Vec3
	for sample := range o.samples {
		direction, lit := o.grid.Direction(x, y, sample)
		if !lit {
			f.recordNothing(pixel, math.Float32frombits(0x7fc00000)) // a depth of NaN
			break
		}
		ray := p.Ray(direction, time)
		// The colour gathers surfaces from front to back, until they have stopped all the light.
		// The other images show the first.
		var hit scene.Hit
		for light := float32(1); light > 0; {
			recorded := sample > 0 || hit.Ok()
			if hit = scene.Next(p.Scene, ray, hit); !hit.Ok() {
				if !recorded {
					f.recordNothing(pixel, kernel.Inf())
				}
				sum = sum.Add(o.haze.Veil(sky(ray.Direction.Z), kernel.Inf()).Scale(light))
				break
			}
			s := scene.SurfaceAt(p.Scene, ray, hit)
			if !recorded {
				var normal kernel.Vec3
				if len(f.normals) > 0 {
					normal = p.ToSensor(s.Shading, time)
				}
				f.record(pixel, o.depth.Measure(hit.Distance*direction.X, p.Rand(2*pixel)), normal, uint32(scene.ObjectAt(p.Scene, hit)), s.Label)
				if len(f.targets) > 0 {
					albedo := scene.PropertiesAt(p.Scene, s).Infrared * kernel.Abs(s.Normal.Dot(ray.Direction))
					f.targets[pixel] = readout.Target{Depth: hit.Distance * direction.X, Distance: hit.Distance, Albedo: albedo}
				}
			}
			if len(f.color) == 0 {
				break
			}
			stopped := float32(light * scene.OpacityAt(p.Scene, s))
			light -= stopped
			sum = sum.Add(o.haze.Veil(o.shade(p.Scene, ray, s, hit.Distance), hit.Distance).Scale(stopped))
		}
	}
	if len(f.color) == 0 {
		return
	}
	sum = sum.Scale(1 / float32(o.samples))
	r, g, b := o.encode(sum.X), o.encode(sum.Y), o.encode(sum.Z)
	if o.colorNoise > 0 {
		random := p.Rand(2*pixel + 1)
		r, g, b = readout.AddNoise(r, o.colorNoise, &random), readout.AddNoise(g, o.colorNoise, &random), readout.AddNoise(b, o.colorNoise, &random)
	}
	f.color[3*pixel], f.color[3*pixel+1], f.color[3*pixel+2] = r, g, b
}

// exposeOpaque is expose compiled for a scene with no holes and no transparency.
//
//atrium:kernel block=64 resident=12
func exposeOpaque(t kernel.Thread, first int, p sensor.Viewpoint, o optics, f film) {
	p.Scene = scene.Opaque(p.Scene)
	expose(t, first, p, o, f)
}

func (f *film) recordNothing(pixel int, depth float32) {
	if f.record(pixel, depth, kernel.Vec3{}, 0, 0); len(f.targets) > 0 {
		f.targets[pixel] = readout.Target{Depth: depth, Distance: depth}
	}
}

func (f *film) record(pixel int, depth float32, normal kernel.Vec3, instance, label uint32) {
	if len(f.depth) > 0 {
		f.depth[pixel] = depth
	}
	if len(f.normals) > 0 {
		f.normals[3*pixel], f.normals[3*pixel+1], f.normals[3*pixel+2] = normal.X, normal.Y, normal.Z
	}
	if len(f.instance) > 0 {
		f.instance[pixel] = instance
	}
	if len(f.label) > 0 {
		f.label[pixel] = label
	}
}

// shade returns the linear colour of a matt surface. The ambient light comes
// partly from above and one side, and partly from the camera, fading within a
// room's length. Shapes and their order in depth then show in shadow too.
func (o *optics) shade(view scene.View, ray scene.Ray, s scene.Surface, distance float32) kernel.Vec3 {
	color := scene.ColorAt(view, s)
	facing := kernel.Abs(s.Shading.Dot(ray.Direction))
	near := 1 / (1 + distance*distance/16)
	light := o.ambient * (0.36 + s.Shading.Dot(kernel.Vec3{X: 0.14, Y: 0.06, Z: 0.24}) + facing*(0.25+0.9*facing*near))
	direct := o.sun * s.Shading.Dot(o.toSun)
	facesSun := direct > 0 && s.Normal.Dot(o.toSun) > 0
	if facesSun {
		if o.shadows {
			direct *= scene.Transmittance(view, scene.Bounce(ray, s, o.toSun))
		}
		light += direct
	}
	return color.Scale(light)
}

// sky returns the colour of the background, by the height of a unit direction.
func sky(z float32) kernel.Vec3 {
	horizon := kernel.Vec3{X: 0.72, Y: 0.80, Z: 0.90}
	far := kernel.Vec3{X: 0.12, Y: 0.30, Z: 0.75}
	if z < 0 {
		far = kernel.Vec3{X: 0.25, Y: 0.25, Z: 0.25}
	}
	return horizon.Add(far.Sub(horizon).Scale(kernel.Sqrt(kernel.Abs(z))))
}

func (o *optics) encode(linear float32) uint8 {
	return o.srgb[int32(kernel.Clamp(linear, 0, 1)*(srgbSteps-1)+0.5)]
}
