// Package conn is a client's connection to its keeper: the socket, the memory
// that the greeting shares, and the tracking of pages. Any goroutine may use a
// Conn. Every wait for the keeper is in Call, Flush or AwaitMapping.
package conn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/atrium-gpu/atrium/internal/runtime/control"
	pb "github.com/atrium-gpu/atrium/internal/runtime/control/controlpb"
	"github.com/atrium-gpu/atrium/internal/runtime/ring"
	"github.com/atrium-gpu/atrium/internal/runtime/shm"
)

// Config says how to join a server.
type Config struct {
	Socket, Name, Device, Protocol string
	RequireServer                  bool
}

// A Conn is a connection that the keeper has welcomed.
type Conn struct {
	socket   string
	keeper   *control.Client
	life     context.Context
	end      context.CancelCauseFunc
	ended    atomic.Pointer[error] // the cause of life's end; quicker to read, for every launch
	welcome  *pb.Welcome
	onCPU    bool
	emulated uint32 // a bit for each device
	space    *shm.Space
	board    *ring.Board
	counters *ring.Row
	tracking tracking

	sending sync.Mutex // held while the outbox is written, to keep its order; taken before mu
	mu      sync.Mutex
	outbox  []*pb.Request
}

// Open connects a zero Conn to a server, or to a private one if none runs. notice is
// called for each of the keeper's notices in turn, and must not wait for a reply.
func (c *Conn) Open(ctx context.Context, config Config, notice func(*pb.Reply)) error {
	go readyProtocol()
	hello := &pb.Hello{Version: control.Version, Pid: int32(os.Getpid()), Name: config.Name, Device: config.Device}
	c.socket = control.SocketPath(config.Socket)
	c.life, c.end = context.WithCancelCause(context.Background())
	if err := c.tracking.choose(config.Protocol, hello); err != nil {
		return err
	}
	var err error
	c.keeper, err = control.Dial(ctx, c.socket, notice)
	if errors.Is(err, control.ErrNoServer) && control.StartPrivate != nil && !config.RequireServer {
		if c.socket, err = control.StartPrivate(ctx, hello.Device); err == nil {
			c.keeper, err = control.Dial(ctx, c.socket, notice)
		}
	}
	if err != nil {
		return err
	}
	if err := c.greet(ctx, hello); err != nil {
		c.keeper.Close()
		return err
	}
	go func() {
		<-c.keeper.Done()
		c.End(c.keeper.Err())
	}()
	return nil
}

// readyProtocol has protobuf build its tables, which takes as long as the rest of a first Open.
// It goes through the messages that lead to a first result, in their order.
var readyProtocol = sync.OnceFunc(func() {
	ready := func(messages ...proto.Message) {
		for _, m := range messages {
			proto.Size(m)
		}
	}
	go ready(&pb.Reply{}, &pb.Welcome{}, &pb.Device{}, &pb.Extent{}, &pb.Function{}, &pb.Parameter{}, &pb.Writes{})
	ready(&pb.Request{}, &pb.Hello{}, &pb.OpenFlow{}, &pb.Lease{}, &pb.LoadModule{}, &pb.FindFunction{})
})

func (c *Conn) greet(ctx context.Context, hello *pb.Hello) error {
	reply, files, err := c.keeper.CallPromptly(ctx, &pb.Request{Op: &pb.Request_Hello{Hello: hello}})
	if err != nil {
		return err
	}
	defer control.CloseFiles(files)
	w := reply.GetWelcome()
	if w.GetBoard() != ring.Version || len(files) != 2 {
		return control.Errorf(pb.Code_CODE_UNSUPPORTED, "the server at %s lays out its rings as version %d, and this library as version %d", c.socket, w.GetBoard(), ring.Version)
	}
	for i, d := range w.Devices {
		if strings.HasPrefix(d.Name, "emulated") {
			c.emulated |= 1 << i
		}
	}
	if c.space, err = shm.Attach(w.Server, w.Base, files[0]); err != nil {
		return fmt.Errorf("joining the server at %s: %w", c.socket, err)
	}
	if c.board, err = ring.Map(files[1]); err != nil {
		c.space.Detach()
		return err
	}
	c.welcome, c.onCPU, c.counters = w, w.Devices[0].Name == "cpu", &c.board.Rows[w.Row]
	if heartbeat := c.heartbeat(); heartbeat != nil {
		c.keeper.WatchHeartbeat(heartbeat)
	}
	return nil
}

