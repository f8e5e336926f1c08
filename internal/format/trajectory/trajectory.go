// Package trajectory reads tables of poses as the TUM, KITTI and EuRoC datasets
// have them, and writes TUM's. It also reads tables of a robot's joints.
package trajectory

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/atrium-gpu/atrium/internal/display"
	"github.com/atrium-gpu/atrium/internal/format/text"
	"github.com/atrium-gpu/atrium/internal/geom"
)

const (
	maxFile     = 256 << 20
	maxPoses    = 1_000_000
	maxDistance = 1e9 // metres from the origin
	// maxSkew is how far a rotation may be from unit size. It allows for two decimals.
	maxSkew = 0.02
	// kittiPeriod is the time between poses that have none of their own.
	kittiPeriod = 100 * time.Millisecond
)

// A Pose is one row of a table.
type Pose struct {
	Time     time.Duration // since the zero of the file's clock
	Position geom.Vec
	Rotation geom.Quat // of unit length
}

// A Table is one pose or more, whose times rise.
type Table struct {
	Poses []Pose
	// Untimed is set if the file has no times, as KITTI's have not. The poses are
	// then a tenth of a second apart, from 0.
	Untimed bool
}

// Load reads a table in any of the three forms. An error names the file, the line and the column.
func Load(path string) (t *Table, err error) {
	err = text.ParseFile(path, maxFile, func(data []byte) error {
		t, err = parse(data)
		return err
	})
	return t, err
}

func parse(data []byte) (*Table, error) {
	t := &Table{}
	var form *layout
	err := eachRow(data, 2, namesPose, func(header, cells []string) (err error) {
		if form == nil {
			if form, err = layoutOf(header, cells); err != nil {
				return err
			}
			t.Untimed = form.matrix
		}
		pose, err := form.read(cells)
		if err != nil {
			return err
		}
		if n := len(t.Poses); form.matrix {
			pose.Time = time.Duration(n) * kittiPeriod
		} else if n > 0 && pose.Time <= t.Poses[n-1].Time {
			return notRising(cells[form.columns[0]])
		}
		t.Poses = append(t.Poses, pose)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

func notRising(cell string) error {
	if strings.Contains(cell, "E+") {
		return fmt.Errorf("time: %s is not after that of the row before; a spreadsheet may have rounded it, so save the times in full", text.Quote(cell))
	}
	return fmt.Errorf("time: %s is not after that of the row before; times must rise", text.Quote(cell))
}

// LoadTimes gives the poses the times in a file such as KITTI's times.txt, which
// has one in seconds on each line. On an error t is unchanged.
func (t *Table) LoadTimes(path string) error { return text.ParseFile(path, maxFile, t.parseTimes) }

func (t *Table) parseTimes(data []byte) error {
	var times []time.Duration
	err := eachRow(data, 1, namesPose, func(_, cells []string) error {
		when, err := parseTime(strings.Join(cells, ","), time.Second) // a comma can only be a decimal one
		if err == nil && len(times) > 0 && when <= times[len(times)-1] {
			return notRising(cells[0])
		}
		times = append(times, when)
		return err
	})
	if err != nil {
		return err
	}
	if len(times) != len(t.Poses) {
		return fmt.Errorf("it has %d times, and the trajectory has %d poses", len(times), len(t.Poses))
	}
	for i, when := range times {
		t.Poses[i].Time = when
	}
	t.Untimed = false
	return nil
}

// parseTime keeps every nanosecond. A float64 would round a Unix time by a quarter
// of a microsecond, which shows in an acceleration.
func parseTime(cell string, unit time.Duration) (time.Duration, error) {
	rough, err := number("time", cell, math.Inf(1))
	if err != nil {
		return 0, err
	}
	if math.Abs(rough)*unit.Seconds() >= 1<<32 {
		return 0, fmt.Errorf("time: %s is beyond the limit of 2³² s; name another unit in a header, as in \"time [ns]\"", text.Quote(cell))
	}
	const bits, longest = 128, 64
	exact := big.NewFloat(rough).SetPrec(bits)
	if len(cell) <= longest && rough != 0 {
		if parsed, _, err := big.ParseFloat(strings.Replace(cell, ",", ".", 1), 10, bits, big.ToNearestEven); err == nil {
			exact = parsed
		}
	}
	exact.Mul(exact, big.NewFloat(float64(unit)))
	ns, _ := exact.Add(exact, big.NewFloat(math.Copysign(0.5, rough))).Int64()
	return time.Duration(ns), nil
}

func number(name, cell string, limit float64) (float64, error) {
	v, ok := text.Finite([]byte(cell))
	switch {
	case cell == "":
		return 0, fmt.Errorf("%s: the value is missing", name)
	case !ok:
		return 0, fmt.Errorf("%s: %s is not a finite number", name, text.Quote(cell))
	case math.Abs(v) > limit:
		return 0, fmt.Errorf("%s: %s is beyond the limit of %g", name, text.Quote(cell), limit)
	}
	return v, nil
}

func (l *layout) read(cells []string) (pose Pose, err error) {
	if len(cells) < l.least || len(cells) > l.most {
		return pose, fmt.Errorf("it has %s, and the table has %d columns", display.Count(len(cells), "value"), l.most)
	}
	if l.matrix {
		return readMatrix(cells)
	}
	if pose.Time, err = parseTime(cells[l.columns[0]], l.unit); err != nil {
		return pose, err
	}
	var v [len(quantities)]float64
	for i := 1; i < len(v); i++ {
		if v[i], err = number(quantities[i], cells[l.columns[i]], maxDistance); err != nil {
			return pose, err
		}
	}
	for i, unit := range l.lengths {
		v[1+i] *= cmp.Or(jointUnits[unit].size, 1)
	}
	q := geom.Quat(v[4:])
	if math.Abs(q.Length()-1) > maxSkew {
		return pose, fmt.Errorf("the quaternion (qx %g, qy %g, qz %g, qw %g) has the length %.4g, not 1", q[0], q[1], q[2], q[3], q.Length())
	}
	pose.Position, pose.Rotation = geom.Vec{X: v[1], Y: v[2], Z: v[3]}, q.Unit()
	return pose, nil
}

func readMatrix(cells []string) (pose Pose, err error) {
	var m geom.Affine
	for i := range m {
		if m[i], err = number("the matrix", cells[i], maxDistance); err != nil {
			return pose, err
		}
	}
	pose = Pose{Position: m.Position(), Rotation: m.Rotation().Unit()}
	nearest := pose.Rotation.Affine()
	for i := range 3 {
		if !(m.Column(i).Sub(nearest.Column(i)).Length() <= maxSkew) {
			return pose, errors.New("the matrix is no rotation; a KITTI pose is three rows of four numbers, each ending in a coordinate")
		}
	}
	return pose, nil
}

// AppendTUM appends a pose, whose time is not negative, as a line of a TUM file.
func AppendTUM(line []byte, pose Pose) []byte {
	p, q := pose.Position, pose.Rotation
	return fmt.Appendf(line, "%d.%09d %.9f %.9f %.9f %.9f %.9f %.9f %.9f\n",
		int64(pose.Time/time.Second), int64(pose.Time%time.Second), p.X, p.Y, p.Z, q[0], q[1], q[2], q[3])
}
