package batched

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene/batch"
	"github.com/atrium-gpu/atrium/sensor/camera"
	"github.com/atrium-gpu/atrium/sensor/internal/check"
	"github.com/atrium-gpu/atrium/sensor/internal/readout"
	"github.com/atrium-gpu/atrium/sensor/lens"
)

// CameraConfig holds a batched camera's settings. Start from [CameraDefaults].
type CameraConfig struct {
	// All but the lens, the samples, the ranges, Shadows, the two noises and Produce must keep their defaults.
	camera.Config `yaml:",inline"`

	// NearClip is the depth at which rays start, in metres.
	NearClip float64 `yaml:"near_clip"`
	// BackFaces shows the insides of shapes and the backs of triangles. Without it, as in
	// OpenGL, a camera sees out of its housing.
	BackFaces bool `yaml:"back_faces"`
}

// CameraDefaults returns the settings of [camera.Defaults].
func CameraDefaults() CameraConfig { return CameraConfig{Config: camera.Defaults()} }

func (c CameraConfig) validate() error {
	var s check.Settings
	rest := camera.Defaults()
	rest.Lens, rest.Samples, rest.MinRange, rest.MaxRange, rest.Shadows = c.Lens, c.Samples, c.MinRange, c.MaxRange, c.Shadows
	rest.ColorNoise, rest.DepthNoise, rest.Produce = c.ColorNoise, c.DepthNoise, c.Produce
	key := firstDifference(reflect.ValueOf(c.Config), reflect.ValueOf(rest))
	s.That(key == "", key, "a batch does not take this: it is posed at one instant, and lit directly by its model's lights")
	s.Float("near_clip", c.NearClip, 0, 1e6)
	s.SomeOf("produce", c.Produce, "color", "depth", "normals", "instance", "label")
	return cmp.Or(s.Err(), c.Validate()) // a batch's limits first, since they are the narrower
}

// firstDifference returns the key of the first setting in which two structs differ, or "".
func firstDifference(a, b reflect.Value) string {
	for i := range a.NumField() {
		field := a.Type().Field(i)
		if !field.IsExported() || reflect.DeepEqual(a.Field(i).Interface(), b.Field(i).Interface()) {
			continue
		}
		if field.Anonymous {
			return firstDifference(a.Field(i), b.Field(i))
		}
		return field.Tag.Get("yaml")
	}
	return ""
}

// NewCamera adds a camera to a batch. The caller closes it, before the batch.
// Its outputs are those of a [camera.Sensor], each worlds by height by width:
//
//	color     uint8 × 3    as the model's colours are, with no conversion
//	depth     float32      metres along the optical axis; +Inf where nothing is seen
//	normals   float32 × 3  unit, in the sensor's frame; 0 where nothing is seen
//	instance  uint32       one more than the index of the shape; 0 where nothing is seen
//	label     uint32       the shape's label
func NewCamera(b *batch.Batch, name string, seed uint64, cfg CameraConfig, m batch.Mount) (*Sensor, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	if cfg.Shadows && slices.Contains(cfg.Produce, "color") && b.Lights() > kernel.StackDepth {
		return nil, fmt.Errorf("shadows: the model has %d lights, and the limit with shadows is %d: %w", b.Lights(), kernel.StackDepth, atrium.ErrLimit)
	}
	in, warnings, err := lens.Intrinsics(cfg.Lens)
	if err != nil {
		return nil, err
	}
	s := newSensor(b, name, seed)
	o := optics{
		grid: lens.NewGrid(s.base, in), samples: int32(cfg.Samples), nearClip: float32(cfg.NearClip), cull: !cfg.BackFaces,
		depth:   readout.Depth{Min: float32(cfg.MinRange), Max: float32(cfg.MaxRange), Noise: float32(cfg.DepthNoise)},
		shadows: cfg.Shadows, colorNoise: float32(cfg.ColorNoise),
	}
	for _, output := range cfg.Produce {
		switch output {
		case "color":
			addOutput[uint8](s, output, in.Height, in.Width, 3)
		case "depth":
			addOutput[float32](s, output, in.Height, in.Width)
		case "normals":
			addOutput[float32](s, output, in.Height, in.Width, 3)
		default:
			addOutput[uint32](s, output, in.Height, in.Width)
		}
	}
	launch := launchExposeColor
	if !slices.Contains(cfg.Produce, "color") {
		launch = launchExposeGeometry
	} else if cfg.Samples > 1 {
		launch = launchExposeSamples
	}
	s.Warnings, s.shot.threads = warnings, uint32(o.grid.Threads())
	_, top := o.grid.TopRows(in.Height / 4)
	s.launch = func(threads int, part shot, v batch.View, frame []byte) error {
		o.top, o.firstOfTops = uint32(top), uint32(threads-threads/int(part.threads)*top)
		f := film{
			color: Output[uint8](s, frame, "color"), depth: Output[float32](s, frame, "depth"), normals: Output[float32](s, frame, "normals"),
			instance: Output[uint32](s, frame, "instance"), label: Output[uint32](s, frame, "label"),
		}
		f.described = len(f.normals)+len(f.instance)+len(f.label) > 0
		return launch(b.Flow(), threads, part, v, o, f)
	}
	return s.mount(m, nil)
}

// optics holds a camera's settings as kernels read them.
type optics struct {
	grid          lens.Grid
	depth         readout.Depth
	samples       int32
	nearClip      float32
	colorNoise    float32
	cull, shadows bool

	top         uint32 // the threads of the top quarter of an image
	firstOfTops uint32 // the thread of a launch that follows the other three quarters of all images
}

