package pyhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"path/filepath"
	"regexp"
	"unsafe"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/format/yamldoc"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/scene/batch"
	"github.com/atrium-gpu/atrium/sensor/batched"
)

// A host runs one batch. Python owns the arrays that go in and the frames that come out.
type host struct {
	client  *atrium.Client
	batch   *batch.Batch
	sensors map[string]*batched.Sensor
	held    map[string]*atrium.Buffer[byte]
	scratch *atrium.Buffer[uint32]
}

// An openRequest is followed by the bytes of the model's meshes, field by field, and then of its textures.
type openRequest struct {
	Socket, Device, Name string
	Worlds               int
	Model                batch.Model
	Meshes               []struct{ Positions, Normals, UVs, Triangles int }
	Textures             []struct{ Width, Height int }
}

func (r *openRequest) readArrays(attached io.Reader) (err error) {
	m := &r.Model
	for _, n := range r.Meshes {
		m.Meshes = append(m.Meshes, scene.Mesh{
			Positions: read[[3]float32](attached, n.Positions, &err), Normals: read[[3]float32](attached, n.Normals, &err),
			UVs: read[[2]float32](attached, n.UVs, &err), Triangles: read[[3]uint32](attached, n.Triangles, &err),
		})
	}
	for _, t := range r.Textures {
		pixels := read[byte](attached, 4*t.Width*t.Height, &err)
		m.Textures = append(m.Textures, &image.NRGBA{Pix: pixels, Stride: 4 * t.Width, Rect: image.Rect(0, 0, t.Width, t.Height)})
	}
	return err
}

func (h *host) open(ctx context.Context, r *openRequest) (err error) {
	if h.client, err = atrium.OpenWith(ctx, atrium.Options{Socket: r.Socket, Device: r.Device, Name: r.Name, RequireServer: true}); err != nil {
		return serverError{err}
	}
	h.sensors, h.held = map[string]*batched.Sensor{}, map[string]*atrium.Buffer[byte]{}
	if h.batch, err = batch.New(ctx, h.client, &r.Model, r.Worlds); err == nil {
		h.scratch, err = atrium.Make[uint32](h.client, 1, atrium.DeviceOnly)
	}
	return err
}

// claimDevice queues a trifle of work. A GPU takes 0.14 ms to turn from Python's
// context to the server's, and so does that while the step is still on its way.
func (h *host) claimDevice() {
	if h.scratch != nil {
		_ = atrium.Fill(h.batch.Flow(), h.scratch.Slice(), 0) // if this fails, so does the step
	}
}

// read returns the next n values, and keeps the first error.
func read[T any](r io.Reader, n int, first *error) []T {
	values := make([]T, n)
	_, err := io.ReadFull(r, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), n*int(unsafe.Sizeof(*new(T)))))
	*first = cmp.Or(*first, err)
	return values
}

func (h *host) close() {
	if h.client != nil {
		h.client.Close() // which releases all that it holds
	}
}

func (h *host) hold(name string) error {
	buffer, err := atrium.Lookup[byte](h.client, name)
	if err == nil {
		h.held[name] = buffer
	}
	return err
}

// floats returns an array that is held, or nil if there is no name.
func (h *host) floats(name string) []float32 {
	if name == "" {
		return nil
	}
	bytes := h.held[name].Slice()
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/4)
}

type sensorRequest struct {
	Name     string
	Settings string // YAML
	Folder   string // of the files that they name
	Seed     uint64
	Mount    batch.Mount
}

// placeInSettings is a line and a column of text that the user never wrote.
var placeInSettings = regexp.MustCompile(`(?m)^settings[:0-9]*: `)

func (h *host) addSensor(r *sensorRequest) (reply, error) {
	settings, err := yamldoc.Parse("settings", []byte(r.Settings))
	if err != nil {
		return reply{}, err
	}
	var common struct {
		Type string `yaml:"type"`
	}
	if kind, ok := settings.Get("type"); ok {
		_ = kind.Decode(&common.Type) // what is no word is refused below
	}
	decoder := yamldoc.Decoder{File: func(name string) (string, error) {
		if filepath.IsAbs(name) {
			return name, nil
		}
		return filepath.Join(r.Folder, name), nil
	}}
	decode := func(cfg any) error {
		if err := decoder.Decode(settings, &common, cfg); err != nil {
			return errors.New(placeInSettings.ReplaceAllString(err.Error(), ""))
		}
		return nil
	}
	var s *batched.Sensor
	switch common.Type {
	case "camera":
		s, err = build(h, r, decode, batched.CameraDefaults(), batched.NewCamera)
	case "lidar":
		s, err = build(h, r, decode, batched.LidarDefaults(), batched.NewLidar)
	case "height_scan":
		s, err = build(h, r, decode, batched.HeightScanDefaults(), batched.NewHeightScan)
	default:
		err = fmt.Errorf("type: %q is not one of camera, lidar, height_scan", common.Type)
	}
	if err != nil {
		return reply{}, fmt.Errorf("sensor %q: %w", r.Name, err)
	}
	h.sensors[r.Name] = s
	return reply{Outputs: s.Outputs(), Bytes: s.FrameBytes(), Warnings: s.Warnings}, nil
}

func build[C any](h *host, r *sensorRequest, decode func(any) error, cfg C,
	create func(*batch.Batch, string, uint64, C, batch.Mount) (*batched.Sensor, error),
) (*batched.Sensor, error) {
	if err := decode(&cfg); err != nil {
		return nil, err
	}
	return create(h.batch, r.Name, r.Seed, cfg, r.Mount)
}

func (h *host) removeSensor(name string) {
	if s := h.sensors[name]; s != nil {
		s.Close()
		delete(h.sensors, name)
	}
}

// A stepRequest names the arrays that a step uses. The host lets go of those in Release.
type stepRequest struct {
	State struct {
		Positions, Rotations, Colors, Sizes          string
		LightPositions, LightDirections, LightColors string
	}
	Sensors map[string]struct{ Frame, Positions, Rotations string }
	Release []string
}

func (h *host) step(ctx context.Context, r *stepRequest) ([]int, error) {
	for _, name := range r.Release {
		if buffer := h.held[name]; buffer != nil {
			buffer.Release()
			delete(h.held, name)
		}
	}
	for name, arrays := range r.Sensors {
		m := h.sensors[name].Mount
		m.Positions, m.Rotations = h.floats(arrays.Positions), h.floats(arrays.Rotations)
	}
	s := &r.State
	launched := h.batch.Pose(batch.State{
		Positions: h.floats(s.Positions), Rotations: h.floats(s.Rotations), Colors: h.floats(s.Colors), Sizes: h.floats(s.Sizes),
		LightPositions: h.floats(s.LightPositions), LightDirections: h.floats(s.LightDirections), LightColors: h.floats(s.LightColors),
	})
	for name, arrays := range r.Sensors {
		if launched == nil {
			launched = h.sensors[name].Capture(h.held[arrays.Frame].Slice())
		}
	}
	spoiled, err := h.batch.Wait(ctx)
	return spoiled, cmp.Or(err, launched)
}
