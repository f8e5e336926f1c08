package mcap

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"
)

const magic = "\x89MCAP0\r\n"

const (
	opHeader        = 0x01
	opFooter        = 0x02
	opSchema        = 0x03
	opChannel       = 0x04
	opMessage       = 0x05
	opChunk         = 0x06
	opMessageIndex  = 0x07
	opChunkIndex    = 0x08
	opStatistics    = 0x0b
	opSummaryOffset = 0x0e
	opDataEnd       = 0x0f
)

// A buffer builds records. Each method appends to it.
type buffer []byte

func (b buffer) u16(v uint16) buffer { return binary.LittleEndian.AppendUint16(b, v) }
func (b buffer) u32(v uint32) buffer { return binary.LittleEndian.AppendUint32(b, v) }
func (b buffer) u64(v uint64) buffer { return binary.LittleEndian.AppendUint64(b, v) }
func (b buffer) str(s string) buffer { return append(b.u32(uint32(len(s))), s...) }

// begin starts a record whose content has the given size.
func (b buffer) begin(op byte, size int) buffer { return append(b, op).u64(uint64(size)) }

func (b buffer) record(op byte, content buffer) buffer {
	return append(b.begin(op, len(content)), content...)
}

// byChannel appends a map from channels to numbers.
func (b buffer) byChannel(m map[uint16]uint64) buffer {
	b = b.u32(uint32(10 * len(m)))
	for _, id := range slices.Sorted(maps.Keys(m)) {
		b = b.u16(id).u64(m[id])
	}
	return b
}

// dataEnd ends the data section. A checksum of zero is none: the chunks have their own.
func (b buffer) dataEnd() buffer { return b.begin(opDataEnd, 4).u32(0) }

// footer ends the file. The summary is b from the index from on; an offset of zero is none.
func (b buffer) footer(from int, summaryAt, offsetsAt uint64) buffer {
	b = b.begin(opFooter, 20).u64(summaryAt).u64(offsetsAt)
	return append(b.u32(crc32.ChecksumIEEE(b[from:])), magic...)
}

// shortEnding is the least that makes a file whole: no summary and so no index.
var shortEnding = buffer{}.dataEnd().footer(13, 0, 0)

// ending returns what follows the data when it ends at w.end: the summary of
// all that lies before.
func (w *Writer) ending() buffer {
	var schemas, channels, indexes buffer
	var schemaCount, channelCount int
	for _, d := range w.definitions {
		if d.at >= w.end {
			break
		}
		if channels, channelCount = append(channels, d.channel...), channelCount+1; d.schema != nil {
			schemas, schemaCount = append(schemas, d.schema...), schemaCount+1
		}
	}
	var total, first, last uint64
	counts := map[uint16]uint64{}
	for i, c := range w.chunks {
		indexes = append(indexes, c.index...)
		for id, n := range c.counts {
			counts[id] += n
			total += n
		}
		if i == 0 || c.first < first {
			first = c.first
		}
		last = max(last, c.last)
	}
	statistics := buffer{}.u64(total).u16(uint16(schemaCount)).u32(uint32(channelCount)).u32(0).u32(0).
		u32(uint32(len(w.chunks))).u64(first).u64(last).byChannel(counts)

	out := buffer{}.dataEnd()
	from, at := len(out), uint64(w.end)
	var offsets buffer
	for _, group := range []buffer{schemas, channels, buffer{}.record(opStatistics, statistics), indexes} {
		if len(group) > 0 {
			offsets = offsets.record(opSummaryOffset, buffer{group[0]}.u64(at+uint64(len(out))).u64(uint64(len(group))))
			out = append(out, group...)
		}
	}
	offsetsAt := at + uint64(len(out))
	return append(out, offsets...).footer(from, at+uint64(from), offsetsAt)
}
