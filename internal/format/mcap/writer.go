// Package mcap writes recordings of ROS 2 messages as MCAP files: in chunks,
// compressed with Zstandard, and indexed. Package ros encodes the messages.
//
// Between writes the file is always whole, though it has no index until it is
// closed. When a write fails, as on a full disk, the index is written over the
// last chunks, which needs no new space, and the messages before them are kept.
package mcap

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const chunkSize = 1 << 20 // before compression; a chunk ends with the message that fills it

// A storage is where a recording goes. An *os.File is one.
type storage interface {
	io.WriterAt
	io.Closer
	Truncate(size int64) error
}

// A Schema is the type of a ROS 2 message.
type Schema struct {
	Name       string // such as "sensor_msgs/msg/Image"
	Definition string // its .msg text, followed by those of the types that it uses
}

// A Topic is a stream of messages of one type.
type Topic struct {
	Name   string
	Schema Schema
}

// A Writer writes one recording. It may be used from several goroutines.
type Writer struct {
	mu          sync.Mutex
	file        storage
	encoder     *zstd.Encoder
	err         error // why nothing more can be written
	closed      bool
	end         int64 // of the data that is safely in the file
	schemas     map[Schema]uint16
	channels    map[string]*channel
	definitions []definition
	chunks      []chunk
	records     buffer             // of the chunk being filled
	entries     map[uint16][]entry // its messages, by channel
	scratch     [2]buffer
}

type channel struct {
	Topic
	id       uint16
	sequence uint32
}

// A definition is the record of a channel, and of its schema if that was new.
type definition struct {
	at              int64
	schema, channel buffer
}

// A chunk is what the summary needs of one that is written.
type chunk struct {
	at          int64
	first, last uint64
	counts      map[uint16]uint64
	index       buffer
}

type entry struct{ time, offset uint64 }

// Create begins a recording at path, replacing any file there.
func Create(path string) (*Writer, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	w, err := newWriter(file)
	if err != nil {
		_ = os.Remove(path) // not even its header fits
	}
	return w, err
}

// newWriter begins a recording in an empty file, which it owns from then on,
// even if it fails.
func newWriter(file storage) (*Writer, error) {
	w := &Writer{file: file, schemas: map[Schema]uint16{}, channels: map[string]*channel{}, entries: map[uint16][]entry{}}
	var err error
	w.encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	if err == nil {
		err = w.extend(buffer(magic).record(opHeader, buffer{}.str("ros2").str("atrium")))
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return w, nil
}

// Write adds a message, in CDR, at a time in nanoseconds. It copies data.
// Messages may come in any order of time. After an error from the file, the
// recording is finished and every call returns that error.
func (w *Writer) Write(topic Topic, time int64, data []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return w.err
	}
	if time < 0 {
		return fmt.Errorf("topic %q: a recording cannot hold the negative time %d ns", topic.Name, time)
	}
	c, err := w.channelOf(topic)
	if err != nil {
		return err
	}
	w.entries[c.id] = append(w.entries[c.id], entry{uint64(time), uint64(len(w.records))})
	w.records = append(w.records.begin(opMessage, 22+len(data)).u16(c.id).u32(c.sequence).u64(uint64(time)).u64(uint64(time)), data...)
	c.sequence++
	if len(w.records) < chunkSize {
		return nil
	}
	return w.flush()
}