// heartbeat returns the keeper's, or nil if its greeting promised none.
func (c *Conn) heartbeat() *atomic.Uint32 {
	if c.welcome.HeartbeatOffset != ring.HeartbeatOffset {
		return nil
	}
	return c.board.Heartbeat()
}

// BeginWait and EndWait enclose a wait that ends with Life. If the keeper is found stopped meanwhile, Life ends.
func (c *Conn) BeginWait() { c.keeper.BeginWait() }

// EndWait undoes BeginWait.
func (c *Conn) EndWait() { c.keeper.EndWait() }

// Socket returns the server's path.
func (c *Conn) Socket() string { return c.socket }

// Welcome returns the keeper's greeting, which the caller does not change.
func (c *Conn) Welcome() *pb.Welcome { return c.welcome }

// OnCPU reports whether the device is the CPU: a buffer has one copy, and kernels run in this process.
func (c *Conn) OnCPU() bool { return c.onCPU }

// Emulated reports whether a device runs C, and refuses undeclared pointers.
func (c *Conn) Emulated(device int) bool { return c.emulated&(1<<device) != 0 }

// Space returns the mapping of host memory. It, Counters, Claims and Ring are valid until Close.
func (c *Conn) Space() *shm.Space { return c.space }

// Counters returns the client's figures, which the keeper reads.
func (c *Conn) Counters() *ring.Row { return c.counters }

// Claims returns the client's list of unfinished writes, which the keeper reads if the client dies.
func (c *Conn) Claims() *ring.Claims { return &c.board.Claims[c.welcome.Row] }

// Ring returns the ring of the flow with an index.
func (c *Conn) Ring(index uint32) ring.Flow { return c.board.Flow(index, int(c.welcome.Lanes)) }

// Life ends, with the reason, on End or when the keeper is lost.
func (c *Conn) Life() context.Context { return c.life }

// Err returns why Life ended, or nil.
func (c *Conn) Err() error {
	if why := c.ended.Load(); why != nil {
		return *why
	}
	return nil
}

// End ends Life, and with it every Call. The first reason stays.
func (c *Conn) End(why error) {
	c.ended.CompareAndSwap(nil, &why)
	c.end(c.Err())
}

// Call sends a request after all that was posted, and waits for its reply.
func (c *Conn) Call(ctx context.Context, request *pb.Request, files ...*os.File) (*pb.Reply, error) {
	if err := c.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	c.Flush()
	reply, err := c.keeper.Call(ctx, request, files...)
	if lost := c.keeper.Err(); err != nil && lost != nil {
		c.End(lost) // at once, so that the caller's next call fails too
	} else if err != nil && c.Err() != nil {
		err = c.Err()
	}
	return reply, err
}

// Post queues a request that has no reply, for the next Flush or Call. It never waits.
func (c *Conn) Post(request *pb.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outbox = append(c.outbox, request)
}

// Flush sends what was posted. It waits while the socket is full.
func (c *Conn) Flush() {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.mu.Lock()
	requests := c.outbox
	c.outbox = nil
	c.mu.Unlock()
	for _, request := range requests {
		c.keeper.Notify(request)
	}
}

// Close follows End. It says goodbye and unmaps the shared memory, which nothing may still use.
func (c *Conn) Close() {
	c.tracking.stop()
	c.Flush()
	_, _ = c.keeper.Call(context.Background(), &pb.Request{Op: &pb.Request_Goodbye{Goodbye: &pb.Goodbye{}}}) // a server that has gone holds nothing
	c.keeper.Close()
	c.board.Unmap()
	c.space.Detach()
}
