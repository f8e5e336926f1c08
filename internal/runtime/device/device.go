// Package device is what the server asks of a processor that has memory of its
// own. Package cuda implements it on a GPU, and package emulated without one.
//
// The keeper holds a [Memory], which needs no context and outlives executors.
// An executor holds a [Context]. Every method may be called from any goroutine,
// but the methods of one [Stream] must not be called at the same time, except
// for Err.
package device

import (
	"errors"
	"os"
	"time"
	"unsafe"
)

// Granule is the unit in which physical memory is made and mapped.
const Granule = 2 << 20

// Errors that callers act on. Implementations wrap them with the cause.
var (
	ErrNoMemory    = errors.New("out of device memory")
	ErrLost        = errors.New("the device's context is lost")
	ErrUnsupported = errors.New("not supported on this device")
)

// A Space is the server's range of addresses.
type Space struct{ Base, Size uint64 }

// Info describes a device.
type Info struct {
	Model       string
	UUID        string
	Driver      string // the driver's version, for people
	Total, Free uint64 // bytes; Free is 0 where it cannot be known without a context
}

// A Handle names one piece of physical memory within a Memory.
type Handle uint64

// Memory makes and keeps physical memory. It holds no descriptor for a handle.
type Memory interface {
	Info() Info
	// Attributes returns the device's properties by the numbers of CUDA's CUdevice_attribute,
	// and the version of CUDA in the driver's form.
	Attributes() (values []int32, version int)
	// Create makes size bytes, a multiple of Granule, that will be mapped at
	// addr. Their contents are undefined.
	Create(addr, size uint64) (Handle, error)
	// Export returns a new descriptor for Context.Map. The caller closes it.
	Export(Handle) (*os.File, error)
	// Destroy frees the memory once no process has it mapped.
	Destroy(Handle) error
	Close() error
}

// A Context runs work on a device. After an error that wraps ErrLost only the
// end of the process clears it up.
type Context interface {
	// Bind makes the context current on the calling goroutine's thread, which
	// it locks for good. It is optional: later calls from that goroutine cost less.
	Bind() error
	// Branch returns a context that shares this one's memory and modules, for a thread that launches
	// much. Branches wait less for each other's calls. A stream replays only its own context's graphs.
	Branch() Context
	// Map puts exported memory at the address it was made for.
	Map(addr, size uint64, memory *os.File) error
	Unmap(addr, size uint64) error
	// Pin readies page-aligned host memory for transfers and returns the
	// address at which kernels and Stream.Signal reach it. One transfer must
	// stay within one pinned range.
	Pin(host []byte) (uint64, error)
	Unpin(host []byte) error
	// Load may wait for every running kernel. Compile does not.
	Load(Image) (Module, error)
	// Compile turns source into an image that Load takes quickly, and returns
	// any other image as it is. An error holds the compiler's whole output.
	Compile(Image) (Image, error)
	NewStream(highPriority bool) (Stream, error)
	NewGraph() Graph
}

// A Format is a kind of code.
type Format uint8

// The kinds of code. A GPU takes the first three, the emulated device the rest.
const (
	PTX Format = iota + 1
	Cubin
	CUDA
	C
	SharedObject
)

// An Image is code that can be loaded.
type Image struct {
	Name   string
	Format Format
	Code   []byte
}

// A Module is loaded code.
type Module interface {
	Function(name string) (Function, error)
	// Variable returns where a global variable lies. Copies and fills may name it.
	Variable(name string) (Range, error)
	Unload() error
}

// A Function is a kernel of a Module.
type Function interface {
	// Params returns the place of each parameter, and false where the device cannot tell.
	Params() ([]Param, bool)
	// Writes reads the kernel's code, which may take a while.
	Writes() Writes
	// Describe returns the kernel's properties by the numbers of CUDA's CUfunction_attribute,
	// and how many of a block, unless that has no threads, a multiprocessor holds at once.
	Describe(Block) (attributes []int32, resident int, err error)
}

// A Block is what one block of a launch takes.
type Block struct{ Threads, SharedBytes uint32 }

// The numbers of attributes that CUDA 13 defines, of a device and of a kernel.
const (
	DeviceAttributes   = 148
	FunctionAttributes = 16
)

// Writes is the pointers that a kernel writes through, as the message of that name in the control protocol.
type Writes struct {
	Unknown                     bool
	Certain, Possible, Indirect []uint32
}

// A Param is the place of one parameter within Launch.Params, and its type.
type Param struct {
	Offset, Size int
	Scalar       Scalar
}

// A Scalar is the kind of number that a parameter is. It is 0 for a struct, and
// where the module does not say.
type Scalar int

// The kinds of number. An address is an integer, as in PTX.
const (
	Integer Scalar = iota + 1
	Float
)

// A Launch is one run of a kernel. A Stream keeps none of it after the call.
type Launch struct {
	Function    Function
	Grid, Block [3]uint32
	SharedBytes uint32
	Params      []byte  // packed as the kernel's parameter list is laid out
	Reach       []Range // what the launch declared, in no order; the emulated device enforces it
	Alone       bool    // the stream's earlier work has all ended; a hint
}

// A Graph is launches that a stream takes with one call, and runs in order.
// Its methods, and a Replay of it, must not be called at the same time.
type Graph interface {
	// Set gives the launches for later replays, and keeps none of them. It costs
	// little where they are as before, and most where their kernels differ.
	Set([]Launch) error
	// Close lets the replays that are queued run on.
	Close() error
}

// A Stream runs work in order. Its methods return before the work is done.
type Stream interface {
	Launch(*Launch) error
	// LaunchAndSignal is Launch for a generated kernel, and reports whether the kernel will also
	// do a Signal. That signal, and later ones of its kind, are lost if a thread fails a check.
	LaunchAndSignal(l *Launch, word unsafe.Pointer, at, value uint64) (signals bool, err error)
	// Drained reports whether all the work has ended, so that a signal which has not come is lost.
	// Kernels' signals then work again.
	Drained() bool
	// Replay runs a graph whose last Set succeeded.
	Replay(Graph) error
	Upload(dst uint64, src []byte) error
	Download(dst []byte, src uint64) error
	Copy(dst, src, size uint64) error
	// Fill repeats a pattern of 1, 2 or 4 bytes over size bytes. Both dst and
	// size are multiples of its width.
	Fill(dst, size uint64, pattern []byte) error
	// Signal stores value at word once all earlier work is done and visible.
	// word is pinned, and at is its address on the device.
	Signal(word unsafe.Pointer, at, value uint64) error
	// StartTimer and StopTimer mark two places in the stream. Elapsed waits
	// for the second, and returns the time between them.
	StartTimer() error
	StopTimer() error
	Elapsed() (time.Duration, error)
	// Synchronize waits for all the work so far.
	Synchronize() error
	// Err returns the failure of earlier work, if there was one. It does not wait.
	Err() error
	Close() error
}
