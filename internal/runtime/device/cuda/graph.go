package cuda

import (
	"bytes"
	"errors"
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/runtime/device"
	"github.com/atrium-gpu/atrium/internal/runtime/device/ptx"
)

// A graph is a chain of kernels as a CUDA graph.
type graph struct {
	ctx          *context
	handle, exec uintptr // 0 until Set succeeds
	nodes        []node

	// Room for the arguments of a call, as in a stream.
	spare  []byte
	places []*byte
	params kernelNodeParams
	args   [3]uintptr
}

// A node is a launch, as the driver now has it.
type node struct {
	handle   uintptr
	function *function
	shape    nodeShape
	params   []byte
}

func (c *context) NewGraph() device.Graph { return &graph{ctx: c} }

func (g *graph) Set(launches []device.Launch) error { return g.setSignaling(launches, ptx.Signal{}) }

// setSignaling is Set, and gives each kernel that takes one a signal.
func (g *graph) setSignaling(launches []device.Launch, signal ptx.Signal) error {
	err := g.set(launches, signal)
	if err != nil {
		_ = g.Close() // the first error says more
	}
	return err
}

func (g *graph) set(launches []device.Launch, signal ptx.Signal) error {
	same := g.exec != 0 && len(launches) == len(g.nodes)
	for i := 0; same && i < len(launches); i++ {
		same = launches[i].Function == device.Function(g.nodes[i].function)
	}
	if !same {
		if err := errors.Join(g.Close(), g.ctx.call(cuGraphCreate, uintptr(unsafe.Pointer(&g.handle)), 0)); err != nil {
			return err
		}
		g.nodes = make([]node, len(launches))
	}
	for i := range launches {
		l, n := &launches[i], &g.nodes[i]
		f, params, err := pack(l, signal, g.spare)
		if err != nil {
			return err
		}
		shape := nodeShape{grid: l.Grid, block: l.Block, sharedBytes: l.SharedBytes}
		if g.spare = params; same && shape == n.shape && bytes.Equal(params, n.params) {
			continue
		}
		n.function, n.shape, n.params = f, shape, append(n.params[:0], params...)
		if err := g.send(i); err != nil {
			return err
		}
	}
	if same {
		return nil
	}
	return g.ctx.call(cuGraphInstantiate, uintptr(unsafe.Pointer(&g.exec)), g.handle, 0)
}

// send adds a node to the graph, or changes it if the graph has been instantiated.
func (g *graph) send(i int) error {
	n := &g.nodes[i]
	if !n.function.known {
		return errors.New("a graph needs the places of its kernels' parameters")
	}
	g.places = g.places[:0]
	for _, p := range n.function.params {
		g.places = append(g.places, &n.params[p.Offset])
	}
	if n.function.signals {
		g.places = append(g.places, &n.params[len(n.params)-signalSize])
	}
	g.params = kernelNodeParams{function: n.function.handle, shape: n.shape, params: unsafe.SliceData(g.places)}
	if g.exec != 0 {
		g.args = [...]uintptr{g.exec, n.handle, uintptr(unsafe.Pointer(&g.params))}
		return cuGraphExecKernelNodeSetParams.check(g.ctx.callAssumingCurrent(cuGraphExecKernelNodeSetParams, g.args[:]))
	}
	var previous *uintptr
	if i > 0 {
		previous = &g.nodes[i-1].handle
	}
	return g.ctx.call(cuGraphAddKernelNode, uintptr(unsafe.Pointer(&n.handle)), g.handle,
		uintptr(unsafe.Pointer(previous)), uintptr(min(i, 1)), uintptr(unsafe.Pointer(&g.params)))
}

func (g *graph) Close() (err error) {
	if g.exec != 0 {
		err = g.ctx.call(cuGraphExecDestroy, g.exec)
	}
	if g.handle != 0 {
		err = errors.Join(err, g.ctx.call(cuGraphDestroy, g.handle))
	}
	g.handle, g.exec, g.nodes = 0, 0, nil
	return err
}

func (s *stream) Replay(g device.Graph) error {
	own, ok := g.(*graph)
	if !ok || own.exec == 0 {
		return errors.New("the graph has no launches for this device")
	}
	return s.call(cuGraphLaunch, own.exec, s.handle)
}
