// Package pyhost is what the Python package runs the atrium command for: a private server, and
// the Go side of a batch. Each is a child of the Python process, and ends when that does.
//
// Python sends requests as lines of JSON, and each is answered by one. An empty line says that a
// step is about to come. The wheel holds both sides, so this protocol is private and is not kept
// from one release to the next.
package pyhost

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/child"
	"github.com/atrium-gpu/atrium/internal/runtime/server"
)

// The number in the role rises with any change to the protocol, in python/src/atrium/_child.py too.
func init() { child.Assume("python2", serve) }

// A request has one of its fields.
type request struct {
	Serve  *string // a private server on these devices
	Open   *openRequest
	Hold   string // the array that has this name
	Sensor *sensorRequest
	Remove string // this sensor
	Step   *stepRequest
}

type reply struct {
	Error, Class string `json:",omitempty"` // the second names a Python exception
	Retry        bool   `json:",omitempty"`

	Socket   string         `json:",omitempty"`
	Outputs  []atrium.Array `json:",omitempty"`
	Bytes    int            `json:",omitempty"`
	Warnings []string       `json:",omitempty"`
	Spoiled  []int          `json:",omitempty"`
}

func serve(parent *child.Link) int {
	child.IgnoreSignals()
	defer server.StopPrivate()
	var h host
	defer h.close()
	in, out := bufio.NewReader(parent.Socket), json.NewEncoder(parent.Socket)
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return 0
		}
		if len(line) == 1 {
			h.claimDevice()
			expect(in, parent.Socket)
			continue
		}
		var answer reply
		r, err := decode(line, in)
		if err == nil {
			answer, err = h.handle(context.Background(), r)
		}
		if err != nil {
			answer = failure(err)
		}
		if err := out.Encode(answer); err != nil {
			return 0
		}
	}
}

// expect spins until a request comes, for a while. Waking up for a step would add a fiftieth to its time.
func expect(in *bufio.Reader, socket *net.UnixConn) {
	if raw, err := socket.SyscallConn(); err == nil && in.Buffered() == 0 {
		_ = raw.Control(func(fd uintptr) { // if this fails, so does the next read
			link := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			for start := time.Now(); link[0].Revents == 0 && time.Since(start) < time.Millisecond/2; {
				_, _ = unix.Poll(link, 0)
			}
		})
	}
}

// decode returns a request. It reads the bytes that follow even a wrong one, since Python is still sending them.
func decode(line []byte, attached io.Reader) (*request, error) {
	r := new(request)
	err := json.Unmarshal(line, r)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s must be a value of type %v, not the %s", strings.ToLower(wrong.Field), wrong.Type, wrong.Value)
	}
	if r.Open != nil {
		err = errors.Join(err, r.Open.readArrays(attached))
	}
	return r, err
}

func (h *host) handle(ctx context.Context, r *request) (answer reply, err error) {
	switch {
	case r.Serve != nil:
		if answer.Socket, err = server.Private(ctx, *r.Serve); err != nil {
			err = fmt.Errorf("starting a server: %w", serverError{err})
		}
	case r.Open != nil && h.client == nil:
		err = h.open(ctx, r.Open)
	case h.batch == nil:
		err = errors.New("no batch is open")
	case r.Hold != "":
		err = h.hold(r.Hold)
	case r.Sensor != nil:
		answer, err = h.addSensor(r.Sensor)
	case r.Step != nil:
		answer.Spoiled, err = h.step(ctx, r.Step)
	default:
		h.removeSensor(r.Remove)
	}
	return answer, err
}

type serverError struct{ error }

func failure(err error) reply {
	r := reply{Error: err.Error(), Class: "ArgumentError"}
	device, isDevice := errors.AsType[*atrium.DeviceError](err)
	switch {
	case isDevice:
		r.Class, r.Retry = "DeviceError", device.Retry
	case errors.As(err, new(*atrium.KernelError)):
		r.Class = "DeviceError"
	case errors.Is(err, atrium.ErrNoMemory):
		r.Class = "NoMemoryError"
	case errors.Is(err, atrium.ErrLimit):
		r.Class = "LimitError"
	case errors.Is(err, atrium.ErrUnsupported):
		r.Class = "UnsupportedError"
	case errors.Is(err, atrium.ErrServerLost), errors.As(err, new(serverError)):
		r.Class = "ServerError"
	}
	return r
}
