// Package depth turns what a camera's rays found into what a real stereo or time-of-flight camera reports.
package depth

import (
	"cmp"
	"math"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/internal/readout"
	"github.com/atrium-gpu/atrium/sensor/lens"
)

//go:generate go run github.com/atrium-gpu/atrium/cmd/atrium-gen

// Settings are those of the camera's DepthSensor, which it has checked.
type Settings struct {
	Stereo               bool
	Parallax             float32 // the baseline times the focal length: disparity in pixels at 1 m
	DisparityNoise, Step float32
	NoisePerMetre        float32
	Scale                float32
	Patch                float32
	Edge                 int32
	MinAlbedo            float32
	Limits               readout.Depth
}

// A Model holds a depth sensor's settings and memory.
type Model struct {
	settings   Settings
	grid       lens.Grid
	extinction float32

	// nearest is the view from the other end of the baseline: the bits of the greatest disparity at each pixel.
	nearest []uint32
	// lattice has two Gaussian numbers at each corner of the patches, for the error and for the holes.
	lattice [][2]float32
	across  int32
}

// New returns a model whose memory belongs to b, whose Err reports a failure to get it.
func New(b *sensor.Base, grid lens.Grid, s Settings) *Model {
	across, down := int(float32(grid.Width)/s.Patch)+2, int(float32(grid.Height)/s.Patch)+2
	return &Model{
		settings: s, grid: grid, across: int32(across),
		nearest: sensor.Scratch[uint32](b, int(grid.Width*grid.Height)), lattice: sensor.Scratch[[2]float32](b, across*down),
	}
}

// Launch queues the kernels that fill depths, through air with an extinction for a metre.
func (m *Model) Launch(f *atrium.Flow, p sensor.Viewpoint, extinction float32, targets []readout.Target, depths []float32) error {
	m.extinction = extinction
	return cmp.Or(
		atrium.Fill(f, m.nearest, 0), launchDraw(f, len(m.lattice), p, m.lattice),
		launchProject(f, len(targets), *m, targets), launchMeasure(f, len(targets), p, *m, targets, depths),
	)
}

//atrium:kernel
func draw(t kernel.Thread, p sensor.Viewpoint, lattice [][2]float32) {
	const taken = 3 // the camera has the indices from -2 up
	random := p.Rand(-taken - t.Index())
	lattice[t.Index()] = [2]float32{random.Normal(), random.Normal()}
}

