package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/atrium-gpu/atrium/internal/alloc"
	"github.com/atrium-gpu/atrium/internal/control"
	pb "github.com/atrium-gpu/atrium/internal/control/controlpb"
	"github.com/atrium-gpu/atrium/internal/device"
	"github.com/atrium-gpu/atrium/internal/device/open"
	"github.com/atrium-gpu/atrium/internal/link"
	"github.com/atrium-gpu/atrium/internal/ring"
	"github.com/atrium-gpu/atrium/internal/shm"
)

// A unit is one device of the server, and the executor that runs it.
type unit struct {
	keeper *Keeper
	index  int
	spec   open.Spec
	name   string
	info   device.Info
	limit  uint64
	memory device.Memory // nil on the cpu device, which has no executor either

	admin    sync.Mutex
	mapped   map[*chunk]device.Handle
	executor *link.Peer // has all of mapped; nil when there is none

	// Guarded by Keeper.mu.
	serving     *link.Peer    // nil while the device is unhealthy
	recovered   chan struct{} // closed when serving is next set
	pid         int
	restarts    int
	lastFailure string
	blamed      uint32 // a flow plus one
	clients     int
	reserved    uint64
	pools       [2]pool // with a host copy, device-only
	movers      []*ring.Writer
}

func (k *Keeper) openUnits(specs []open.Spec) error {
	started := make(chan error, len(specs))
	for i, spec := range specs {
		u := &unit{keeper: k, index: i, spec: spec, name: spec.Name(), mapped: map[*chunk]device.Handle{}, recovered: make(chan struct{})}
		for half := range u.pools {
			u.pools[half].heap = alloc.New[*chunk](shm.Block)
		}
		k.units = append(k.units, u)
		if err := u.open(); err != nil {
			return fmt.Errorf("device %s: %w", u.name, err)
		}
	}
	for _, u := range k.units {
		if u.memory == nil {
			started <- nil
		} else {
			k.tasks.Go(func() { u.supervise(started) })
		}
	}
	for range specs {
		if err := <-started; err != nil {
			return err
		}
	}
	return nil
}

func (u *unit) open() (err error) {
	if u.spec.Kind == open.CPU {
		var system unix.Sysinfo_t
		err = unix.Sysinfo(&system)
		u.info = device.Info{Model: fmt.Sprintf("%d cores", runtime.GOMAXPROCS(0)), Total: system.Totalram * uint64(system.Unit)}
	} else if u.memory, err = open.Memory(u.spec, u.keeper.space()); err == nil {
		u.info = u.memory.Info()
	}
	if u.limit = u.info.Total; u.keeper.config.MemoryLimit != 0 {
		u.limit = min(u.limit, u.keeper.config.MemoryLimit)
	}
	return err
}

func (k *Keeper) space() device.Space { return device.Space{Base: k.config.Base, Size: shm.SlotSize} }

func (k *Keeper) unitAt(index uint32) (*unit, error) {
	if int(index) >= len(k.units) {
		return nil, control.Invalid("there is no device %d; the server has %d", index, len(k.units))
	}
	return k.units[index], nil
}

// withExecutor is unitAt for what the cpu device cannot do.
func (k *Keeper) withExecutor(index uint32, what string) (*unit, error) {
	u, err := k.unitAt(index)
	if err == nil && u.memory == nil {
		return nil, control.Errorf(pb.Code_CODE_UNSUPPORTED, "the cpu device does not support %s", what)
	}
	return u, err
}

func (u *unit) describe() *pb.Device {
	return &pb.Device{Name: u.name, Model: u.info.Model, Uuid: u.info.UUID, Driver: u.info.Driver}
}

// supervise keeps an executor running. It reports how the first one started.
func (u *unit) supervise(first chan<- error) {
	k := u.keeper
	var failedStarts, shortLives int
	buried := make(chan struct{}) // closed when the last executor has ended, and its flows have failed
	close(buried)
	for k.life.Err() == nil {
		began, served := time.Now(), false
		reap := u.runExecutor(buried, func() {
			if served = true; first != nil {
				first <- nil
				first = nil
			}
		})
		if first != nil {
			first <- fmt.Errorf("device %s: %w", u.name, reap())
			return
		}
		// Tearing a context down is slow, so the next is made meanwhile.
		earlier, done := buried, make(chan struct{})
		buried = done
		k.tasks.Go(func() {
			defer close(done)
			err := reap()
			if <-earlier; k.life.Err() == nil {
				u.mourn(err)
			}
		})

		// One bad kernel costs no wait. A stream of them, or a broken device, does.
		var pause time.Duration
		if shortLives++; time.Since(began) > 10*time.Second {
			shortLives = 0
		}
		if failedStarts++; served {
			failedStarts = 0
			pause = min(time.Duration(max(shortLives-3, 0))*10*time.Millisecond, time.Second)
		} else {
			pause = min(25*time.Millisecond<<min(failedStarts, 20), 30*time.Second)
		}
		select {
		case <-time.After(pause):
		case <-k.life.Done():
		}
	}
}

