// Package run runs a rig: it publishes the scene once, starts a process for
// each sensor, keeps their time, and gathers what they report.
package run

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/display"
	"github.com/atrium-gpu/atrium/internal/runtime/control"
	"github.com/atrium-gpu/atrium/internal/sim/rig"
	"github.com/atrium-gpu/atrium/internal/sim/ros2"
	"github.com/atrium-gpu/atrium/internal/sim/sink"
	"github.com/atrium-gpu/atrium/internal/sim/station"
	"github.com/atrium-gpu/atrium/internal/sim/truth"
	"github.com/atrium-gpu/atrium/scene"
)

// Options say how to run a rig.
type Options struct {
	// Dir is the output folder. With none, nothing is written, and the rig must
	// ask for no files and no recording.
	Dir string
	// Devices is the list of the server's devices that the sensors are spread
	// over. The default is all of them.
	Devices string
	// Log takes progress, warnings and what the sensors print. It may be nil.
	Log io.Writer
	// FailFast stops the run when a sensor fails. Otherwise the others finish first.
	FailFast bool
	// Shard is the part of the frames to take.
	Shard Shard
	// Node takes the messages of a rig that is live, in place of a folder. It is of no use after the run.
	Node *ros2.Node
	// Taken, if not nil, is called after each frame, by one goroutine at a time.
	Taken func(s *SensorSummary, elapsed time.Duration)
}

// ErrInterrupted is the error of a run whose context ended.
var ErrInterrupted = errors.New("interrupted")

// startLimit is long enough for a command that first compiles its program.
const startLimit = 5 * time.Minute

type run struct {
	Options
	client   *atrium.Client
	rig      *rig.Rig
	sensors  []*rig.Sensor // those that have a station
	imus     []*rig.Sensor
	scene    string
	guest    bool       // the scene is somebody else's
	world    *rig.World // nil for a guest
	tree     *rig.Tree
	staging  string // where stations write files, for the archive to name
	log      *console
	catalog  catalog
	members  []*member
	reserver *control.Client // holds the names that frames are published under; nil if there are none
	abort    context.CancelCauseFunc
	posing   sync.Mutex // held to commit the world and, after mu, to change its paths

	mu       sync.Mutex // guards the rest, and the members' summaries
	summary  Summary
	archive  *archive
	truth    *truth.Log
	progress uint64 // frames taken or skipped
	total    uint64
}

// A member is one sensor of a run.
type member struct {
	*process
	summary *SensorSummary
	warned  map[string]bool
	memory  uint64 // how many earlier frames a frame depends on
}

// Run runs every sensor of a rig against the rig's scene. It leaves no process
// and no name behind. The summary is nil if the run failed before its first frame.
func Run(ctx context.Context, c *atrium.Client, r *rig.Rig, options Options) (*Summary, error) {
	name := "run-" + strings.ToLower(rand.Text()[:10])
	whole := &run{Options: options, client: c, rig: r, scene: name}
	for _, s := range r.Sensors {
		if s.IMU() != nil {
			whole.imus = append(whole.imus, s)
		} else {
			whole.sensors = append(whole.sensors, s)
		}
	}
	return whole.run(ctx)
}

// Sense is like Run for one sensor of a rig and a scene that is already published.
func Sense(ctx context.Context, c *atrium.Client, r *rig.Rig, sensor, sceneName string, options Options) (*Summary, error) {
	s, err := r.Sensor(sensor)
	if err != nil {
		return nil, err
	}
	return (&run{Options: options, client: c, rig: r, sensors: []*rig.Sensor{s}, scene: sceneName, guest: true}).run(ctx)
}

func (r *run) run(parent context.Context) (*Summary, error) {
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	r.abort, r.log = abort, newConsole(r.Log)
	defer r.log.erase()
	defer r.release()

	if err := r.prepare(ctx); err != nil {
		if parent.Err() != nil {
			err = ErrInterrupted
		}
		return nil, err
	}
	began := time.Now()
	stop := context.AfterFunc(ctx, r.stop)
	r.takeFrames(ctx)
	stop()
	r.finishTruth(ctx)
	r.summary.Seconds = time.Since(began).Seconds()

	var err error
	from, to := r.Shard.span(r.rig.Duration)
	for i, spec := range slices.Concat(r.sensors, r.imus) {
		s := r.summary.Sensors[i]
		reached := spec.Schedule(0).Offset(s.next())
		s.Duration, s.whole = (min(reached, to) - from).Seconds(), reached >= to
	}
	for _, m := range r.members {
		if m.summary.Error != "" {
			err = errors.Join(err, m.blame(m.err))
		}
	}
	if cause := context.Cause(ctx); parent.Err() != nil {
		err = errors.Join(ErrInterrupted, err)
	} else if cause != errFailFast {
		err = errors.Join(cause, err)
	}
	return &r.summary, r.archive.finish(err)
}

