// Package sink turns sensors' frames into files and a recording, and keeps the
// folder that they go into.
//
// The work has two sides. A station's [Encoder] does all that is costly: it copies a
// frame once, and on all cores writes its files into a staging folder and compresses
// its messages into chunks. The run has the [Folder]. In order, it appends the chunks
// to the recording, writes the frame's pose, and only then gives the files their names.
package sink

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/atrium-gpu/atrium/internal/format/mcap"
	"github.com/atrium-gpu/atrium/internal/format/ros"
	"github.com/atrium-gpu/atrium/internal/sim/rig"
	"github.com/atrium-gpu/atrium/sensor"
)

// A Target tells a station where its frames go.
type Target struct {
	Staging string // the run's staging folder
	Number  int    // the sensor's among those of the recording, from 0
	Live    bool   // its messages are published at once, so none is compressed
}

// An Encoder encodes one sensor's frames.
type Encoder struct {
	target   Target
	sensor   *rig.Sensor
	output   rig.Output
	channels map[string]mcap.Channel // by topic
}

// NewEncoder returns the encoder of a sensor's frames.
func NewEncoder(s *rig.Sensor, target Target) *Encoder {
	return &Encoder{target: target, sensor: s, output: s.Output, channels: map[string]mcap.Channel{}}
}

// Encoded is a frame that is ready for the run. Its chunks are large, and travel
// beside it as plain bytes: see [Encoded.Chunks] and [Encoded.ReadChunks].
type Encoded struct {
	Suffixes  []string       // of its staged files
	Channels  []mcap.Channel // that it is the first to use
	Annotated *Annotated     // nil unless the sensor writes a COCO file
	Size      int            // of its chunks

	Pcap, Metadata []byte // a lidar's packets as records, and what its driver needs

	chunks [][]byte
}

// Chunks returns the frame's part of the recording. It is valid until Release.
func (e *Encoded) Chunks() [][]byte { return e.chunks }

// ReadChunks reads what Chunks gave in another process.
func (e *Encoded) ReadChunks(r io.Reader) error {
	if e.Size <= 0 {
		return nil
	}
	e.chunks = [][]byte{borrow(e.Size)}
	_, err := io.ReadFull(r, e.chunks[0])
	return err
}

// Release gives up the chunks' memory.
func (e *Encoded) Release() {
	for _, chunk := range e.chunks {
		giveBack(chunk)
	}
	e.chunks = nil
}

// Encode starts on a frame that has passed [Check], and is done with the frame's own
// memory when it returns. The function that it returns waits for the outcome, and must
// be called once. Frames must be started in order, by one goroutine.
func (e *Encoder) Encode(shot sensor.Shot, frame *sensor.Frame) (wait func() (Encoded, error)) {
	var out Encoded
	if e.output.Packets {
		sent := addressedTo(e.output.UDP, *frame.Packets)
		out.Pcap, out.Metadata = pcapRecords(shot, frame, sent.Port), sent.Metadata
	}
	if e.output.HasPackets() {
		frame = withoutPackets(frame)
	}
	if !e.output.Files && !e.output.MCAP {
		return func() (Encoded, error) { return out, nil }
	}
	frame = clone(frame)
	var chunks []mcap.Chunk
	var files []File
	if e.output.MCAP {
		var err error
		if chunks, out.Channels, err = e.chunks(shot, frame); err != nil {
			return func() (Encoded, error) { return Encoded{}, fmt.Errorf("frame %d: %w", shot.Frame, err) }
		}
	}
	if e.output.Files {
		files = Files(frame, e.output.Clouds)
	}

	var tasks sync.WaitGroup
	out.chunks = make([][]byte, len(chunks))
	for i, c := range chunks {
		tasks.Go(func() { out.chunks[i] = c.Append(borrow(c.Bound())[:0]) })
	}
	if e.output.COCO {
		tasks.Go(func() { out.Annotated = annotate(frame) })
	}
	failures := make([]error, len(files))
	for i, file := range files {
		out.Suffixes = append(out.Suffixes, file.Suffix)
		tasks.Go(func() { failures[i] = e.stage(shot.Frame, i, file) })
	}
	go func() { // now, and not when the frame's turn comes
		tasks.Wait()
		for _, o := range frame.Outputs {
			giveBack(o.Data)
		}
	}()
	return func() (Encoded, error) {
		tasks.Wait()
		for _, chunk := range out.chunks {
			out.Size += len(chunk)
		}
		return out, cmp.Or(failures...)
	}
}

