package rig

import (
	"fmt"
	"time"

	"github.com/atrium-gpu/atrium/internal/format/ros"
	"github.com/atrium-gpu/atrium/internal/format/trajectory"
	"github.com/atrium-gpu/atrium/internal/format/yamldoc"
	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/internal/sim/motion"
)

// A fileClock is the one clock that the times in all of a rig's files are read on.
// The run begins at the earliest of them.
type fileClock struct {
	first, last time.Duration
	file        string // one of those entered
	shifts      []func(epoch time.Duration)
	untimed     time.Duration // the length of the longest file that has no times
}

// add enters a file's first and last times. Once all files are read, shift is
// called with the time that is the start of the run.
func (c *fileClock) add(file string, first, last time.Duration, shift func(epoch time.Duration)) error {
	if len(c.shifts) == 0 {
		c.first, c.last, c.file = first, last, file
	}
	if first-c.last > 24*time.Hour || c.first-last > 24*time.Hour {
		return fmt.Errorf("%s begins at %.0f s and %s at %.0f s, more than a day apart; all of a rig's files must be on one clock", file, first.Seconds(), c.file, c.first.Seconds())
	}
	c.first, c.last, c.shifts = min(c.first, first), max(c.last, last), append(c.shifts, shift)
	return nil
}

func (c *fileClock) length() time.Duration { return max(c.last-c.first, c.untimed) }

// followFiles starts the run at the earliest time in its files. A rig that gives no
// start or no duration takes them from the files.
func (r *Rig) followFiles() {
	c := &r.clock
	for _, shift := range c.shifts {
		shift(c.first)
	}
	if given, _ := r.place.Get("duration"); !given.Present() && c.length() > 0 {
		r.Duration = c.length()
	}
	if given, _ := r.place.Get("start"); !given.Present() {
		r.Start = int64(max(c.first, 0))
	}
}

// trajectory returns the path through the poses of a file. Its times count from
// the start of the run only after [Rig.followFiles].
func (r *Rig) trajectory(k pathKeys, place yamldoc.Value) (path motion.Path, err error) {
	if k.Waypoints.Present() || k.Loop {
		return path, place.Near("trajectory").Errorf(`a trajectory cannot go with "waypoints" or "loop"`)
	}
	axes := "body"
	if k.Axes != "" {
		if axes, err = oneOf(place.Near("axes"), k.Axes, "body", "optical"); err != nil {
			return path, err
		}
	}
	table, err := trajectory.Load(k.Trajectory)
	if err != nil {
		return path, place.Near("trajectory").Errorf("%w", err)
	}
	if k.Times != "" {
		if err := table.LoadTimes(k.Times); err != nil {
			return path, place.Near("trajectory_times").Errorf("%w", err)
		}
	}

	origin, toBody := motion.Degrees(k.Pose.RPY), geom.NoRotation()
	if axes == "optical" { // both of what moves, and of the frame that it moves in
		origin, toBody = origin.Mul(ros.OpticalRotation), geom.Quat(ros.OpticalRotation).Inverse()
	}
	samples := make([]motion.Waypoint, len(table.Poses))
	for i, p := range table.Poses {
		samples[i] = motion.Waypoint{
			Time: p.Time, Position: origin.Rotate(p.Position).Add(geom.VecOf(k.Pose.Position)), Rotation: origin.Mul(p.Rotation).Mul(toBody),
		}
	}
	path = motion.Sampled(samples)
	if at, metres := path.Swing(0.1); metres > 0 {
		r.warn(place.Near("trajectory"), "after its pose at %.3f s the path swings %.2g m wide of the line to the next; add poses between the two", at.Seconds(), metres)
	}
	first, last := samples[0].Time, samples[len(samples)-1].Time
	if table.Untimed {
		r.clock.untimed = max(r.clock.untimed, last)
		return path, nil
	}
	waypoints := path.Waypoints
	err = r.clock.add(k.Trajectory, first, last, func(epoch time.Duration) {
		for i := range waypoints {
			waypoints[i].Time -= epoch
		}
	})
	if err != nil {
		return path, place.Near("trajectory").Errorf("%w", err)
	}
	return path, nil
}