// noise returns two Gaussian numbers that change smoothly over a patch.
func (m *Model) noise(x, y int32) (first, second float32) {
	u, v := float32(x)/m.settings.Patch, float32(y)/m.settings.Patch
	corner := int32(v)*m.across + int32(u)
	u, v = u-kernel.Floor(u), v-kernel.Floor(v)
	var squares float32
	for i, weight := range [4]float32{(1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v} {
		at := m.lattice[corner+int32(i%2)+int32(i/2)*m.across]
		first, second, squares = first+float32(weight*at[0]), second+float32(weight*at[1]), squares+float32(weight*weight)
	}
	return first / kernel.Sqrt(squares), second / kernel.Sqrt(squares)
}

// seen reports whether a target is a surface in front of the camera.
func seen(t readout.Target) bool { return t.Depth > 0 && kernel.IsFinite(t.Depth) }

// project finds the nearest surface at each pixel of the other view, which lies to the right.
//
//atrium:kernel
func project(t kernel.Thread, m Model, targets []readout.Target) {
	pixel := int32(t.Index())
	if target, x := targets[pixel], pixel%m.grid.Width; seen(target) {
		disparity := m.settings.Parallax / target.Depth
		if there := float32(x) - disparity; there >= 0 { // two pixels, so that a slanted surface has no gaps
			kernel.AtomicMax(&m.nearest[pixel-x+int32(there)], math.Float32bits(disparity))
			kernel.AtomicMax(&m.nearest[pixel-x+min(int32(there)+1, m.grid.Width-1)], math.Float32bits(disparity))
		}
	}
}

// shadowed reports whether the other end of the baseline cannot see a pixel's surface.
func (m *Model) shadowed(pixel, x int32, disparity float32) bool {
	there := float32(x) - disparity
	if there < 0 {
		return m.settings.Stereo // it is off the other image; a lamp's light is wider
	}
	const margin = 1.5 // pixels, which a surface's own slant stays within
	return math.Float32frombits(m.nearest[pixel-x+int32(there+0.5)]) > disparity+margin
}

// beyondEdge returns a target near a pixel that lies on another surface, or the pixel's own.
func (m *Model) beyondEdge(targets []readout.Target, x, y int32) readout.Target {
	const jump = 0.1 // of the depth
	own, e := targets[y*m.grid.Width+x], m.settings.Edge
	for _, step := range [4][2]int32{{-e, 0}, {e, 0}, {0, -e}, {0, e}} {
		other := targets[min(max(y+step[1], 0), m.grid.Height-1)*m.grid.Width+min(max(x+step[0], 0), m.grid.Width-1)]
		if kernel.Abs(other.Depth-own.Depth) > jump*kernel.Min(own.Depth, other.Depth) {
			return other
		}
	}
	return own
}

//atrium:kernel
func measure(t kernel.Thread, p sensor.Viewpoint, m Model, targets []readout.Target, depths []float32) {
	pixel, s := int32(t.Index()), &m.settings
	target, x, y := targets[pixel], pixel%m.grid.Width, pixel/m.grid.Width
	depth := target.Depth
	if seen(target) && depth >= s.Limits.Min && depth <= s.Limits.Max {
		if depth = m.read(targets, x, y); !kernel.IsFinite(depth) {
			depths[pixel] = depth // as it is: arithmetic would give a NaN other bits on a GPU
			return
		}
		depth *= s.Scale
	}
	depths[pixel] = s.Limits.Measure(depth, p.Rand(2*int(pixel)))
}

// read returns the depth of a pixel that sees a surface, or NaN for a hole.
func (m *Model) read(targets []readout.Target, x, y int32) float32 {
	hole, s, pixel := math.Float32frombits(0x7fc00000), &m.settings, y*m.grid.Width+x
	target, other := targets[pixel], m.beyondEdge(targets, x, y)
	err, luck := m.noise(x, y)
	depth, disparity := target.Depth, s.Parallax/target.Depth
	light := target.Albedo * kernel.Exp(-2*m.extinction*target.Distance)
	if !s.Stereo { // which has the room's light to match by, where its own is faint
		light /= target.Distance * target.Distance
	}
	const ragged = 0.3 // the deviation of the logarithm of the least light, which frays a hole's rim
	if light <= s.MinAlbedo*kernel.Exp(ragged*luck) || m.shadowed(pixel, x, disparity) {
		return hole
	}
	if !s.Stereo {
		if other.Depth != depth && seen(other) { // a flying pixel, which gets light from both surfaces
			share := 0.5 / (1 + kernel.Exp(2*luck))
			depth += share * (other.Depth - depth)
		}
		return kernel.Max(depth+err*s.NoisePerMetre/kernel.Sqrt(light), 0)
	}
	disparity += err * (s.DisparityNoise + s.NoisePerMetre*disparity)
	if s.Step > 0 {
		disparity = s.Step * kernel.Round(disparity/s.Step)
	}
	if disparity <= 0 || other.Depth != depth {
		return hole
	}
	return s.Parallax / disparity
}

// Millimetres rounds depths to 16 bits. What does not fit is 0.
//
//atrium:kernel
func Millimetres(t kernel.Thread, depths []float32, out []uint16) {
	out[t.Index()] = 0
	if mm := depths[t.Index()]*1000 + 0.5; mm >= 1 && mm < math.MaxUint16+1 {
		out[t.Index()] = uint16(mm)
	}
}
