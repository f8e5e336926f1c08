package mcap

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// A disk is a file that cannot grow past its room.
type disk struct {
	data []byte
	room int
}

func (d *disk) WriteAt(p []byte, at int64) (int, error) {
	n := max(0, min(len(p), d.room-int(at)))
	d.data = append(d.data, make([]byte, max(0, int(at)+n-len(d.data)))...)
	if copy(d.data[at:], p[:n]); n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func (d *disk) Truncate(size int64) error { d.data = d.data[:size]; return nil }
func (d *disk) Close() error              { return nil }

type message struct {
	topic string
	time  uint64
	crc   uint32
}

// A cursor reads what a buffer builds.
type cursor []byte

func (c *cursor) take(n uint64) []byte { b := (*c)[:n]; *c = (*c)[n:]; return b }
func (c *cursor) u16() uint16          { return binary.LittleEndian.Uint16(c.take(2)) }
func (c *cursor) u32() uint32          { return binary.LittleEndian.Uint32(c.take(4)) }
func (c *cursor) u64() uint64          { return binary.LittleEndian.Uint64(c.take(8)) }
func (c *cursor) str() cursor          { return c.take(uint64(c.u32())) }

func (c *cursor) record() (op byte, content cursor) { return c.take(1)[0], c.take(c.u64()) }

func recordAt(t *testing.T, data []byte, at uint64, want byte) cursor {
	t.Helper()
	c := cursor(data[at:])
	op, content := c.record()
	if op != want {
		t.Fatalf("byte %d: record %#x, want %#x", at, op, want)
	}
	return content
}

var decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))

func unpack(t *testing.T, chunk cursor) cursor {
	t.Helper()
	chunk.take(16)
	size, crc, _ := chunk.u64(), chunk.u32(), chunk.str()
	records, err := decoder.DecodeAll(chunk.take(chunk.u64()), nil)
	if err != nil || uint64(len(records)) != size || crc32.ChecksumIEEE(records) != crc {
		t.Fatalf("a damaged chunk: %v", err)
	}
	return records
}

// readBack reads a file from end to end, and checks that its index, if it has one, finds the same messages.
func readBack(t *testing.T, data []byte) (messages []message, indexed bool) {
	t.Helper()
	if !bytes.HasPrefix(data, []byte(magic)) || !bytes.HasSuffix(data, []byte(magic)) {
		t.Fatal("the file does not begin and end with the magic")
	}
	topics := map[uint16]string{}
	parse := func(c cursor) message {
		topic, _, time, _ := topics[c.u16()], c.u32(), c.u64(), c.u64()
		return message{topic, time, crc32.ChecksumIEEE(c)}
	}
	var found, counted uint64
	for all := cursor(data[8 : len(data)-8]); len(all) > 0; {
		switch op, c := all.record(); op {
		case opChannel:
			id, _, topic := c.u16(), c.u16(), c.str()
			topics[id] = string(topic)
		case opChunk:
			for records := unpack(t, c); len(records) > 0; {
				_, content := records.record()
				messages = append(messages, parse(content))
			}
		case opStatistics:
			counted = c.u64()
		case opSummaryOffset:
			group := c.take(1)[0]
			recordAt(t, data, c.u64(), group)
		case opChunkIndex:
			first, last, at, _ := c.u64(), c.u64(), c.u64(), c.u64()
			records := unpack(t, recordAt(t, data, at, opChunk))
			for offsets := c.str(); len(offsets) > 0; {
				topic, index := topics[offsets.u16()], recordAt(t, data, offsets.u64(), opMessageIndex)
				index.u16()
				for entries := index.str(); len(entries) > 0; found++ {
					time := entries.u64()
					if m := parse(recordAt(t, records, entries.u64(), opMessage)); m.topic != topic || m.time != time || time < first || time > last {
						t.Fatalf("the index of %s at %d leads to %+v", topic, time, m)
					}
				}
			}
		case opFooter:
			summary, _, crc := c.u64(), c.u64(), c.u32()
			if indexed = summary != 0; indexed && crc != crc32.ChecksumIEEE(data[summary:len(data)-12]) {
				t.Fatal("the summary's checksum is wrong")
			}
		}
	}
	if n := uint64(len(messages)); indexed && (found != n || counted != n) {
		t.Fatalf("%d messages, %d indexed and %d counted", n, found, counted)
	}
	return messages, indexed
}

// record writes about three chunks, of which little can be compressed, until it fails.
func record(t *testing.T, d *disk) (w *Writer, sent []message, err error) {
	t.Helper()
	if w, err = newWriter(d); err != nil {
		t.Fatal(err)
	}
	random, data := rand.NewChaCha8([32]byte{}), make([]byte, chunkSize/10)
	for i := 0; i < 35 && err == nil; i++ {
		_, _ = random.Read(data[:1000])
		m := message{[]string{"/a", "/b", "/late"}[i%2+i/30*(2-i%2)], uint64(100 + i - 5*(i%2)), crc32.ChecksumIEEE(data)}
		sent, err = append(sent, m), w.Write(Topic{Name: m.topic, Schema: Schema{"p/msg/M", "uint8[] data"}}, int64(m.time), data)
	}
	return w, sent, err
}

func TestMessagesComeBackThroughTheIndex(t *testing.T) {
	d := &disk{room: 1 << 30}
	w, sent, err := record(t, d)
	if got, _ := readBack(t, d.data); err != nil || !slices.Equal(got, sent[:30]) {
		t.Errorf("before Close: %d messages, %v", len(got), err)
	}
	if w.Write(Topic{Name: "/a"}, 0, nil) == nil || w.Write(Topic{Name: "/c"}, -1, nil) == nil {
		t.Error("a change of type or a negative time is accepted")
	}
	if err := errors.Join(w.Close(), w.Close()); err != nil {
		t.Fatal(err)
	}
	if got, indexed := readBack(t, d.data); !indexed || !slices.Equal(got, sent) {
		t.Errorf("got %v, want %v", got, sent)
	}
	if w.Write(Topic{Name: "/c"}, 0, nil) == nil {
		t.Error("a write after Close is accepted")
	}
}

func TestAFullDiskLeavesAReadableRecording(t *testing.T) {
	whole := &disk{room: 1 << 30}
	w, _, _ := record(t, whole)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	rooms := []int{100, 200, 300, len(whole.data) - 1}
	for _, c := range w.chunks[1:] {
		rooms = append(rooms, int(c.at)+10, int(c.at)+100, int(c.at)+3000)
	}
	for _, room := range rooms {
		d := &disk{room: room}
		failed, sent, _ := record(t, d)
		if err := failed.Close(); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("room for %d: Close gave %v", room, err)
		}
		got, indexed := readBack(t, d.data)
		if !slices.Equal(got, sent[:len(got)]) || len(sent)-len(got) > 20 || room > 1000 && !indexed {
			t.Errorf("room for %d: %d of %d messages are kept; indexed %v", room, len(got), len(sent), indexed)
		}
	}
}
