package run

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/atrium-gpu/atrium/internal/format/mcap"
	"github.com/atrium-gpu/atrium/internal/sim/rig"
	"github.com/atrium-gpu/atrium/internal/sim/sink"
	"github.com/atrium-gpu/atrium/internal/sim/station"
)

// An archive keeps the frames that stations have encoded. For each it extends the
// recording, then the table of poses, and then gives the files their names, so that
// whenever the run is killed, a frame on disk is in the other two. With no folder it
// writes nothing.
//
// In a folder that holds earlier output, all of that stays staged until every sensor
// has a frame. Only then does the archive commit: it removes the earlier output, and
// puts its own in place.
type archive struct {
	dir     string
	folder  *sink.Folder
	summary *Summary
	shared  bool // other sensors may be writing into the folder too
	free    bool // files are numbered as they come, whatever frames were skipped

	recording *mcap.Writer
	messages  *topics         // where they go; nil if nowhere
	growing   []*sink.Growing // the recording and the tables of poses
	files     []io.Closer
	tracks    map[string]*track
	datasets  map[string]*dataset // by sensor

	committed bool
	staged    []func() error // places the files of a frame that came before the commit
	first     time.Time      // when the first of those came
	err       error          // why nothing more can be kept
}

// A track is one sensor's part of an archive.
type track struct {
	frames  *sink.Frames // nil if it has no files
	tables  []table
	kept    uint64
	packets *sink.Capture // nil unless they are kept
	awaited bool          // it is to have a frame, and has none yet
}

// A table is one of a sensor's, and its file.
type table struct {
	sink.Table
	file *sink.Growing
}

func (t *track) addRows(rows ...sink.Row) error {
	for _, table := range t.tables {
		var lines []byte
		for i := range rows {
			lines = table.Append(lines, &rows[i])
		}
		if err := table.file.Append(lines); err != nil {
			return err
		}
	}
	return nil
}

// patience is how long a free-running sensor that gives no frame, and no error
// either, can keep the others' frames staged.
const patience = 30 * time.Second

func openArchive(r *run) (a *archive, err error) {
	a = &archive{dir: r.Dir, summary: &r.summary, shared: r.guest, free: r.rig.Free, tracks: map[string]*track{}}
	if r.Node != nil {
		a.messages = newTopics(r.Node)
	}
	if r.Dir == "" {
		return a, nil
	}
	alone, recording := "", sink.RecordingFile
	if r.guest {
		alone = r.sensors[0].Name
		recording = alone + sink.RecordingSuffix
	}
	plan := sink.Plan{Staging: r.staging, Files: []string{sink.SummaryFile}}
	all := slices.Concat(r.sensors, r.imus)
	recorded := slices.ContainsFunc(all, func(s *rig.Sensor) bool { return s.Output.MCAP })
	if recorded {
		plan.Files = append(plan.Files, recording)
	}
	for _, s := range all {
		for _, table := range sink.Tables(s) {
			plan.Files = append(plan.Files, table.File(s))
		}
		if s.Output.Files && s.IMU() == nil {
			plan.Folders = append(plan.Folders, s.Name)
		}
	}
	for _, s := range r.sensors {
		plan.Files = append(plan.Files, datasetFiles(s)...)
	}
	plan.Files = append(plan.Files, packetFiles(r.sensors)...)
	if a.folder, err = sink.Claim(r.Dir, alone, plan); err != nil {
		return nil, err
	}
	if err := r.Shard.checkFolder(r.Dir); err != nil {
		a.folder.Close()
		return nil, err
	}
	if recorded {
		err = a.beginRecording(recording)
	}
	for _, s := range all {
		if err == nil {
			first, end := r.frames(s)
			err = a.beginTrack(s, first, end)
		}
	}
	if err == nil {
		err = cmp.Or(a.beginDatasets(r.sensors, r.catalog), a.beginPackets(r.sensors))
	}
	if err == nil && !a.folder.Used() {
		err = a.commit()
	}
	if err != nil {
		return nil, a.finish(err)
	}
	return a, nil
}

func (a *archive) grow(name string) (*sink.Growing, error) {
	file, err := a.folder.Grow(name)
	if err == nil {
		a.growing, a.files = append(a.growing, file), append(a.files, file)
	}
	return file, err
}

func (a *archive) beginRecording(name string) error {
	file, err := a.grow(name)
	if err != nil {
		return err
	}
	scratch, err := a.folder.Scratch()
	if err != nil {
		return err
	}
	a.files = append(a.files, scratch)
	if a.recording, err = mcap.NewWriter(file, scratch); err == nil {
		a.messages = newTopics(a.recording)
	}
	return err
}

func (a *archive) beginTrack(s *rig.Sensor, first, end uint64) error {
	t := &track{awaited: first < end && s.IMU() == nil}
	if a.tracks[s.Name] = t; s.Output.Files && s.IMU() == nil {
		t.frames = a.folder.Frames(s.Name, end)
	}
	for _, kind := range sink.Tables(s) {
		file, err := a.grow(kind.File(s))
		if err != nil {
			return err
		}
		t.tables = append(t.tables, table{kind, file})
		if err := file.Append([]byte(kind.Header)); err != nil {
			return err
		}
	}
	return nil
}

