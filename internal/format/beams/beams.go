// Package beams reads the calibration of a spinning lidar from the files that
// its makers ship: Velodyne YAML, Ouster JSON and Hesai CSV, and from a plain
// CSV of directions. All come out in the terms of ROS REP-103: radians, metres
// and seconds, X forward, Y left, Z up, azimuth counter-clockwise from X.
package beams

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"slices"

	"github.com/atrium-gpu/atrium/internal/format/text"
)

const (
	// MaxBeams is the most that a table may have, since a ring number has 16 bits.
	MaxBeams = 1 << 16

	maxFile = 8 << 20
	degree  = math.Pi / 180
)

// A Beam is one laser, as it stands when the head points along X. When the head
// has turned by an angle, so have its direction and its Origin.
type Beam struct {
	ID        int // its number in the file
	Elevation float64
	Azimuth   float64
	Time      float64    // when it fires after the first beam of its column; never negative
	Origin    [3]float64 // where it leaves, in the sensor's frame
}

// A Table is the beams of one lidar.
type Table struct {
	// Beams is by rising elevation, so a beam's index is its ring.
	Beams []Beam
	// Start is the azimuth of the head at the first column. All three makers'
	// heads turn clockwise from there, seen from above.
	Start float64
	// Columns in a sweep is zero unless the file gives it.
	Columns int
}

// Load reads a calibration file, whose kind is told by its content. An error
// names the file, the line and the field.
func Load(path string) (table *Table, err error) {
	err = text.ParseFile(path, maxFile, func(data []byte) error {
		table, err = parse(data)
		return err
	})
	return table, err
}

var velodynePattern = regexp.MustCompile(`(?im)(^|[{,])\s*["']?(num_)?lasers["']?\s*:`)

func parse(data []byte) (table *Table, err error) {
	switch trimmed := bytes.TrimSpace(data); {
	case bytes.HasPrefix(trimmed, []byte("<")):
		err = errVelodyneXML
	case velodynePattern.Match(data):
		table, err = parseVelodyne(data)
	case bytes.HasPrefix(trimmed, []byte("{")):
		table, err = parseOuster(data)
	default:
		table, err = parseCSV(data)
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(table.Beams, func(a, b Beam) int {
		return cmp.Or(cmp.Compare(a.Elevation, b.Elevation), cmp.Compare(a.ID, b.ID))
	})
	table.startAtFirstFiring()
	return table, nil
}

func (t *Table) startAtFirstFiring() {
	first := slices.MinFunc(t.Beams, func(a, b Beam) int { return cmp.Compare(a.Time, b.Time) }).Time
	for i := range t.Beams {
		t.Beams[i].Time -= first
	}
}

// opposite negates an angle and never gives a negative zero.
func opposite(angle float64) float64 { return 0 - angle }
