package trajectory

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func loadJoints(t *testing.T, table string) (*Joints, error) {
	path := filepath.Join(t.TempDir(), "joints.csv")
	if err := os.WriteFile(path, []byte(table), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadJoints(path, func(name string) (JointKind, error) {
		if name != "t1" && name != "lift" {
			return JointKind{}, fmt.Errorf("there is no joint %q", name)
		}
		return JointKind{Name: name, Slides: name == "lift", Check: func(position float64) error {
			if position > 9 {
				return errors.New("it is too far")
			}
			return nil
		}}, nil
	})
}

func TestJointTablesAsTheyAreSaved(t *testing.T) {
	for _, table := range []string{
		"time,t1,lift\n0,0,0.25\n0.5,3.141592653589793,1\n",
		"\ufeffA title\r\n\r\n\"Time (s)\";t1 (deg);lift [mm];;\r\n0;0;250;;\r\n;;;;\r\n0,5;180;1000;;\r\n",
		",Time (milliseconds),t1 (degrees),Remarks,lift\n0,0,0,,0.25\n1,500,180,turned,1\n",
		"time [ms] t1 (deg) lift\n0 0 0.25\n500 180 1\n",
		"# t1\ttime_ms\tlift\n0\t0\t0.25\n3.141592653589793\t500\t1",
	} {
		j, err := loadJoints(t, table)
		if err != nil {
			t.Fatalf("%q: %v", table, err)
		}
		got := fmt.Sprintf("%v %s %.4f %s %.4f", j.Times, j.Columns[0].Name, j.Columns[0].Positions, j.Columns[1].Name, j.Columns[1].Positions)
		if want := "[0s 500ms] t1 [0.0000 3.1416] lift [0.2500 1.0000]"; got != want {
			t.Errorf("%q gives %s, not %s", table, got, want)
		}
	}
}

func TestBadJointTables(t *testing.T) {
	for table, want := range map[string]string{
		"0,1\n":                      "line 1: no header",
		"time,elbow\n0,1\n":          `line 2: in the header above it, there is no joint "elbow"`,
		"time,t1,elbow\n0,1,\n1,1,2": `line 3: in the header above it, there is no joint "elbow"`,
		"time,t1,t1\n0,1,1\n":        `names joint "t1" twice`,
		"time,lift (deg)\n0,1\n":     `"lift (deg)" has no unit of that joint`,
		"time,t1\n0,1\n0,2\n":        `line 3: time: "0" is not after`,
		"time,t1,lift\n0,1,1\n1,2":   `line 3: "lift": the value is missing`,
		"time,t1,lift\n0,x,y\n1,1,1": `line 2: "t1": "x" is not a finite number`,
		"time,t1\n0,1\n1,0,5\n":      "line 3: it has 3 values",
		"time,t1\n0,1\n1,10\n":       "line 3: it is too far",
	} {
		if _, err := loadJoints(t, table); err == nil || !strings.Contains(err.Error(), "joints.csv: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", table, err, want)
		}
	}
}

func FuzzJoints(f *testing.F) {
	f.Add("time,t1,lift\n0,0,0.25\n0.5,3,1\n")
	f.Add("A title\r\n\"Time (ms)\";t1 (deg);lift [mm];\r\n0;0;250;\r\n0,5;180;1000;\r\n")
	f.Fuzz(func(t *testing.T, table string) {
		j, err := loadJoints(t, table)
		if err != nil {
			return
		}
		for _, column := range j.Columns {
			if len(column.Positions) != len(j.Times) || !slices.IsSorted(j.Times) {
				t.Fatalf("%s has the positions %v at %v", column.Name, column.Positions, j.Times)
			}
		}
	})
}
