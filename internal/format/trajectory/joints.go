package trajectory

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/atrium-gpu/atrium/internal/format/text"
)

const maxJointValues = 20_000_000

// Joints is a table of one row or more, whose times rise.
type Joints struct {
	Times   []time.Duration
	Columns []JointColumn
}

// A JointColumn is the positions of one joint, in radians or metres.
type JointColumn struct {
	Name      string
	Positions []float64

	cell int // its place in a row
	unit jointUnit
}

// A JointKind is what a table must know of a joint.
type JointKind struct {
	Name   string                       // as the robot spells it
	Slides bool                         // its position is a length
	Check  func(position float64) error // refuses a position that it cannot have
}

type jointUnit struct {
	size   float64 // in radians or metres
	length bool
}

var (
	jointUnits = map[string]jointUnit{
		"rad": {1, false}, "deg": {math.Pi / 180, false}, "°": {math.Pi / 180, false}, "radians": {1, false}, "degrees": {math.Pi / 180, false},
		"m": {1, true}, "cm": {0.01, true}, "mm": {0.001, true},
	}
	withUnit = regexp.MustCompile(`^(.*?)\s*[(\[]\s*(.*?)\s*[)\]]$`)
)

// timeColumn returns the first column of a header that is the time, or -1, and the unit that it names.
func timeColumn(header []string) (int, time.Duration) {
	for i, cell := range header {
		m := timeHeading.FindStringSubmatch(notLetters.ReplaceAllString(strings.ToLower(cell), ""))
		if m != nil && !strings.ContainsAny(cell, "0123456789") { // t1 is a joint
			return i, timeUnits[m[2]]
		}
	}
	return -1, 0
}

// LoadJoints reads a table with a column of times and one for each joint, of which
// kindOf knows the names. An error names the file, the line and the column.
func LoadJoints(path string, kindOf func(name string) (JointKind, error)) (*Joints, error) {
	r := jointReader{kindOf: kindOf, notes: map[int]error{}}
	hasTime := func(header []string) bool {
		i, _ := timeColumn(header)
		return i >= 0 && len(header) > 1
	}
	err := text.ParseFile(path, maxFile, func(data []byte) error { return eachRow(data, 1, hasTime, r.readRow) })
	if err != nil {
		return nil, err
	}
	return &r.Joints, nil
}

type jointReader struct {
	Joints
	kindOf   func(name string) (JointKind, error)
	kinds    []JointKind   // of each column
	notes    map[int]error // the columns that are no joint's, and why; they may hold only words
	timeCell int
	timeUnit time.Duration
}

func (r *jointReader) readHeader(header []string) error {
	if r.timeCell, r.timeUnit = timeColumn(header); r.timeCell < 0 {
		return errors.New(`no header before it names a time in s, ms, us or ns; give one such as "time,shoulder,elbow"`)
	}
	for i, heading := range header {
		if i == r.timeCell {
			continue
		}
		column, unitName := JointColumn{cell: i}, ""
		kind, err := r.kindOf(heading)
		if m := withUnit.FindStringSubmatch(heading); m != nil && err != nil {
			unitName = strings.ToLower(m[2])
			kind, err = r.kindOf(m[1])
		}
		column.Name, column.unit = kind.Name, cmp.Or(jointUnits[unitName], jointUnit{1, kind.Slides})
		switch {
		case err != nil:
			r.notes[i] = fmt.Errorf("in the header above it, %w", err)
			continue
		case unitName != "" && (jointUnits[unitName].size == 0 || column.unit.length != kind.Slides):
			return fmt.Errorf("in the header above it, %s has no unit of that joint; angles are in rad or deg, and lengths in m, cm or mm", text.Quote(heading))
		case slices.ContainsFunc(r.Columns, func(c JointColumn) bool { return c.Name == column.Name }):
			return fmt.Errorf("the header above it names joint %s twice", text.Quote(column.Name))
		}
		r.Columns, r.kinds = append(r.Columns, column), append(r.kinds, kind)
	}
	return nil
}

func (r *jointReader) readRow(header, cells []string) error {
	if r.Times == nil {
		if err := r.readHeader(header); err != nil {
			return err
		}
	}
	switch {
	case len(cells) > len(header):
		return fmt.Errorf("it has %d values and the header has %d; with decimal commas, part the values by semicolons", len(cells), len(header))
	case len(r.Times)*len(r.Columns) >= maxJointValues:
		return fmt.Errorf("there are more than %d values", maxJointValues)
	}
	cells = append(cells, make([]string, len(header)-len(cells))...)
	for i, cell := range cells {
		if err := r.notes[i]; err != nil && (len(r.Columns) == 0 || countNumbers([]string{cell}) == 1) {
			return err
		}
	}
	if r.timeUnit == 0 && inNanoseconds(cells[r.timeCell]) {
		r.timeUnit = time.Nanosecond
	}
	r.timeUnit = cmp.Or(r.timeUnit, time.Second)
	when, err := parseTime(cells[r.timeCell], r.timeUnit)
	if err != nil {
		return err
	} else if n := len(r.Times); n > 0 && when <= r.Times[n-1] {
		return notRising(cells[r.timeCell])
	}
	r.Times = append(r.Times, when)
	for i := range r.Columns {
		c := &r.Columns[i]
		position, err := number(text.Quote(c.Name), cells[c.cell], maxDistance)
		if err == nil {
			err = r.kinds[i].Check(position * c.unit.size)
		}
		if err != nil {
			return err
		}
		c.Positions = append(c.Positions, position*c.unit.size)
	}
	return nil
}
