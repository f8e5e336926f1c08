package motion

import (
	"slices"
	"time"

	"github.com/atrium-gpu/atrium/internal/geom"
)

// Coordinates are a position and a quaternion of any length. A curve treats the
// seven alike, and scales the quaternion to unit length only when it is read. That
// keeps the rotation as smooth as the position.
type Coordinates [7]float64

func coordinatesOf(w Waypoint) Coordinates {
	p, q := w.Position, w.Rotation
	return Coordinates{p.X, p.Y, p.Z, q[0], q[1], q[2], q[3]}
}

func (c Coordinates) position() geom.Vec  { return geom.Vec{X: c[0], Y: c[1], Z: c[2]} }
func (c Coordinates) rotation() geom.Quat { return geom.Quat(c[3:]) }

// mix returns a times c plus b times d.
func mix(a float64, c Coordinates, b float64, d Coordinates) Coordinates {
	for i := range c {
		c[i] = a*c[i] + b*d[i]
	}
	return c
}

// A Knot holds a curve's first and second derivatives by time at a waypoint.
type Knot struct{ Slope, Curvature Coordinates }

// Sampled returns the twice differentiable path through samples of a motion, which
// may be under way at either end. It is the cubic spline with "not-a-knot" ends.
func Sampled(samples []Waypoint) Path {
	samples = aligned(samples)
	return Path{Waypoints: samples, Knots: spline(samples, func(int) bool { return false })}
}

// Smoothed returns the twice differentiable path through p's waypoints. It eases to
// rest between two that have the same pose and, unless it loops, at both ends.
// A loop must be [Path.Closed].
func (p Path) Smoothed() Path {
	if !p.Moves() {
		return p
	}
	// A waypoint's influence at least halves with each one between, so this many
	// from the laps before and after make a loop's ends agree to rounding.
	const overlap = 48
	extra, lap := 0, len(p.Waypoints)-1
	points := p.Waypoints
	if p.Loop {
		extra, points = overlap, nil
		period := p.Waypoints[lap].Time - p.Waypoints[0].Time
		for i := -extra; i <= lap+extra; i++ {
			k := (i%lap + lap) % lap
			w := p.Waypoints[k]
			w.Time += time.Duration((i-k)/lap) * period // differences stay right even if this overflows
			points = append(points, w)
		}
	}
	points = aligned(points)
	knots := spline(points, func(i int) bool {
		return i == 0 || i == len(points)-1 || samePose(points[i], points[i-1]) || samePose(points[i], points[i+1])
	})
	return Path{Waypoints: points[extra : extra+lap+1], Knots: knots[extra : extra+lap+1], Loop: p.Loop}
}

// Closed reports whether the path ends in the pose in which it begins.
func (p Path) Closed() bool {
	return !p.Moves() || samePose(p.Waypoints[0], p.Waypoints[len(p.Waypoints)-1])
}

func samePose(a, b Waypoint) bool {
	const rounding = 1e-9 // as between a yaw of 0 and one of 360 degrees
	return a.Position.Sub(b.Position).Length() < rounding && a.Rotation.Mul(b.Rotation.Inverse()).RotationVector().Length() < rounding
}

// aligned gives each quaternion the sign that is nearer to the one before, so that
// a curve through them turns the shorter way round.
func aligned(points []Waypoint) []Waypoint {
	points = slices.Clone(points)
	for i := 1; i < len(points); i++ {
		if q := points[i].Rotation; q.Mul(points[i-1].Rotation.Inverse())[3] < 0 {
			points[i].Rotation = geom.Quat{-q[0], -q[1], -q[2], -q[3]}
		}
	}
	return points
}

