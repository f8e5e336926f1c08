package sensor

import (
	"math"
	"slices"
	"testing"
)

func TestOutputDescribesRecords(t *testing.T) {
	type record struct {
		X     float32
		Count uint8 `field:"hit_count"`
		_     [3]uint8
		Time  float64
	}
	data := []record{{X: 1}, {X: 2}}
	out := NewOutput("points", Cloud, data)
	want := []Field{{"x", "float32", 0}, {"hit_count", "uint8", 4}, {"time", "float64", 8}}
	if !slices.Equal(out.Fields, want) || out.ItemSize != 16 || len(out.Data) != 32 || !slices.Equal(out.Shape, []int{2}) {
		t.Errorf("got %+v", out)
	}
	if back := Values[record](&out); len(back) != 2 || &back[0] != &data[0] {
		t.Error("Values does not give back the same memory")
	}
}

func TestOutputRefusesWhatItCannotDescribe(t *testing.T) {
	for name, call := range map[string]func(){
		"a wrong shape":   func() { NewOutput("a", Array, make([]uint8, 5), 2, 3) },
		"an unsized type": func() { NewOutput("a", Array, []int{1}) },
		"another size":    func() { Values[float64](&Output{ItemSize: 4}) },
	} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%s is accepted", name)
				}
			}()
			call()
		}()
	}
}

func TestPoseTurnsByRollThenPitchThenYaw(t *testing.T) {
	sr, cr := math.Sincos(0.3)
	sp, cp := math.Sincos(-0.7)
	sy, cy := math.Sincos(2.1)
	want := [12]float64{
		cy * cp, cy*sp*sr - sy*cr, cy*sp*cr + sy*sr, 1,
		sy * cp, sy*sp*sr + cy*cr, sy*sp*cr - cy*sr, 2,
		-sp, cp * sr, cp * cr, 3,
	}
	for i, got := range PoseRPY([3]float64{1, 2, 3}, 0.3, -0.7, 2.1).Matrix() {
		if math.Abs(got-want[i]) > 1e-15 {
			t.Errorf("element %d is %g, want %g", i, got, want[i])
		}
	}
	if got := (Pose{}).Matrix(); got != [12]float64{0: 1, 5: 1, 10: 1} {
		t.Errorf("the zero pose is %v", got)
	}
}
