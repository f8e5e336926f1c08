package atrium_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/testing/servertest"
	k "github.com/atrium-gpu/atrium/internal/testing/testkernels"
)

func TestLaunchAndWait(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		f := must(c.NewFlow())
		eachSize(t, func(t *testing.T, n int) {
			x, y := must(atrium.Make[float32](c, n)).Slice(), must(atrium.Make[float32](c, n)).Slice()
			var want float32
			for round := float32(1); round <= 5; round++ {
				set(x, round)
				check(k.LaunchSaxpy(f, n, 2, x, y))
				check(f.Wait(ctx))
				want += 2 * round
				all(t, y, want)
			}
			check(k.LaunchSaxpy(f, 0, 2, nil, nil))
		})
	})
}

// A GPU readies a flow's next launch from its last ones, which must never stand in for the real one.
func TestEachLaunchOfASeriesHasItsOwnArguments(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		f, x, out := must(c.NewFlow()), must(atrium.Make[uint32](c, 1000, atrium.DeviceOnly)), words(c, 1000, 0)
		want := make([]uint32, 1000)
		launch := func(n int, step uint32) {
			check(errors.Join(k.LaunchAdd(f, n, step, x.Slice()), f.Wait(ctx)))
			for i := range n {
				want[i] += step
			}
		}
		for _, step := range []uint32{1, 1, 1, 1, 1, 9, 2, 3, 4, 5, 6, 7, 7, 7, 7, 7} {
			launch(1000, step)
		}
		for n := 100; n <= 1000; n += 100 {
			launch(n, 7)
		}
		other := must(atrium.Make[uint32](c, 1000, atrium.DeviceOnly))
		for n := 996; n <= 1000; n++ {
			check(errors.Join(k.LaunchAdd(f, n, 1, other.Slice()), f.Wait(ctx)))
		}
		overran(t, errors.Join(k.LaunchAdd(f, 1001, 1, other.Slice()), f.Wait(ctx)))
		for range 5 {
			launch(1000, 3)
		}
		check(errors.Join(atrium.Copy(f, out.Slice(), x.Slice()), f.Wait(ctx)))
		equal(t, "every launch added its own", slices.Equal(out.Slice(), want), true)
	})
}

func TestWrongArgumentsAreTheSameErrorsEverywhere(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		f := must(c.NewFlow())
		fails(t, k.LaunchAdd(f, 4, 1, make([]uint32, 4)), atrium.ErrArgument, "Add", "argument x", "Go's memory")
		fails(t, k.LaunchAdd(f, -1, 1, nil), atrium.ErrArgument, "-1")
		fails(t, k.LaunchAdd(f, 4, 1, words(s.Open(t), 4, 0).Slice()), atrium.ErrReleased, "another client's")

		b := words(c, 4, 0)
		x := b.Slice()
		check(k.LaunchAdd(f, 4, 1, x))
		check(b.Freeze())
		all(t, x, 1)
		fails(t, k.LaunchAdd(f, 4, 1, x), atrium.ErrReadOnly)
		b.Release()
		b.Release()
		fails(t, k.LaunchAdd(f, 4, 1, x), atrium.ErrReleased)
		fails(t, b.Freeze(), atrium.ErrReleased)
		fails(t, c.Publish("b", b), atrium.ErrReleased)

		check(f.Close())
		check(f.Close())
		fails(t, k.LaunchAdd(f, 0, 1, nil), atrium.ErrClosed, "flow")
		c.Close()
		c.Close()
		fails(t, errorOf(c.NewFlow()), atrium.ErrClosed, "client")
	})
}

func TestAFailedCheckEndsOneThread(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		f, b := must(c.NewFlow()), words(c, 100, 0)
		check(k.LaunchAdd(f, 101, 1, b.Slice()))
		fails(t, c.Publish("b", b), nil, "out of range")
		failure, ok := errors.AsType[*atrium.KernelError](f.Wait(ctx))
		if !ok || failure.Kernel != "Add" || failure.Line != 27 || !strings.HasSuffix(failure.File, "internal/testing/testkernels/kernels.go") {
			t.Fatalf("got %#v", failure)
		}
		equal(t, "cause", failure.Cause, "index out of range [100] with length 100")
		all(t, b.Slice(), 1)
		check(errors.Join(atrium.Fill(f, b.Slice(), 1), k.LaunchAdd(f, 100, 1, b.Slice())))
		check(f.Wait(ctx))
		all(t, b.Slice(), 2)
		equal(t, "damaged", b.Damaged(), false)
	})
}

