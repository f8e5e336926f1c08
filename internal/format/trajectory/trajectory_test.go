package trajectory

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/atrium-gpu/atrium/internal/geom"
)

const epoch = 1403636579*time.Second + 758555392

const velocities = ", 0, 0, 0, 0, 0, 0, 0, 0, 0\n" // and biases

// Each holds the same two poses.
var forms = map[string]string{
	"TUM":          "# ground truth, run 2 of 3\n# timestamp tx ty tz qx qy qz qw\n1403636579.758555392 0 0 0 0 0 0 1\n1403636579.858555392\t1.5 2 3 0 0 0.6 0.8\n",
	"NumPy":        "1.403636579758555392e+09 0 0 0 0 0 0 1\n1.403636579858555392e+09 1.5 2 3 0 0 0.6 0.8",
	"KITTI":        "1 0 0 0 0 1 0 0 0 0 1 0\n0.28 -0.96 0 1.5 0.96 0.28 0 2 0 0 1 3\n",
	"EuRoC":        "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z [], v_RS_R_x [m s^-1]\n1403636579758555392,0,0,0,1,0,0,0,9\n1403636579858555392,1.5,2,3,0.8,0,0,0.6,9\n",
	"bare EuRoC":   "1403636579758555392, 0, 0, 0, 1, 0, 0, 0" + velocities + "1403636579858555392, 1.5, 2, 3, 0.8, 0, 0, 0.6" + velocities,
	"spaced units": "# time [ms] x (mm) y z qx qy qz qw\n1403636579758.555392 0 0 0 0 0 0 1\n1403636579858.555392 1500 2 3 0 0 0.6 0.8\n",
	"pandas":       ",Time (microseconds),pos_x,pos_y,pos_z,rot_w,rot_x,rot_y,rot_z\n0,1403636579758555.392,0,0,0,1,0,0,0\n1,1403636579858555.392,1.5,2,3,0.8,0,0,0.6\n",
	"rostopic": "%time,field.header.stamp,field.header.frame_id," + strings.ReplaceAll("Px,Py,Pz,", "P", "field.pose.position.") + strings.ReplaceAll("Qx,Qy,Qz,Qw", "Q", "field.pose.orientation.") +
		"\n7,1403636579758555392,map,0,0,0,0,0,0,1\n8,1403636579858555392,map,1.5,2,3,0,0,0.6,0.8\n",
	"a title of eight words": "# the true poses of the second test drive\n1403636579.758555392 0 0 0 0 0 0 1\n1403636579.858555392 1.5 2 3 0 0 0.6 0.8\n",
	"a run's poses":          "frame,time_ns,x,y,z,qx,qy,qz,qw\n0,1403636579758555392,0,0,0,0,0,0,1\n1,1403636579858555392,1.5,2,3,0,0,0.6,0.8\n",
	"spreadsheet":            "Drive 7;;;\n;;;\n;Time (s);X;Y;Z;QW;QX;QY;QZ;Note\n;1403636579,758555392;0;0;0;1;0;0;0;start\n;;;\n;\"1403636579,858555392\";1,5;2;3;0,8;0;0;0,6;\n",
	"decimal commas":         "1403636579,758555392 0 0 0 0 0 0 1\n1403636579,858555392 1,5 2 3 0 0 0,6 0,8\n",
}

func TestEveryFormGivesTheSamePoses(t *testing.T) {
	for name, content := range forms {
		table, err := parse([]byte(content))
		if err != nil || len(table.Poses) != 2 {
			t.Errorf("%s: %v, %v", name, table, err)
			continue
		}
		if table.Untimed {
			if err := table.parseTimes([]byte("1403636579.758555392\n1403636579,858555392\n")); err != nil {
				t.Fatal(err)
			}
		}
		const want = "1403636579.858555392 1.500000000 2.000000000 3.000000000 0.000000000 0.000000000 0.600000000 0.800000000\n"
		if got := string(AppendTUM(nil, table.Poses[1])); got != want || table.Poses[0] != (Pose{Time: epoch, Rotation: geom.NoRotation()}) {
			t.Errorf("%s: %v and %s", name, table.Poses[0], got)
		}
	}
}

func TestBadRowsAreNamed(t *testing.T) {
	const first = "0 0 0 0 0 0 0 1\n"
	for content, want := range map[string]string{
		first + first:                   `line 2: time: "0" is not after`,
		first + "1 0 0 0 0 0 0 2":       "line 2: the quaternion (qx 0, qy 0, qz 0, qw 2) has the length 2",
		first + "1 0 nan 0 0 0 0 1":     `line 2: y: "nan" is not a finite number`,
		first + "#REF! 0 0 0 0 0 0 1":   `line 2: time: "#REF!"`,
		first + "1 0 0 0 0 0 1":         "line 2: it has 7 values",
		"0 oops 0 0 0 0 0 1\n" + first:  `line 1: x: "oops"`,
		"0,0,,0,0,0,0,1":                "line 1: y: the value is missing",
		"1e13 0 0 0 0 0 0 1":            "line 1: time: \"1e13\" is beyond",
		"t x y z q0 q1 q2 q3\n" + first: "line 2: the header above it, \"t,x,y,z,q0,q1,q2,q3\", does not say which column is qx, qy, qz, qw",
		"# a long title that comes before the header of the table\nt x y z roll pitch yaw speed\n" + first: "which column is qx",
		"time(min) x y z qw qx qy qz\n" + first:  "which column is time;",
		"time lat lon alt qw qx qy qz\n" + first: "which column is x, y, z;",
		"1403636579758555392 0 0 0 0 0 0 1":      "could be EuRoC's qw qx qy qz or TUM's",
		"1 2 3":                                  "line 1: it has 3 values; a pose has 8",
		"1 0 0 0 0 1 0 0 0 0 -1 0":               "line 1: the matrix is no rotation",
		"time x y z qx qy qz qw\n\n# 1":          "no rows",
	} {
		if _, err := parse([]byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %s", content, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, content := range forms {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := parse(data)
		if err != nil {
			return
		}
		_ = table.parseTimes(data) // it must not panic
		for i, p := range table.Poses {
			if i > 0 && p.Time <= table.Poses[i-1].Time || !(math.Abs(p.Rotation.Length()-1) < 1e-9) || !geom.Finite(p.Position.Length()) {
				t.Fatalf("pose %d is %v", i, p)
			}
		}
	})
}