// prepare does all that comes before the first frame. It touches the output
// folder last, so that a mistake in the rig costs no earlier results.
func (r *run) prepare(ctx context.Context) (err error) {
	if r.rig.Free && r.Shard.Count > 1 {
		return fmt.Errorf(`%s has "timing: free", whose frames depend on the wall clock; only a lock-step run has shards`, r.rig.File)
	}
	if err := r.reserveNames(ctx); err != nil {
		return err
	}
	r.staging = sink.Staging(r.Dir)
	if err := r.startAndLoad(ctx); err != nil {
		return err
	}
	starting, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for _, m := range r.members {
		ready, err := m.answer(starting)
		if errors.Is(err, context.DeadlineExceeded) {
			return m.blame(fmt.Errorf("it has not started after %v; its program must call Main of package sensor/run", startLimit))
		} else if err != nil {
			return err
		}
		m.summary.PID, m.summary.Device, m.memory = ready.PID, ready.Device, uint64(ready.Memory)
	}
	// Only now is there a name, and every station would remove it if the run died.
	if !r.guest {
		if err := r.world.Commit(0); err != nil {
			return err
		}
	}
	if err := r.describeScene(ctx); err != nil {
		return err
	}
	if r.archive, err = openArchive(r); err == nil {
		r.beginTruth()
	}
	return err
}

// startAndLoad starts the sensors' processes and loads the world. The processes
// start first, to get ready meanwhile, unless the world has something to tell them.
func (r *run) startAndLoad(ctx context.Context) (err error) {
	if r.guest {
		if s := r.sensors[0]; s.IgnoresByPattern() {
			return s.Errorf("ignore", "this marks objects of the scene, so it needs a scene of the rig's own; use near_clip")
		}
		for _, warning := range r.rig.Warnings {
			r.log.printf("warning: %s", warning)
		}
		if r.tree, err = r.rig.GuestTree(r.sensors[0]); err != nil {
			return err
		}
		return r.startAll()
	}
	late := r.rig.BindsSensors()
	if !late {
		if err := r.startAll(); err != nil {
			return err
		}
	}
	if r.world, err = r.rig.NewWorld(ctx, r.client, r.scene); err != nil {
		return err
	}
	r.tree = r.world.Tree
	for _, warning := range r.world.Warnings {
		r.log.printf("warning: %s", warning)
	}
	if late {
		return r.startAll()
	}
	return nil
}

func (r *run) startAll() error {
	socket, err := filepath.Abs(r.client.Socket())
	if err != nil {
		return err
	}
	env := []string{"ATRIUM_SOCKET=" + socket, "ATRIUM_DEVICE=" + cmp.Or(r.Devices, "auto")}
	for _, s := range r.sensors {
		p, err := start(s, station.Job{
			Protocol: station.Protocol, Spec: r.rig.Pack(s), Seed: r.rig.Seed, Start: r.rig.Start, Frames: r.rig.Frames(s),
			Scene: r.scene, Guest: r.guest, Live: r.rig.Live, Dir: r.staging, Number: len(r.members),
		}, env, r.log)
		if err != nil {
			return fmt.Errorf("sensor %q: %w", s.Name, err)
		}
		m := &member{process: p, summary: &SensorSummary{Name: s.Name, Type: s.Type, Status: statusRunning, Rate: s.Rate}, warned: map[string]bool{}}
		r.members, r.summary.Sensors = append(r.members, m), append(r.summary.Sensors, m.summary)
		first, end := r.frames(s)
		m.summary.First, r.total = first, r.total+end-first
	}
	for _, s := range r.imus {
		first, _ := r.frames(s)
		r.summary.Sensors = append(r.summary.Sensors, &SensorSummary{Name: s.Name, Type: s.Type, Status: statusRunning, Rate: s.Rate, First: first})
	}
	return nil
}

// describeScene has every station hold the first version, and sums it up.
func (r *run) describeScene(ctx context.Context) error {
	v, err := scene.Open(ctx, r.client, r.scene)
	if err != nil {
		return err
	}
	defer v.Release()
	for _, s := range r.sensors {
		if _, ok := v.Find(s.Mount); s.Mount != "" && !ok {
			return s.Errorf("mount", "scene %q has no object %.80q", r.scene, s.Mount)
		}
	}
	if !r.guest {
		for _, warning := range r.world.Blind(v) {
			r.log.printf("warning: %s", warning)
		}
	}
	if r.catalog, err = r.newCatalog(v); err != nil {
		return err
	}
	for _, m := range r.members {
		m.order(station.Order{Verb: station.Hold})
	}
	for _, m := range r.members {
		held, err := m.answer(ctx)
		if err != nil {
			return err
		}
		m.summary.SceneAddress = fmt.Sprintf("%#x", held.Address)
	}
	s := &r.summary
	s.Version, s.Status, s.Device, s.Timing = summaryVersion, statusRunning, r.client.Device().Name, "lockstep"
	s.Seed, s.Start, s.Shard = r.rig.Seed, r.rig.Start, r.Shard
	s.SceneBytes, s.Triangles = v.Bytes(), v.Info().Triangles
	if r.rig.Free {
		s.Timing = "free"
	}
	r.log.printf("%s triangles on %s; %s", display.Grouped(int64(s.Triangles)), s.Device, display.Count(len(s.Sensors), "sensor"))
	return nil
}

func (r *run) stop() {
	for _, m := range r.members {
		m.stop()
	}
}

// release ends what is left of the processes, and removes the run's names.
func (r *run) release() {
	r.stop()
	for _, m := range r.members {
		for range m.taken {
			continue
		}
		if m.spec.Publish != "" && r.archive != nil {
			_ = r.client.Remove(m.spec.Publish) // it may have published nothing
		}
	}
	if r.world != nil {
		_ = r.client.Remove(r.scene) // a station may have been first
		r.world.Close()
	}
	r.freeNames()
}
