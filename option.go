package atrium

import (
	"context"
	"slices"
)

// An Option changes what [Make], [Client.NewFlow] or [Client.Publish] does.
// Each says which it is for; the others refuse it. A nil Option changes nothing.
type Option interface {
	apply(settings) settings
}

type flag uint16

const (
	// DeviceOnly makes a buffer with no host copy. Its slice is an address for
	// kernels, which the CPU must not touch; [Copy], [Buffer.ReadFrom] and
	// [Buffer.WriteTo] reach its bytes.
	DeviceOnly flag = 1 << iota

	// Uninitialized makes a buffer whose bytes may be ones that this client
	// left behind. Its type must hold no pointers.
	Uninitialized

	// Manual makes a buffer that goes up whole before its first use, and
	// afterwards moves only on [FetchRange], [FlushRange], [Buffer.Acquire] and
	// [Buffer.Flush]. It keeps a program fast where pages cannot be tracked.
	// When it is shared or migrated, the device's copy counts if work may have
	// written it since the last Acquire or Flush, and else the host's. A shared
	// buffer is no longer manual.
	Manual

	// HighPriority makes a flow whose blocks start before those of ordinary
	// flows. It does not interrupt blocks that are running.
	HighPriority

	// Writable publishes a buffer that its holders may go on changing.
	Writable

	// FetchOnly makes a [Manual] buffer that the CPU only reads, such as a sensor's
	// results. That spares the checksums, of all that moves, by which
	// [Buffer.Acquire] finds writes that were not flushed.
	FetchOnly

	// Cached publishes a name that lasts only while some client holds its
	// resource, and that never replaces another. It is for what any client can
	// make again: look it up, and if it is absent, publish it and look it up.
	Cached

	// Polled makes a flow whose Wait keeps a core busy for up to 50 ms before it
	// sleeps or looks at its context, and not just 2. Long work is then seen to end about 0.1 ms sooner.
	Polled

	onDevice
	cancelOn
	described
)

type settings struct {
	flags  flag
	device int
	*extras
}

// extras is apart from settings so that Make, which has none, passes those in registers.
type extras struct {
	ctx    context.Context
	arrays []Array
}

var noExtras = new(extras)

func (f flag) apply(s settings) settings {
	s.flags |= f
	return s
}

type optionFunc func(settings) settings

func (f optionFunc) apply(s settings) settings { return f(s) }

type deviceOption int

func (d deviceOption) apply(s settings) settings {
	s.device = int(d)
	return onDevice.apply(s)
}

// OnDevice makes a buffer or a flow on the device with an index, in place of the client's own.
func OnDevice(index int) Option { return deviceOption(index) }

// CancelOn makes a flow that is canceled when ctx ends, and then takes no more work.
func CancelOn(ctx context.Context) Option {
	return optionFunc(func(s settings) settings {
		s.extras = &extras{ctx, s.arrays}
		return cancelOn.apply(s)
	})
}

// Describe publishes a buffer along with the arrays that it holds.
func Describe(arrays ...Array) Option {
	return optionFunc(func(s settings) settings {
		s.extras = &extras{s.ctx, slices.Concat(s.arrays, arrays)}
		return described.apply(s)
	})
}

func (c *Client) resolveOptions(call string, allowed flag, options []Option) (settings, error) {
	s := settings{device: c.device, extras: noExtras}
	for _, o := range options {
		if o != nil {
			s = o.apply(s)
		}
	}
	if s.flags&^allowed != 0 {
		return s, errorf(ErrArgument, "%s was given an option that is for another call", call)
	}
	return s, c.checkDevice(s.device)
}

func (c *Client) checkDevice(index int) error {
	if index < 0 || index >= len(c.devices) {
		return errorf(ErrArgument, "there is no device %d; the server has %d", index, len(c.devices))
	}
	return nil
}