func TestGoroutinesNeedNoLocking(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		f := must(c.NewFlow())
		var group sync.WaitGroup
		for i := range uint32(1000) {
			group.Go(func() {
				b := words(c, 16, i)
				defer b.Release()
				check(k.LaunchAdd(f, 16, 1, b.Slice()))
				check(f.Wait(ctx))
				if got := b.Slice()[15]; got != i+1 {
					t.Errorf("goroutine %d got %d", i, got)
				}
			})
		}
		group.Wait()
	})
}

func TestTenThousandFlows(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		total, one := words(c, 1, 0), words(c, 1, 1)
		flows := make([]*atrium.Flow, 10_000)
		for i := range flows {
			flows[i] = must(c.NewFlow())
			check(k.LaunchSum(flows[i], 1, total.Slice(), one.Slice(), 0))
		}
		for _, f := range flows {
			check(f.Wait(ctx))
		}
		equal(t, "total", total.Slice()[0], uint32(len(flows)))
	})
}

func TestAFullRingPushesBack(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		f, b := must(c.NewFlow()), words(c, 2, 0)
		check(k.LaunchSpin(f, 1, spinRounds(c), b.Slice()))
		for range 3000 {
			check(k.LaunchSpin(f, 1, 0, b.Slice()))
		}
		check(f.Wait(ctx))
		equal(t, "launches", b.Slice()[0], 3001)
	})
}

func TestNeighboursInAPageDoNotInterfere(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		f, a, b := must(c.NewFlow()), words(c, 128, 0), words(c, 128, 0)
		equal(t, "distance", address(b.Slice())-address(a.Slice()), 512)
		check(k.LaunchSpin(f, 1, spinRounds(c), a.Slice()))
		set(b.Slice(), 9)
		check(f.Wait(ctx))
		equal(t, "the kernel's result", a.Slice()[0], 1)
		all(t, b.Slice(), 9)
	})
}

func TestEventsOrderFlows(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		first, second, third := must(c.NewFlow()), must(c.NewFlow(atrium.HighPriority)), must(c.NewFlow())
		eachSize(t, func(t *testing.T, n int) {
			a, b, aside := words(c, n, 0).Slice(), words(c, 1, 0).Slice(), words(c, n, 0).Slice()
			check(k.LaunchAdd(first, n, 4, aside))
			check(k.LaunchSpin(first, 1, spinRounds(c), a))
			check(second.After(must(first.Record())))
			check(k.LaunchMix(second, 1, 10, b, a))
			check(third.After(must(second.Record())))
			check(third.Wait(ctx))
			equal(t, "what the second flow read", b[0], 11)
			all(t, aside, 4)

			aside[3] = 1
			check(k.LaunchAdd(first, n, 1, aside))
			check(must(first.Record()).Wait(ctx))
			equal(t, "after waiting for an event", [2]uint32(aside[2:4]), [2]uint32{5, 2})
		})
	})
}

func TestTwoFlowsWriteHalvesOfOneBuffer(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		slow, quick := must(c.NewFlow()), must(c.NewFlow())
		eachSize(t, func(t *testing.T, n int) {
			x := words(c, n, 1).Slice()
			check(k.LaunchSpin(slow, 1, spinRounds(c), words(c, 2, 0).Slice()))
			check(k.LaunchAdd(slow, n/2, 1, x))
			check(k.LaunchAdd(quick, n-n/2, 1, x[n/2:]))
			check(quick.Wait(ctx))
			check(slow.Wait(ctx))
			all(t, x, 2)
		})
	})
}

func TestCancelDropsWorkThatHasNotBegun(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		life, cancel := context.WithCancel(ctx)
		f, gate, b := must(c.NewFlow(atrium.CancelOn(life))), must(c.NewFlow()), words(c, 2, 0)
		check(k.LaunchSpin(f, 1, 0, b.Slice()))
		for range 100 {
			check(k.LaunchSpin(gate, 1, spinRounds(c), words(c, 2, 0).Slice()))
		}
		check(f.After(must(gate.Record())))
		check(k.LaunchSpin(f, 1, 0, b.Slice()))
		cancel()
		fails(t, f.Wait(life), context.Canceled)
		fails(t, k.LaunchSpin(f, 1, 0, b.Slice()), context.Canceled)

		gate.Cancel()
		fails(t, gate.Wait(ctx), context.Canceled)
		fails(t, f.Wait(ctx), context.Canceled)
		equal(t, "the dropped launch ran", b.Slice()[0] > 1, false)
		equal(t, "damaged", b.Damaged(), true)
		check(atrium.Fill(gate, b.Slice(), 5))
		check(gate.Wait(ctx))
		all(t, b.Slice(), 5)
		equal(t, "damaged after a whole fill", b.Damaged(), false)
	})
}