// film holds the images. Those that were not asked for are empty.
type film struct {
	color           []uint8
	depth, normals  []float32
	instance, label []uint32
	described       bool // any of the last three is asked for
}

// The three kernels have a thread for each pixel, and each is compiled with only what it needs.
// On a GPU, even a loop over samples that runs once costs an eighth of the speed.

//atrium:kernel block=128 resident=12
func exposeGeometry(t kernel.Thread, s shot, v batch.View, o optics, f film) {
	if p, ok := o.pixel(t, &s, &v, &f); ok {
		o.look(&p, &s, &f, 0, false)
	}
}

//atrium:kernel block=128 resident=12
func exposeColor(t kernel.Thread, s shot, v batch.View, o optics, f film) {
	if p, ok := o.pixel(t, &s, &v, &f); ok {
		o.develop(&p, &s, &f, o.look(&p, &s, &f, 0, true))
	}
}

//atrium:kernel block=64 resident=20
func exposeSamples(t kernel.Thread, s shot, v batch.View, o optics, f film) {
	if p, ok := o.pixel(t, &s, &v, &f); ok {
		var sum kernel.Vec3
		for sample := range o.samples {
			sum = sum.Add(o.look(&p, &s, &f, sample, true))
		}
		o.develop(&p, &s, &f, sum.Scale(1/float32(o.samples)))
	}
}

// A pixel is one of one world's.
type pixel struct {
	world batch.World
	x, y  int32
	index int // among those of all worlds
}

// pixel returns that of a thread, and whether there is more to do. There is
// not if it lies off the image, or if its world is spoiled, which this marks.
func (o *optics) pixel(t kernel.Thread, s *shot, v *batch.View, f *film) (pixel, bool) {
	// A launch lasts as long as its slowest ray, and one among small things can take fifty times as long
	// as most. So the tops of all the images come last, since they mostly show sky or a ceiling.
	i, first, each := uint32(t.Index()), o.top, s.threads-o.top
	if i >= o.firstOfTops {
		i, first, each = i-o.firstOfTops, 0, o.top
	}
	world := s.firstWorld + int(i/each)
	x, y, inside := o.grid.Pixel(kernel.ThreadAt(int(first+i%each), int(s.threads)))
	w, sound := v.World(world)
	p := pixel{w, x, y, world*int(o.grid.Width*o.grid.Height) + int(y*o.grid.Width+x)}
	if inside && !sound {
		f.spoil(p.index)
	}
	return p, inside && sound
}

// look traces one sample of a pixel, and returns its colour if that is asked for. Sample 0 makes the other images.
//
// What a thread keeps during a walk costs it registers. So each image is written as soon as it
// is known, and the viewpoint is read again afterwards.
func (o *optics) look(p *pixel, s *shot, f *film, sample int32, color bool) kernel.Vec3 {
	direction, lit := o.grid.Direction(p.x, p.y, sample)
	from := p.world.Viewpoint()
	ray := from.Ray(kernel.Vec3{}, direction)
	ray.Origin, ray.Min, ray.Cull = from.Origin, o.nearClip, o.cull
	if direction.X > 0 && o.nearClip > 0 {
		ray.Min /= direction.X
	}
	hit := batch.Hit{Distance: nan()}
	if lit {
		hit = p.world.Trace(ray)
	}
	if sample == 0 && len(f.depth) > 0 {
		depth := hit.Distance
		if hit.Ok() {
			depth = o.depth.Measure(depth*direction.X, s.rand(2*p.index))
		}
		f.depth[p.index] = depth
	}
	described := sample == 0 && f.described
	var surface batch.Surface
	var instance uint32
	if hit.Ok() && (color || described) {
		surface = p.world.SurfaceAt(ray, hit)
		instance = surface.Shape + 1
	}
	if described {
		n, axes := surface.Shading, p.world.Viewpoint()
		f.describe(p.index, kernel.Vec3{X: n.Dot(axes.Forward), Y: n.Dot(axes.Left), Z: n.Dot(axes.Up)}, instance, surface.Label)
	}
	switch {
	case color && hit.Ok():
		return p.world.Shade(surface, p.world.Viewpoint().Forward, o.shadows)
	case color && !kernel.IsNaN(hit.Distance):
		return p.world.Sky(ray.Direction)
	}
	return kernel.Vec3{}
}

// develop writes the colour of a pixel.
func (o *optics) develop(p *pixel, s *shot, f *film, color kernel.Vec3) {
	color = color.Scale(255)
	r, g, b := uint8(color.X+0.5), uint8(color.Y+0.5), uint8(color.Z+0.5)
	if o.colorNoise > 0 {
		random := s.rand(2*p.index + 1)
		r, g, b = readout.AddNoise(r, o.colorNoise, &random), readout.AddNoise(g, o.colorNoise, &random), readout.AddNoise(b, o.colorNoise, &random)
	}
	*(*[3]uint8)(f.color[3*p.index:]) = [3]uint8{r, g, b}
}

func (f *film) spoil(pixel int) {
	if len(f.color) > 0 {
		*(*[3]uint8)(f.color[3*pixel:]) = [3]uint8{}
	}
	if len(f.depth) > 0 {
		f.depth[pixel] = nan()
	}
	f.describe(pixel, kernel.Vec3{X: nan(), Y: nan(), Z: nan()}, 0, 0)
}

// describe writes the images that tell of a pixel's surface.
func (f *film) describe(pixel int, normal kernel.Vec3, instance, label uint32) {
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