// spline returns the derivatives of the cubic spline through the points. Where it
// rests, both are zero.
func spline(points []Waypoint, rests func(i int) bool) []Knot {
	n := len(points)
	if n < 2 {
		return nil
	}
	span := func(i int) float64 { return (points[i+1].Time - points[i].Time).Seconds() }
	chord := func(i int) Coordinates {
		return mix(1, coordinatesOf(points[i+1]), -1, coordinatesOf(points[i])).over(span(i))
	}
	// At a free end, the two pieces nearest to it are one cubic.
	freeEnd := func(outer, inner int) (own, neighbour float64, sum Coordinates) {
		switch n {
		case 2: // a line
			return 1, 0, chord(0)
		case 3: // a parabola
			return 0.5, 0.5, chord(outer)
		}
		a, b := span(outer), span(inner)
		return b, a + b, mix((3*a+2*b)*b, chord(outer), a*a, chord(inner)).over(a + b)
	}

	// Row i says: before·slope[i-1] + own·slope[i] + after·slope[i+1] = sum.
	// The Thomas algorithm eliminates forwards, and then substitutes backwards.
	knots, afters := make([]Knot, n), make([]float64, n)
	for i := range n {
		var before, own, after float64
		var sum Coordinates
		switch {
		case rests(i):
			own = 1
		case i == 0:
			own, after, sum = freeEnd(0, 1)
		case i == n-1:
			own, before, sum = freeEnd(n-2, n-3)
		default:
			before, after = span(i), span(i-1)
			own, sum = 2*(before+after), mix(3*before, chord(i-1), 3*after, chord(i))
		}
		if i > 0 {
			own, sum = own-before*afters[i-1], mix(1, sum, -before, knots[i-1].Slope)
		}
		afters[i], knots[i].Slope = after/own, sum.over(own)
	}
	for i := n - 2; i >= 0; i-- {
		knots[i].Slope = mix(1, knots[i].Slope, -afters[i], knots[i+1].Slope)
	}
	for i := range n {
		other, piece := i+1, i
		if i == n-1 {
			other, piece = i-1, i-1
		}
		if !rests(i) {
			slopes := mix(4, knots[i].Slope, 2, knots[other].Slope)
			knots[i].Curvature = mix(6, chord(piece), -1, slopes).over(float64(other-i) * span(piece))
		}
	}
	return knots
}

func (c Coordinates) over(divisor float64) Coordinates {
	for i := range c {
		c[i] /= divisor
	}
	return c
}

// curved returns the state some seconds after waypoint i. A piece is the quintic
// that has the derivatives of the knots at both its ends. That is the spline's own
// cubic, except beside a rest, where it also brings the acceleration to zero.
func (p Path) curved(i int, seconds float64) State {
	h := (p.Waypoints[i+1].Time - p.Waypoints[i].Time).Seconds()
	from, to, u := coordinatesOf(p.Waypoints[i]), coordinatesOf(p.Waypoints[i+1]), seconds/h
	var value, slope Coordinates
	for k := range value {
		c1, c2 := p.Knots[i].Slope[k]*h, p.Knots[i].Curvature[k]*h*h/2
		// What the terms up to u² leave of the value and its derivatives at u = 1.
		r0, r1, r2 := to[k]-from[k]-c1-c2, p.Knots[i+1].Slope[k]*h-c1-2*c2, p.Knots[i+1].Curvature[k]*h*h-2*c2
		c3, c4, c5 := 10*r0-4*r1+r2/2, -15*r0+7*r1-r2, 6*r0-3*r1+r2/2
		value[k] = from[k] + u*(c1+u*(c2+u*(c3+u*(c4+u*c5))))
		slope[k] = (c1 + u*(2*c2+u*(3*c3+u*(4*c4+u*5*c5)))) / h
	}
	length := value.rotation().Length()
	q := value.over(length).rotation()
	// The spin is the vector part of 2 q′ q⁻¹, to which a change of length adds nothing.
	spin := slope.over(length / 2).rotation().Mul(q.Inverse())
	return State{Position: value.position(), Rotation: q, Velocity: slope.position(), Spin: geom.Vec{X: spin[0], Y: spin[1], Z: spin[2]}}
}

// Swing finds the piece of a curve that strays farthest from the line between its waypoints, of those that
// stray by more than that line's length and a margin. It returns when that piece begins, and how far it strays, or 0.
func (p Path) Swing(margin float64) (at time.Duration, metres float64) {
	for i := 0; i+1 < len(p.Knots); i++ {
		from, to := p.Waypoints[i], p.Waypoints[i+1]
		line := to.Position.Sub(from.Position)
		for _, share := range []float64{0.25, 0.5, 0.75} {
			off := p.curved(i, share*(to.Time-from.Time).Seconds()).Position.Sub(from.Position.Add(line.Scale(share))).Length()
			if off > max(line.Length()+margin, metres) {
				at, metres = from.Time, off
			}
		}
	}
	return at, metres
}
