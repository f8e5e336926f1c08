package sink

import (
	"net"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/atrium-gpu/atrium/internal/format/packets"
	"github.com/atrium-gpu/atrium/sensor"
)

// The suffixes of a lidar's packets and their metadata, beside its folder.
const (
	PcapSuffix     = ".pcap"
	MetadataSuffix = ".metadata.json"
)

// packetsOutput is the name of the output that a frame's Packets describe.
const packetsOutput = "packets"

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

var portInMetadata = regexp.MustCompile(`("udp_port_lidar":\s*)\d+`)

// addressedTo returns packets whose port, and the metadata's, is that of an address. If that has none, they keep the vendor's.
func addressedTo(address string, p sensor.Packets) sensor.Packets {
	_, digits, _ := net.SplitHostPort(address)
	if port, _ := strconv.Atoi(digits); port > 0 {
		p.Port, p.Metadata = port, portInMetadata.ReplaceAll(p.Metadata, []byte("${1}"+strconv.Itoa(port)))
	}
	return p
}

// pcapRecords returns a frame's part of a pcap file.
func pcapRecords(shot sensor.Shot, frame *sensor.Frame, port int) []byte {
	const headers = 64 // at most, for each packet
	o := frame.Output(packetsOutput)
	n, size := o.Shape[0], o.Shape[1]
	records := make([]byte, 0, n*(size+headers))
	for i := range n {
		records = packets.AppendPcap(records, time.Unix(0, shot.Time).Add(seconds(frame.Packets.Times[i])), port, o.Data[i*size:][:size])
	}
	return records
}

func withoutPackets(frame *sensor.Frame) *sensor.Frame {
	rest := *frame
	rest.Outputs = slices.DeleteFunc(slices.Clone(frame.Outputs), func(o sensor.Output) bool { return o.Name == packetsOutput })
	return &rest
}

// A Capture is a lidar's pcap file, and the metadata that goes with it.
type Capture struct {
	Pcap, Metadata *Growing
	begun          bool
}

// Add appends a frame's packets.
func (c *Capture) Add(frame *Encoded) error {
	if !c.begun {
		c.begun = true
		if err := c.Metadata.Append(frame.Metadata); err != nil {
			return err
		}
	}
	return c.Pcap.Append(frame.Pcap)
}
