// Package wavefront follows rays through several bounces on the device.
//
// A [Queue] launches a kernel once for each bounce. The kernel takes a [Wave],
// pops the ray of its thread, and pushes those that go on, each with a payload
// of any type. What one bounce pushes, the next finds packed together, and the
// CPU takes no part in between.
//
// The order of a wave is arbitrary. For results that repeat, keep a ray's
// number in its payload, and sum in integers.
package wavefront

import (
	"fmt"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene"
	"github.com/atrium-gpu/atrium/sensor"
)

type entry[P any] struct {
	ray     scene.Ray
	payload P
}

// A Queue holds rays with payloads of type P between bounces.
type Queue[P any] struct {
	base   *sensor.Base
	sides  [2][]entry[P] // bounce b writes sides[b%2] and reads the other
	pushed []uint64      // by bounce; it counts on past the capacity
	first  int
}

// New returns a queue for at most capacity rays a bounce. Its memory belongs to
// b, whose Err reports a failure to get it. P holds no Go pointers, strings,
// maps or interfaces. There is always at least one bounce.
func New[P any](b *sensor.Base, capacity, bounces int) *Queue[P] {
	bounces = max(bounces, 1)
	q := &Queue[P]{base: b, pushed: sensor.Results[uint64](b, bounces-1)}
	for side := range min(bounces-1, 2) {
		q.sides[side] = sensor.Scratch[entry[P]](b, capacity)
	}
	return q
}

// Run calls launch once for each bounce, and returns without waiting. launch
// starts a kernel of the given number of threads on the base's flow. The first
// bounce has n threads and nothing to pop: each thread makes its own ray.
func (q *Queue[P]) Run(n int, launch func(threads int, w Wave[P]) error) error {
	if err := q.base.Err(); err != nil {
		return err
	}
	q.first = n
	if len(q.pushed) > 0 {
		if err := atrium.Fill(q.base.Flow(), q.pushed, 0); err != nil {
			return err
		}
	}
	for bounce := 0; bounce <= len(q.pushed); bounce++ {
		w := Wave[P]{pushed: q.pushed, bounce: bounce}
		if bounce > 0 {
			w.in = q.sides[(bounce-1)%2]
			n = len(w.in)
		}
		if !w.Last() {
			w.out = q.sides[bounce%2]
		}
		if err := launch(n, w); err != nil {
			return err
		}
	}
	return nil
}

// Rays returns the number of rays in all the bounces of the last Run, or an
// [*OverflowError] if some did not fit. Call it after the base's Finish.
func (q *Queue[P]) Rays() (int64, error) {
	if err := q.base.Err(); err != nil {
		return 0, err
	}
	total := int64(q.first)
	for bounce, n := range q.pushed {
		if capacity := len(q.sides[0]); n > uint64(capacity) {
			return 0, &OverflowError{Bounce: bounce, Pushed: int(n), Capacity: capacity}
		}
		total += int64(n)
	}
	return total, nil
}

// An OverflowError reports that a bounce pushed more rays than a queue holds.
type OverflowError struct {
	Bounce           int // counts from 0
	Pushed, Capacity int
}

func (e *OverflowError) Error() string {
	return fmt.Sprintf("wavefront: bounce %d pushed %d rays into a queue of %d; raise its capacity", e.Bounce, e.Pushed, e.Capacity)
}

// A Wave is a kernel's side of a [Queue] during one bounce.
type Wave[P any] struct {
	in, out []entry[P]
	pushed  []uint64
	bounce  int
}

// Bounce returns the number of this bounce, from 0.
func (w Wave[P]) Bounce() int { return w.bounce }

// Last reports whether no bounce follows this one.
func (w Wave[P]) Last() bool { return w.bounce == len(w.pushed) }

// Pop returns the ray of a thread. It reports false if there is none, as in
// bounce 0.
func (w Wave[P]) Pop(t kernel.Thread) (ray scene.Ray, payload P, ok bool) {
	if w.bounce == 0 || uint64(t.Index()) >= w.pushed[w.bounce-1] {
		return ray, payload, false
	}
	e := w.in[t.Index()]
	return e.ray, e.payload, true
}

// Push hands a ray to the next bounce. A thread may push any number. In the
// last bounce, Push does nothing.
func (w Wave[P]) Push(ray scene.Ray, payload P) {
	if w.Last() {
		return
	}
	if slot := kernel.AtomicAdd(&w.pushed[w.bounce], 1); slot < uint64(len(w.out)) {
		w.out[slot] = entry[P]{ray, payload}
	}
}