// clone returns a copy of a frame's outputs that outlives the sensor's next capture.
// The sensor waits for this, so a large output is copied by several cores.
func clone(f *sensor.Frame) *sensor.Frame {
	const piece = 2 << 20
	var copies sync.WaitGroup
	defer copies.Wait()
	outputs := slices.Clone(f.Outputs)
	for i, from := range f.Outputs {
		o := &outputs[i]
		o.Data, o.Shape, o.Fields = borrow(len(from.Data)), slices.Clone(from.Shape), slices.Clone(from.Fields)
		at := 0
		for ; len(o.Data)-at > piece; at += piece {
			to, part := o.Data[at:], from.Data[at:at+piece]
			copies.Go(func() { copy(to, part) })
		}
		copy(o.Data[at:], from.Data[at:])
	}
	return &sensor.Frame{Outputs: outputs, Intrinsics: f.Intrinsics, Scan: f.Scan} // those two are encoded at once
}

func (e *Encoder) stage(frame uint64, i int, file File) error {
	f, err := os.Create(stagedFile(e.target.Staging, e.sensor.Name, frame, i))
	if err == nil {
		err = file.Write(f)
		err = cmp.Or(err, f.Close())
	}
	return naming(err, filepath.Join(e.sensor.Name, fileName(frame, file.Suffix)))
}

// previewOutput is the name of an output that only pictures the others, for people.
const previewOutput = "preview"

// chunks groups a frame's messages. A large one has a chunk of its own, so that
// cores share the work, and a reader of the other topics need not unpack it.
func (e *Encoder) chunks(shot sensor.Shot, frame *sensor.Frame) (chunks []mcap.Chunk, fresh []mcap.Channel, err error) {
	const large = 64 << 10
	recorded := *frame
	if !e.output.RecordPreviews {
		recorded.Outputs = slices.DeleteFunc(slices.Clone(frame.Outputs), func(o sensor.Output) bool { return o.Name == previewOutput })
	}
	messages, err := Messages(e.sensor, shot, &recorded)
	if err != nil {
		return nil, nil, err
	}
	empty := mcap.Chunk{Time: uint64(ros.Stamp(shot.Time)), Sequence: uint32(shot.Frame), Plain: e.target.Live}
	chunks = []mcap.Chunk{empty} // for the small ones
	for i, m := range messages {
		channel, known := e.channels[m.Topic.Name]
		if !known {
			if channel, err = e.newChannel(m.Topic); err != nil {
				return nil, nil, err
			}
			fresh = append(fresh, channel)
		} else if channel.Topic != m.Topic {
			return nil, nil, fmt.Errorf("topic %q is already recorded with another type, as %s", channel.Name, channel.Schema.Name)
		}
		if slices.ContainsFunc(messages[:i], func(other Message) bool { return other.Topic.Name == m.Topic.Name }) {
			return nil, nil, fmt.Errorf("two of its outputs have the topic %s", m.Topic.Name)
		}
		chunk := &chunks[0]
		if slices.ContainsFunc(m.Parts, func(part []byte) bool { return len(part) >= large }) {
			chunks = append(chunks, empty)
			chunk = &chunks[len(chunks)-1]
			chunk.Quick = m.Floats
		}
		chunk.Messages = append(chunk.Messages, mcap.Message{Channel: channel.ID, Parts: m.Parts})
	}
	return slices.DeleteFunc(chunks, func(c mcap.Chunk) bool { return c.Messages == nil }), fresh, nil
}

// A chunk names its channels by number, so stations must choose those without asking.
// Each of a rig's 256 sensors has a range of its own.
const channelsPerSensor = 250

// FirstChannel returns the first channel of a sensor's range. The run's own follow the last sensor's.
func FirstChannel(number int) int { return 1 + number*channelsPerSensor }

func (e *Encoder) newChannel(topic mcap.Topic) (mcap.Channel, error) {
	c := mcap.Channel{ID: uint16(FirstChannel(e.target.Number) + len(e.channels)), Topic: topic}
	if len(e.channels) == channelsPerSensor {
		return c, fmt.Errorf("topic %q: a sensor can record at most %d topics", topic.Name, channelsPerSensor)
	}
	e.channels[topic.Name] = c
	return c, nil
}