func TestTimeMeasuresWhatIsLaunched(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		f, b := must(c.NewFlow()), words(c, 2, 0)
		elapsed := must(f.Time(ctx, func() error { return k.LaunchSpin(f, 1, spinRounds(c), b.Slice()) }))
		if elapsed.Nanoseconds() < int64(spinRounds(c))/10 { // no processor does a round in a tenth of a nanosecond
			t.Errorf("the launch took %v", elapsed)
		}
		equal(t, "result", b.Slice()[0], 1)
		broken := errors.New("broken")
		fails(t, errorOf(f.Time(ctx, func() error { return broken })), broken)
	})
}

func TestLaunchingAllocatesNothing(t *testing.T) {
	eachWithExecutor(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		f, x := must(c.NewFlow()), words(c, 4, 0).Slice()
		head, _ := list(c, true)
		allocations := testing.AllocsPerRun(100, func() {
			check(k.LaunchTotal(f, 1, &head.Slice()[0], x))
			check(f.Wait(ctx))
		})
		equal(t, "allocations", allocations, 0)
	})
}

func init() {
	programs["stage"] = func(c *atrium.Client, args []string) {
		f := must(c.Receive(ctx, args[0]))
		b := must(atrium.Attached[uint32](f, 0))
		check(k.LaunchAdd(f, b.Len(), 10, b.Slice()))
		check(f.Send(ctx, args[1], b))
		fmt.Println(address(b.Slice()))
	}
	programs["follower"] = func(c *atrium.Client, _ []string) {
		b, f := must(atrium.Lookup[uint32](c, "shared")), must(c.NewFlow())
		check(f.After(must(c.LookupEvent("ready"))))
		check(k.LaunchAdd(f, b.Len(), 100, b.Slice()))
		check(f.Wait(ctx))
		b.Slice()[2] = 7
		check(b.Flush(ctx))
	}
}

func TestAFlowMovesBetweenProcesses(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		eachSize(t, func(t *testing.T, n int) {
			f, b, slow := must(c.NewFlow()), words(c, n, 1), words(c, 2, 0)
			check(k.LaunchAdd(f, n, 1, b.Slice()))
			check(f.Wait(ctx))
			b.Slice()[0] = 50
			check(k.LaunchSpin(f, 1, spinRounds(c), slow.Slice()))
			check(k.LaunchAdd(f, n, 1, b.Slice()))
			slow.Release()
			check(f.Send(ctx, "out", b))
			fails(t, f.Wait(ctx), atrium.ErrClosed, `sent to mailbox "out"`)
			check(f.Close())

			stage := program(t, s.Socket, "stage", "out", "back").start()
			equal(t, "the address there", stage.line(), fmt.Sprint(address(b.Slice())))
			stage.finish()
			f = must(c.Receive(ctx, "back"))
			fails(t, errorOf(atrium.Attached[uint32](f, 1)), atrium.ErrNotFound)
			check(f.Close())
			equal(t, "the first word", b.Slice()[0], 61)
			all(t, b.Slice()[1:], 13)
			b.Release()
		})

		check(must(c.NewFlow()).Send(ctx, "nobody", words(c, big, 0)))
		c.Close()
		check(s.Open(t).Remove("nobody"))
		s.Await(t, "the mailbox is dropped", empty)
	})
}

func TestWritableBuffersFollowReleaseAndAcquire(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := s.Open(t)
		eachSize(t, func(t *testing.T, n int) {
			f, b := must(c.NewFlow()), words(c, n, 1)
			check(c.Publish("shared", b, atrium.Writable))
			fails(t, c.Publish("shared", b), atrium.ErrArgument, "writable")
			check(k.LaunchSpin(f, 1, spinRounds(c), words(c, 2, 0).Slice()))
			check(k.LaunchAdd(f, n, 1, b.Slice()))
			check(c.Publish("ready", must(f.Record())))
			program(t, s.Socket, "follower").start().finish()
			check(b.Acquire(ctx))
			equal(t, "words", [3]uint32(b.Slice()), [3]uint32{102, 102, 7})
			all(t, b.Slice()[3:], 102)
		})
	})
}
