package motion

import (
	"slices"
	"testing"
	"time"

	"github.com/atrium-gpu/atrium/internal/geom"
)

func TestLegsFollowAMotion(t *testing.T) {
	const span = 100 * time.Millisecond
	still := geom.NoRotation()
	stopping := Path{Waypoints: []Waypoint{{0, geom.Vec{}, still}, {10100 * time.Microsecond, geom.Vec{X: 0.2}, Degrees([3]float64{0, 0, 1})}}}
	for name, c := range map[string]struct {
		at   func(time.Duration) State
		most int
	}{"a circle": {circling, 20}, "a stop": {stopping.At, 1}, "a steady motion": {circling(0).After, 0}} {
		later := Legs(c.at, span)
		if len(later) > c.most {
			t.Errorf("%s takes %d legs", name, len(later))
		}
		if longer := Legs(c.at, 3*span); !slices.Equal(longer[:len(later)], later) {
			t.Errorf("%s: a longer span changes the first legs", name)
		}
		legs := append([]Leg{{0, c.at(0)}}, later...)
		for when := time.Duration(0); when < span; when += 37 * time.Microsecond {
			for len(legs) > 1 && legs[1].Start <= when {
				legs = legs[1:]
			}
			if off := legs[0].After(when - legs[0].Start).Position.Sub(c.at(when).Position).Length(); off > 2*maxDrift {
				t.Fatalf("%s: at %v it is %g m off", name, when, off)
			}
		}
	}
}

func TestEveryLapOfALoopIsSteadyBetweenItsWaypoints(t *testing.T) {
	at := func(seconds time.Duration, x float64) Waypoint {
		return Waypoint{Time: seconds * time.Second, Position: geom.Vec{X: x}, Rotation: geom.NoRotation()}
	}
	path := Path{Loop: true, Waypoints: []Waypoint{at(1, 0), at(2, 5), at(4, 0)}}
	const span = 100 * time.Millisecond
	for from := 25 * time.Millisecond; from < 11*time.Second; from += 50 * time.Millisecond {
		legs := Legs(func(after time.Duration) State { return path.At(from + after) }, span)
		if steady := path.Steady(from, from+span); steady != (len(legs) == 0) {
			t.Errorf("from %v the path has %d legs, and Steady is %v", from, len(legs), steady)
		}
	}
}