// runExecutor runs one executor, which begins to serve once buried is closed,
// until its link is down. reap waits for the process, and says why it ended.
func (u *unit) runExecutor(buried <-chan struct{}, serving func()) (reap func() error) {
	k := u.keeper
	conn, far, err := control.Pair()
	if err != nil {
		return func() error { return err }
	}
	cmd := k.executor()
	cmd.ExtraFiles = append(cmd.ExtraFiles, far)
	err = cmd.Start()
	far.Close()
	if err != nil {
		conn.Close()
		return func() error { return fmt.Errorf("starting the executor: %w", err) }
	}
	peer := link.New(conn)
	down := make(chan struct{})
	go func() {
		defer close(down)
		peer.Run(func(op link.Op, m *link.Message, _ []*os.File) (link.Message, error) {
			return u.answerExecutor(peer, op, m)
		})
	}()
	defer context.AfterFunc(k.life, peer.Close)()

	if err = u.brief(peer); err == nil {
		<-buried // until then its kernels may still be writing
		_, err = peer.Call(link.Serve, link.Message{})
	}
	if err == nil {
		k.mu.Lock()
		u.pid = cmd.Process.Pid
		u.setHealth(peer)
		for _, f := range k.flows.items {
			if f != nil && f.unit == u {
				f.Ring()
			}
		}
		k.mu.Unlock()
		serving()
	} else {
		peer.Close()
	}
	<-down
	k.mu.Lock()
	u.setHealth(nil)
	k.mu.Unlock()
	u.admin.Lock()
	u.executor = nil
	u.admin.Unlock()

	return func() error { return reapExecutor(cmd, err) }
}

func reapExecutor(cmd *exec.Cmd, err error) error {
	kill := time.AfterFunc(5*time.Second, func() { _ = cmd.Process.Kill() })
	defer kill.Stop()
	_ = cmd.Wait() // ProcessState tells more
	if err == nil || errors.Is(err, link.ErrDown) {
		status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
		err = exitError{cmd.ProcessState.String(), status.Signaled() && status.Signal() == syscall.SIGKILL}
	}
	return err
}

type exitError struct {
	state  string
	killed bool
}

func (e exitError) Error() string { return "the executor ended (" + e.state + ")" }

// brief gives a new executor the memory that its predecessor had.
func (u *unit) brief(peer *link.Peer) error {
	k := u.keeper
	config := &link.Config{Spec: u.spec.String(), Index: u.index, Lanes: k.lanes, Space: k.space(), KernelTimeout: k.config.KernelTimeout}
	if _, err := peer.Call(link.Start, link.Message{Config: config}, k.hostFile, k.boardFile); err != nil {
		return err
	}
	u.admin.Lock()
	defer u.admin.Unlock()
	for c, handle := range u.mapped {
		if err := u.mapChunk(peer, c, handle); err != nil {
			return err
		}
	}
	u.executor = peer
	return nil
}

func (u *unit) setHealth(serving *link.Peer) {
	switch {
	case serving != nil:
		close(u.recovered)
	case u.serving != nil:
		u.recovered, u.lastFailure, u.blamed = make(chan struct{}), "", 0
	}
	u.serving = serving
}

// mourn fails the flows whose work died with an executor. Those that had only
// transfers under way go on as if nothing had happened.
func (u *unit) mourn(cause error) {
	k := u.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	var exit exitError
	if !errors.As(cause, &exit) || u.lastFailure == "" {
		u.lastFailure = cause.Error()
	}
	u.restarts++
	k.log.Warn("replacing an executor", "device", u.name, "cause", u.lastFailure)

	var suspects, foreign []*flow
	for _, f := range k.flows.items {
		if f == nil || f.unit != u {
			continue
		}
		completed := f.Completed.Load()
		if f.LaunchedTo.Swap(0) > completed {
			suspects = append(suspects, f)
		}
		if f.ForeignTo.Swap(0) > completed {
			foreign = append(foreign, f)
		}
		f.Started.Store(completed)
	}
	var culprit *flow
	switch {
	case u.blamed != 0:
		culprit = k.flows.get(u.blamed - 1)
	case exit.killed:
	case len(foreign) == 1:
		culprit = foreign[0]
	case len(suspects) == 1:
		culprit = suspects[0]
	}
	for _, f := range suspects {
		failure := ring.Failure{Kind: ring.Lost, At: f.Completed.Load(), Text: "the executor was replaced: " + u.lastFailure}
		if f == culprit {
			failure.Kind, failure.Text = ring.Blamed, "this flow's kernel ended the executor: "+u.lastFailure
		}
		f.Fail(failure)
		f.Notify()
	}
}

// patience is how long a request waits for a device to have an executor again.
const patience = 30 * time.Second

var errNoExecutor = errors.New("no executor has run")

// healthy waits until the device has an executor.
func (u *unit) healthy(ctx context.Context) (*link.Peer, error) {
	k := u.keeper
	for timeout := time.After(patience); ; {
		k.mu.Lock()
		serving, recovered, failure := u.serving, u.recovered, u.lastFailure
		k.mu.Unlock()
		if serving != nil {
			return serving, nil
		}
		select {
		case <-recovered:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-timeout:
			return nil, fmt.Errorf("%s: %w for %v: %s", u.name, errNoExecutor, patience, failure)
		}
	}
}

// call asks the executor, and its successor if it ends meanwhile.
func (u *unit) call(ctx context.Context, op link.Op, m link.Message) (answer *link.Message, err error) {
	var dead *link.Peer
	for tries := 0; tries < 3; {
		peer, err := u.healthy(ctx)
		if err != nil {
			return nil, err
		}
		if peer == dead { // its end is about to be noticed
			time.Sleep(time.Millisecond)
			continue
		}
		if answer, err = peer.Call(op, m); !errors.Is(err, link.ErrDown) {
			return answer, err
		}
		dead = peer
		tries++
	}
	return nil, fmt.Errorf("%s: %w", u.name, link.ErrDown)
}