func (w *Writer) channelOf(topic Topic) (*channel, error) {
	if c := w.channels[topic.Name]; c != nil && c.Topic != topic {
		return nil, fmt.Errorf("topic %q is already recorded with another type, as %s", topic.Name, c.Schema.Name)
	} else if c != nil {
		return c, nil
	}
	if len(w.channels) == math.MaxUint16 {
		return nil, fmt.Errorf("topic %q: a recording holds at most %d topics", topic.Name, math.MaxUint16)
	}
	c, d := &channel{Topic: topic, id: uint16(len(w.channels) + 1)}, definition{at: w.end}
	schema, known := w.schemas[topic.Schema]
	if !known {
		schema = uint16(len(w.schemas) + 1)
		w.schemas[topic.Schema] = schema
		d.schema = buffer{}.record(opSchema, buffer{}.u16(schema).str(topic.Schema.Name).str("ros2msg").str(topic.Schema.Definition))
	}
	metadata := buffer{}.str("offered_qos_profiles").str("") // the default, for rosbag2
	d.channel = buffer{}.record(opChannel, buffer{}.u16(c.id).u16(schema).str(topic.Name).str("cdr").str(string(metadata)))
	if err := w.extend(slices.Concat(d.schema, d.channel)); err != nil {
		return nil, w.finish(err)
	}
	w.channels[topic.Name], w.definitions = c, append(w.definitions, d)
	return c, nil
}

// extend adds records to the data, and an ending that the next ones overwrite.
func (w *Writer) extend(records buffer) error {
	_, err := w.file.WriteAt(append(records, shortEnding...), w.end)
	if err == nil {
		w.end += int64(len(records))
	}
	return err
}

// flush writes the chunk being filled, and the index of its messages.
func (w *Writer) flush() error {
	if len(w.records) == 0 {
		return nil
	}
	c := chunk{at: w.end, first: math.MaxUint64, counts: map[uint16]uint64{}}
	for id, entries := range w.entries {
		slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.time, b.time) })
		c.first, c.last = min(c.first, entries[0].time), max(c.last, entries[len(entries)-1].time)
		c.counts[id] = uint64(len(entries))
	}
	packed := w.encoder.EncodeAll(w.records, w.scratch[0][:0])
	head := buffer{}.u64(c.first).u64(c.last).u64(uint64(len(w.records))).u32(crc32.ChecksumIEEE(w.records)).str("zstd").u64(uint64(len(packed)))
	out := append(append(w.scratch[1][:0].begin(opChunk, len(head)+len(packed)), head...), packed...)
	length, offsets := len(out), map[uint16]uint64{}
	for _, id := range slices.Sorted(maps.Keys(w.entries)) {
		entries := w.entries[id]
		offsets[id] = uint64(c.at) + uint64(len(out))
		out = out.begin(opMessageIndex, 6+16*len(entries)).u16(id).u32(uint32(16 * len(entries)))
		for _, e := range entries {
			out = out.u64(e.time).u64(e.offset)
		}
	}
	c.index = buffer{}.record(opChunkIndex, buffer{}.u64(c.first).u64(c.last).u64(uint64(c.at)).u64(uint64(length)).
		byChannel(offsets).u64(uint64(len(out)-length)).str("zstd").u64(uint64(len(packed))).u64(uint64(len(w.records))))
	w.records, w.scratch = w.records[:0], [2]buffer{packed, out}
	clear(w.entries)
	if err := w.extend(out); err != nil {
		return w.finish(err)
	}
	w.chunks = append(w.chunks, c)
	return nil
}

// finish writes the summary, giving up chunks from the end until it fits. It
// returns cause or else the first error, and later writes return the same.
func (w *Writer) finish(cause error) error {
	for short := false; ; {
		ending := shortEnding
		if !short {
			ending = w.ending()
		}
		_, err := w.file.WriteAt(ending, w.end)
		if err == nil {
			w.err = cmp.Or(cause, w.file.Truncate(w.end+int64(len(ending))))
			return w.err
		}
		cause = cmp.Or(cause, err)
		if short {
			w.err = cause
			return cause
		}
		if last := len(w.chunks) - 1; last >= 0 {
			w.end, w.chunks = w.chunks[last].at, w.chunks[:last]
		} else {
			short = true
		}
	}
}

// Close writes what is left and the index, and closes the file. It returns the
// first error that the file gave, now or earlier, and may be called again.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed {
		w.closed = true
		if w.err == nil && w.flush() == nil {
			_ = w.finish(nil) // it sets w.err
		}
		w.err = cmp.Or(w.err, w.file.Close(), errClosed)
	}
	if w.err == errClosed {
		return nil
	}
	return w.err
}

var errClosed = errors.New("the recording is closed")