// add keeps a frame. After an error it keeps no more.
func (a *archive) add(s *rig.Sensor, report station.Report) error {
	if a.err != nil {
		return a.err
	} else if a.folder == nil {
		return a.record(&report.Encoded)
	}
	if err := a.keep(s, report); err != nil {
		a.err = fmt.Errorf("keeping frame %d of sensor %q: %w", report.Shot.Frame, s.Name, err)
	} else if !a.committed {
		a.err = a.commitIfSafe()
	}
	return a.err
}

func (a *archive) keep(s *rig.Sensor, report station.Report) error {
	t := a.tracks[s.Name]
	shot, suffixes, number := report.Shot, report.Encoded.Suffixes, report.Shot.Frame
	if a.free {
		number = t.kept
	}
	if t.frames != nil {
		if err := t.frames.Check(number, suffixes); err != nil {
			return err
		}
	}
	if err := a.record(&report.Encoded); err != nil {
		return err
	}
	if t.packets != nil {
		if err := t.packets.Add(&report.Encoded); err != nil {
			return err
		}
	}
	t.kept, t.awaited = t.kept+1, false
	if t.frames == nil {
		return nil
	}
	row := sink.Row{Number: number, Time: shot.Time, Pose: rig.During(shot, 0), End: rig.During(shot, s.Sweep()), Optical: report.HasLens}
	if err := t.addRows(row); err != nil {
		return err
	}
	place := func() error { return t.frames.Place(shot.Frame, number, suffixes) }
	if !a.committed {
		a.staged = append(a.staged, place)
	} else if err := place(); err != nil {
		return err
	}
	return a.datasets[s.Name].add(number, report)
}

func (a *archive) record(frame *sink.Encoded) error {
	for _, channel := range frame.Channels {
		if err := a.messages.Define(channel); err != nil {
			return err
		}
	}
	for _, chunks := range frame.Chunks() {
		if err := a.messages.Append(chunks); err != nil {
			return err
		}
	}
	return nil
}

// errEarlierKept is part of the error of a run that failed before it could commit.
var errEarlierKept = errors.New("the earlier output is kept")

func (a *archive) earlierKept() error {
	return fmt.Errorf("the run ended before it had a frame of every sensor, so %w in %s", errEarlierKept, a.dir)
}

// commitIfSafe commits once every sensor has a frame, and fails once one never will.
func (a *archive) commitIfSafe() error {
	if a.first.IsZero() {
		a.first = time.Now()
	}
	waiting := false
	for _, s := range a.summary.Sensors {
		if !a.tracks[s.Name].awaited {
			continue
		}
		if s.Error != "" {
			return a.earlierKept()
		}
		waiting = true
	}
	if waiting && (!a.free || time.Since(a.first) < patience) {
		return nil
	}
	return a.commit()
}

// commit replaces the earlier output with what is staged.
func (a *archive) commit() error {
	if err := a.folder.Check(); err != nil {
		return err
	}
	a.committed = true
	if err := a.folder.Clear(); err != nil {
		return err
	}
	for name := range a.tracks {
		if err := a.folder.Begin(name); err != nil {
			return err
		}
	}
	for _, file := range a.growing {
		if err := file.Place(); err != nil {
			return err
		}
	}
	for _, place := range a.staged {
		if err := place(); err != nil {
			return err
		}
	}
	a.staged = nil
	return a.summarize()
}

// finish closes the archive of a run that ended with err. It returns that, or
// else its own first error.
func (a *archive) finish(err error) error {
	if a.folder == nil {
		a.summary.conclude(err)
		return err
	}
	defer a.folder.Close()
	keep := func(next error) { err = cmp.Or(err, next) }
	if err == nil && !a.committed {
		keep(a.commit())
	}
	if a.committed {
		a.folder.EndStaging() // first, since a full disk then has room for the rest
	}
	for _, d := range a.datasets {
		keep(d.writer.Close())
	}
	if a.recording != nil {
		keep(a.recording.Close())
	}
	for _, file := range a.files {
		keep(file.Close())
	}
	if !a.committed && a.folder.Used() && !errors.Is(err, errEarlierKept) && !errors.Is(err, ErrInterrupted) {
		err = errors.Join(err, a.earlierKept())
	}
	if a.summary.conclude(err); a.committed {
		keep(a.summarize())
	}
	return err
}

// summarize writes run.json. In a shared folder it keeps the other sensors' entries.
func (a *archive) summarize() error {
	s := a.summary
	return a.folder.Replace(sink.SummaryFile, func(old []byte) ([]byte, error) {
		whole, before := *s, Summary{}
		if a.shared && json.Unmarshal(old, &before) == nil && before.Version == s.Version {
			others := slices.DeleteFunc(before.Sensors, func(o *SensorSummary) bool { return o == nil || o.Name == s.Sensors[0].Name })
			whole = s.including(others)
		}
		data, err := json.MarshalIndent(whole, "", "  ")
		return append(data, '\n'), err
	})
}
