// Package modules holds a client's code: images as the keeper takes them, and
// the functions that devices have found in those.
package modules

import (
	"context"
	"strings"
	"sync"
	"unsafe"

	"github.com/atrium-gpu/atrium/internal/runtime/control"
	pb "github.com/atrium-gpu/atrium/internal/runtime/control/controlpb"
	"github.com/atrium-gpu/atrium/kernel/abi"
)

// A Caller makes a request of the keeper.
type Caller func(context.Context, *pb.Request) (*pb.Reply, error)

// An Image is code and its digest. It never changes.
type Image struct {
	source *pb.LoadModule
	digest [32]byte
}

// NewImage takes over a source.
func NewImage(source *pb.LoadModule) *Image { return &Image{source, control.Digest(source)} }

type programKey struct {
	program *abi.Program
	format  pb.Format
}

var programs sync.Map // of *Image, by programKey

// Generated returns a program's image for a GPU or the emulated device, or nil if it has none.
func Generated(p *abi.Program, emulated bool) *Image {
	key, code := programKey{p, pb.Format_FORMAT_PTX}, p.PTX
	if emulated {
		key.format, code = pb.Format_FORMAT_C, p.C
	}
	if code == "" || !emulated && !strings.Contains(code, "\n.version ") { // without NVRTC, the PTX file holds only a comment
		return nil
	}
	image, ok := programs.Load(key)
	if !ok {
		source := &pb.LoadModule{Name: p.Name, Format: key.format, Code: unsafe.Slice(unsafe.StringData(code), len(code))}
		for _, site := range p.Sites {
			source.Sites = append(source.Sites, &pb.Site{File: site.File, Line: int32(site.Line), Cause: site.Cause})
		}
		image, _ = programs.LoadOrStore(key, NewImage(source))
	}
	return image.(*Image)
}

// Claim asks for a reference to the image's module, and describes what was
// granted. The error matches control.ErrNotFound if Upload must come first.
func (m *Image) Claim(ctx context.Context, call Caller, device int) (*pb.Resource, error) {
	byDigest := &pb.LoadModule{Device: uint32(device), Digest: m.digest[:]}
	reply, err := call(ctx, &pb.Request{Op: &pb.Request_LoadModule{LoadModule: byDigest}})
	return &pb.Resource{Id: reply.GetModule(), Kind: pb.Kind_KIND_MODULE, Label: m.source.Name, Frozen: true}, err
}

// Upload has a device load the image, which may be slow.
func (m *Image) Upload(ctx context.Context, call Caller, device int) error {
	s := m.source
	whole := &pb.LoadModule{Device: uint32(device), Name: s.Name, Format: s.Format, Code: s.Code, Sites: s.Sites}
	_, err := call(ctx, &pb.Request{Op: &pb.Request_LoadModule{LoadModule: whole}})
	return err
}

// A Function is a kernel as one device knows it. M is the caller's record of its module.
type Function[M any] struct {
	*pb.Function
	Module M
}

// A Cache holds the generated kernels that a client has loaded. It does not lock.
type Cache[M any] map[cacheKey]*Function[M]

type cacheKey struct {
	kernel *abi.Kernel
	device int
}

// Get returns a kernel's function on a device, or nil.
func (c Cache[M]) Get(k *abi.Kernel, device int) *Function[M] { return c[cacheKey{k, device}] }

// Put records a kernel's function on a device.
func (c Cache[M]) Put(k *abi.Kernel, device int, fn *Function[M]) { c[cacheKey{k, device}] = fn }
