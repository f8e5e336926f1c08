package camera

import (
	"cmp"
	"context"
	"hash/fnv"
	"math"
	"slices"
	"strings"

	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/camera/internal/develop"
	"github.com/atrium-gpu/atrium/sensor/camera/internal/path"
)

// A photo makes the outputs of path tracing. Those of geometry still come from the fast camera's kernel.
type photo struct {
	renderer *path.Renderer
	film     *develop.Film
	outputs  develop.Outputs
	darkRaw  uint16   // the highest raw level that counts as black
	warnings []string // of the lens
	middle   int64    // nanoseconds from the start of a frame to its middle
}

// addPhoto takes the colour over from the fast camera, and adds the outputs that only path tracing has.
func (s *Sensor) addPhoto(cfg Config, name string, seed uint64) {
	out := develop.Outputs{Color: s.film.color}
	s.film.color = nil
	for _, output := range cfg.Produce {
		if pattern, raw := strings.CutPrefix(output, "bayer_"); raw {
			out.Raw = addImage[uint16](s, output, 1)
			for i, letter := range pattern {
				out.Mosaic[i] = int32(strings.IndexRune("rgb", letter))
			}
		} else if output == "radiance" {
			out.Radiance = addImage[float32](s, output, 3)
		}
	}
	if len(out.Color)+len(out.Raw)+len(out.Radiance) == 0 {
		return
	}
	in, chip, open := s.frame.Intrinsics, cfg.Chip, cfg.ExposureTime/1000
	serial := fnv.New64a()
	serial.Write([]byte(name))
	settings := develop.Settings{
		Exposure: cfg.Exposure, AutoExposure: cfg.AutoExposure, SRGB: s.optics.srgb, ColorNoise: s.optics.colorNoise,
		Chip: develop.Chip{
			Noisy: cfg.Noise, Gain: float32(chip.Gain), Black: float32(chip.BlackLevel), Top: float32(int(1)<<chip.Bits - 1),
			Saturation: float32(chip.Saturation), ReadNoise: float32(chip.ReadNoise), DarkCharge: float32(chip.DarkCurrent * open),
			DSNU: float32(chip.DSNU), PRNU: float32(chip.PRNU), Seed: seed ^ serial.Sum64(),
		},
	}
	if cfg.Denoise {
		settings.Samples = cfg.Samples
	}
	s.photo = &photo{
		film: develop.New(s.base, in.Width, in.Height, settings, out), outputs: out, darkRaw: uint16(chip.BlackLevel + darkShare*float64(settings.Chip.Top)),
		warnings: s.frame.Warnings, middle: int64((cfg.Readout + cfg.ExposureTime) / 2 * 1e6),
	}
	s.photo.renderer = path.New(s.client, s.base, in, s.optics.grid, s.photo.film.Picture, path.Settings{
		Samples: cfg.Samples, Bounces: cfg.Bounces, RowTime: float64(s.optics.rowTime), OpenTime: open,
		Aperture: cfg.Aperture, Focus: cfg.Focus, Vignetting: cfg.Vignetting,
	})
}

// lights returns the fast camera's sun, and an even sky for its ambient light.
func (o *optics) lights() []scene.Light {
	white := kernel.Vec3{X: 1, Y: 1, Z: 1}
	return []scene.Light{
		{Kind: scene.SunLight, Color: white.Scale(math.Pi * o.sun), Direction: geom.FromVec3(o.toSun.Neg()).Array()},
		{Kind: scene.SkyLight, Color: white.Scale(o.ambient)},
	}
}

// finishPhoto is [sensor.Base.Finish], with the photo's kernels before it.
func (s *Sensor) finishPhoto(ctx context.Context, v *scene.Version, shot sensor.Shot, p sensor.Viewpoint, launched error) error {
	lights, warnings := v.Lights(shot.Time+s.photo.middle), s.photo.warnings
	if len(lights) == 0 {
		lights = s.optics.lights()
	} else if shot.Daylight != nil {
		warnings = append(slices.Clip(warnings), "the scene has lights of its own, so changes to the camera's sun and ambient light do not show")
	}
	more, err := s.photo.renderer.Launch(ctx, v, lights, shot.Pose.Position, p)
	random := p.Rand(-2)
	if err := s.base.Finish(ctx, cmp.Or(launched, err, s.photo.film.Launch(random.Uint64(), s.optics.haze, s.targets))); err != nil {
		return err
	}
	s.frame.Rays, s.frame.Warnings = s.photo.renderer.Rays(), slices.Concat(warnings, more)
	if s.photo.isBlack() {
		s.frame.Warnings = append(s.frame.Warnings, `the picture is black. Walls cast shadows, so a closed room needs a lamp in its open space; `+
			`add one to "lights", or raise "exposure" if the light is only dim`)
	}
	return nil
}

// A picture counts as black up to this share of white, which leaves room for a chip's noise.
const (
	darkShare = 0.002
	darkSRGB  = 7
)

// isBlack reports whether the last frame shows nothing. It reads only as far as the first lit pixel.
func (p *photo) isBlack() bool {
	return !exceeds(p.outputs.Color, darkSRGB) && !exceeds(p.outputs.Raw, p.darkRaw) && !exceeds(p.outputs.Radiance, 0)
}

func exceeds[T cmp.Ordered](image []T, level T) bool {
	return slices.ContainsFunc(image, func(v T) bool { return v > level })
}

func (f *film) empty() bool {
	return len(f.color)+len(f.depth)+len(f.normals)+len(f.instance)+len(f.label)+len(f.targets) == 0
}
