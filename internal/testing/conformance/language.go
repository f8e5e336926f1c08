package conformance

import (
	"cmp"
	"slices"

	"github.com/atrium-gpu/atrium/kernel"
)

const verbose = false

func control(d *digest, a, b uint64) {
	x, y, z := a, b, a^b
outer:
	for i := range a % 7 {
		for j := b % 5; j < 6; j++ {
			x, y, z = y, z, x+i // the variables of the loop move all at once
			switch {
			case (x+j)%5 == 0:
				continue outer
			case y%11 == 0 && z%2 == 1:
				break outer
			case z%3 == 0:
				x++
				fallthrough
			case z%3 == 1:
				y--
			default:
				continue
			}
			d.add(x)
		}
	}
	previous := x
	for n := 0; n < 3; n++ {
		previous, x = x, x*3
	}
again:
	if y >>= 9; y != 0 {
		d.add(y)
		goto again
	}
	if verbose {
		println("code that cannot run is not translated")
	}
	d.add(previous - z)
}

type point struct {
	x, y int32
}

type tagged struct {
	x int32 `unit:"m"`
	y int32 `unit:"m"`
}

type shape struct {
	point
	corners [2]point
	_       int8
	weight  float32
}

func (p point) swapped() (q point) {
	q.x, q.y = p.y, p.x
	return
}

func (p *point) shift(by int32) { p.x += by }

func aggregates(d *digest, a, b uint64) {
	s := shape{point: point{int32(a), int32(b)}, weight: single(a)}
	s.corners[1] = s.swapped()
	before := s
	s.shift(int32(b & 1))
	d.flag(s == before)
	d.flag(s.corners != [2]point{1: {int32(b), 0}})
	s.corners[0], s.corners[1] = s.corners[1], s.corners[0]
	s.point = point{s.y, s.x}
	d.add(uint64(tagged(s.point).x) + uint64(s.corners[0].y) + uint64(before.corners[0].x))
	var grid [3][20]uint16
	for i := range 3 {
		var fresh [20]uint16 // zero on every turn
		fresh[(a+uint64(i))%20] += uint16(b)
		grid[i] = fresh
	}
	for i, row := range grid { // over a copy
		grid[2][a%20] = 9
		d.add(uint64(row[(a+uint64(i))%20]) + uint64(row[a%20]))
	}
	var nothing [4]struct{}
	d.flag(nothing[a%4] == struct{}{})
	d.add(uint64(len(nothing[b%4:])))
}

func smallArrays(d *digest, a, b uint64) {
	v := [3]uint32{uint32(a), uint32(b), 7}
	v[a%3], v[b%3] = v[b%3]+1, v[a%3]
	var m [2][4]point
	m[a%2][b%4].y = int32(v[0])
	m[1][a%4] = point{1, 2}
	m[b%2][3].shift(5)
	for _, row := range m {
		d.add(uint64(row[b%4].y) + uint64(row[3].x))
	}
	d.add(uint64([4]uint32{v[2], v[1], v[0]}[uint8(b)%4]))
}

func total(values ...uint64) (sum uint64) {
	for i, v := range values {
		sum += v * uint64(i+1)
	}
	return sum
}

func slicing(d *digest, a, b uint64) {
	array := [10]uint64{a, b, 2, 3, 4, 5, 6, 7, 8, 9}
	s := array[a%3 : 5+b%3 : 9]
	d.add(uint64(len(s)<<8 + cap(s)))
	d.add(total(s[1:cap(s)]...))
	d.add(uint64(copy(array[b%4:], s))) // they overlap, either way round
	clear(array[8:])
	pair := [2]uint64(s)
	(*[2]uint64)(s[1:])[0]++
	*(*[6]uint64)(array[1:]) = [6]uint64(array[:])
	slices.Reverse(array[:5])
	d.add(total(array[:]...) + total(pair[0], pair[1]) + total())
	d.add(uint64(slices.Index(array[:], 5) + cmp.Compare(a, b)))
	var none []uint64
	d.flag(none == nil && none[:0] == nil && s[:0] != nil)
}

type link struct {
	next  *link
	value uint64
}

func pointers(d *digest, a, b uint64) {
	x, y := a, b
	p, q := &x, &y
	if a%2 == 0 {
		q = p
	}
	old := *p
	*q += 3
	d.add(old - *p)
	d.flag(p == q)
	indirect := &p
	*indirect = &y
	*p ^= 5
	tail := link{value: x}
	for l := (&link{&tail, y}); l != nil; l = l.next {
		d.add(l.value)
	}
	for i := uint64(0); i < 6; i++ {
		skip(&i)
		d.add(i)
	}
}

func skip(i *uint64) { *i++ }

type measurer interface{ measure() uint64 }

type meters uint16

func (m meters) measure() uint64 { return uint64(m) * 100 }
func (p point) measure() uint64  { return uint64(p.x) * uint64(p.y) }

type pair[A, B measurer] struct {
	first  A
	second B
}

func (p pair[A, B]) both() (uint64, struct{}, uint64) {
	return p.first.measure(), struct{}{}, p.second.measure()
}

func calls(d *digest, a, b uint64) {
	s := shape{point: point{int32(a), int32(b)}}
	first, _, second := pair[meters, *shape]{meters(a), &s}.both()
	d.add(first - second)
	d.add(meters.measure(meters(b)))
	count := a
	next := func(step uint64) uint64 {
		count += step
		return count
	}
	d.add(next(1)*3 + next(b))
	d.add(count)
}

var (
	primes  = [...]uint8{2, 3, 5, 7: 19, 23}
	offsets = []point{{1, -2}, {y: 4}, {}}
	nested  = struct {
		scale float32
		none  struct{}
		rows  [2][]int16
		on    bool
	}{rows: [2][]int16{{-1, 2}, {3}}, scale: 0.1, on: true}
	bias int64 = -1 << 40
)

func tables(d *digest, a uint64) {
	p := &offsets[a%3]
	d.add(uint64(primes[a%9]) + p.measure() + uint64(p.y) + uint64(bias) + uint64(len(primes[a%9:])))
	for _, v := range nested.rows[a%2] {
		d.single(float32(v) * nested.scale)
	}
	d.flag(nested.on)
}

func pushDigits(s *kernel.Stack[point], x uint64) {
	for ; x != 0; x >>= 1 {
		s.Push(point{int32(x), int32(s.Len())})
	}
}

func stacks(d *digest, a, b uint64) {
	for range 2 {
		s := kernel.Stack[point]{}
		pushDigits(&s, b)
		s.Reset()
		pushDigits(&s, a)
		for x := b; x != 0; x >>= 2 {
			push, pop := x&1 != 0 && s.Len() < kernel.StackDepth, x&2 != 0 && !s.Empty()
			d.add(s.Step(point{int32(x), 1}, point{2, int32(x)}, push, pop).measure())
		}
		for s.Len() > 3 {
			d.add(s.Pop().measure())
		}
		d.flag(s.Empty())
	}
	var pointers kernel.Stack[*uint64]
	d.add(*pointers.Step(&a, &b, true, false))
	if top := pointers.Step(nil, nil, false, a&1 != 0); top != nil {
		d.add(*top)
	}
}
