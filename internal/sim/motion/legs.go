package motion

import (
	"math"
	"time"

	"github.com/atrium-gpu/atrium/internal/geom"
)

// After returns the state that s's velocity and spin lead to.
func (s State) After(d time.Duration) State {
	s.Position, s.Rotation = s.Position.Add(s.Velocity.Scale(d.Seconds())), geom.Spin(s.Spin, d.Seconds()).Mul(s.Rotation)
	return s
}

// A Leg is a stretch of a motion on which the velocity and the spin are taken to be steady.
type Leg struct {
	Start time.Duration
	State // at Start
}

const (
	// A leg ends when it is this far from the motion. The angle is 2 mm at 100 m.
	maxDrift = 1e-4 // metres
	maxTwist = 2e-5 // radians
	// Both double after so many legs, so that even a wild motion takes only some hundreds.
	legsPerDoubling = 64
	// A leg's end is found to within this.
	resolution = 4 * time.Microsecond
)

// Legs returns the legs that follow a motion from 0 to span, after the one that
// starts at 0. A steady motion has none. A longer span only adds legs, so what one
// sensor sees does not depend on how long another's frames are.
func Legs(at func(time.Duration) State, span time.Duration) []Leg {
	return LegsTogether(func(t time.Duration) []State { return []State{at(t)} }, span)[0]
}

// LegsTogether is [Legs] for each of several bodies whose states are worked out
// together, as a robot's links are. All begin a leg when one must.
func LegsTogether(at func(time.Duration) []State, span time.Duration) [][]Leg {
	start, current, slack := time.Duration(0), at(0), 1.0
	legs := make([][]Leg, len(current))
	fits := func(t time.Duration, states []State) bool {
		for i, s := range states {
			guess := current[i].After(t - start)
			twist := s.Rotation.Mul(guess.Rotation.Inverse())
			if s.Position.Sub(guess.Position).Length() > maxDrift*slack || 2*(geom.Vec{X: twist[0], Y: twist[1], Z: twist[2]}).Length() > maxTwist*slack {
				return false
			}
		}
		return true
	}
	// cover goes on from a time at which the current legs fit, to one whose states are given.
	var cover func(from, to time.Duration, end []State)
	cover = func(from, to time.Duration, end []State) {
		switch middle := from + (to-from)/2; {
		case fits(to, end):
		case to-from <= resolution:
			start, current = to, end
			for i, s := range end {
				legs[i] = append(legs[i], Leg{to, s})
			}
			slack = math.Exp2(float64(len(legs[0]) / legsPerDoubling))
		default:
			cover(from, middle, at(middle))
			cover(middle, to, end)
		}
	}
	// The motion is looked at every 2 ms, and in a frame longer than 128 ms ever less often.
	for from := time.Duration(0); from < span; {
		to := from + max(2*time.Millisecond, from/64)
		cover(from, to, at(to))
		from = to
	}
	return legs
}

// Steady reports whether the path surely has one velocity and one spin from one time to another.
func (p Path) Steady(from, to time.Duration) bool {
	if len(p.Waypoints) < 2 {
		return true
	}
	if first, last := p.Waypoints[0].Time, p.Waypoints[len(p.Waypoints)-1].Time; p.Loop && from >= last {
		laps := (from - first) / (last - first) * (last - first)
		from, to = from-laps, to-laps
	}
	next := p.after(from)
	if next == len(p.Waypoints) {
		return from > p.Waypoints[next-1].Time
	}
	return to < p.Waypoints[next].Time && (p.Knots == nil || next == 0)
}
