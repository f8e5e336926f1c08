package scene

import (
	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene/internal/bvh"
)

// Root is the start of the buffer that a commit publishes under the scene's
// name. Everything in the version is reached from it. Only kernels that are
// given that buffer directly need the type; see [ViewOf].
type Root struct {
	format uint64 // rootFormat
	number uint64
	time   int64
	bytes  int64
	guard  guard
	layers []layer
	// The first layers are merged ones, and with those that follow up to
	// traced they are all that rays can hit.
	merged, traced uint32
	materials      *materialTable
	lights         *lightTable // nil if there never were any
	// Whether any material may have holes, and whether any lets some light through.
	cutouts, translucent bool
	// By layer, in the wide layout, which only the CPU reads. They stand for the layers' top and entries.
	wideTops []bvh.WideTLAS
}

const (
	// formatNumber rises with any change to a type in shared memory, or to what
	// its fields mean. TestLayoutHasItsFormatNumber holds it to the first.
	formatNumber = 11
	rootFormat   = 'A' | 'S'<<8 | 'C'<<16 | 'E'<<24 | 'N'<<32 | 'E'<<40 | formatNumber<<56
)

// A guard lies where format 1 had its layers and materials. CUDA C++ that was
// compiled for that format does not check the number. Here it finds a layer to
// trace in a slice of none, and no materials, and so fails a check of its own.
type guard struct {
	_              [3]uint64 // layers
	merged, traced uint32
	_              uint64 // materials
}

// stamped returns the root with what tells every reader its format.
func (r Root) stamped() Root {
	r.format, r.guard = rootFormat, guard{merged: 1, traced: 1}
	return r
}

// A layer is a set of instances under one hierarchy. The geometry of a merged
// layer is all in its tree; any other has a hierarchy over instances, each with
// its mesh's tree. Layers are never changed, except that a later version may
// give one other filters, which hide or strike out some of its instances.
//
// The slices from filters on are indexed by slot. The first placed slots hold geometry and the
// rest do not, and each of the two runs is sorted by instance.
type layer struct {
	origin  geom.Vec // of the coordinates in tree or top
	tree    bvh.BLAS
	top     []bvh.TLASNode // empty if the layer is merged, and in the wide layout
	entries []entry        // by leaf of top
	filters []bvh.Filter   // Parent is zero for an instance that has left the layer
	records []record
	details []detail
	names   []byte
	placed  int
	// The bits that the masks of all its instances have, if it is merged. Most rays then need read no filter.
	commonMask uint32
}

// An entry is a leaf of a TLAS: an instance, or a branch of a large one's tree.
type entry struct {
	tree       *bvh.BLAS
	slot, root uint32
}

// A record is what kernels know of an instance.
type record struct {
	// A point q from the pivot, at the version's time, lies in the mesh at
	// inverse·q + offset. These three are a bvh.Placement.
	inverse    [3]kernel.Vec3
	offset     kernel.Vec3
	pivot      geom.Vec
	velocity   kernel.Vec3
	axis       kernel.Vec3 // of the spin; a unit vector unless rate is zero
	rate       float32
	handedness float32 // -1 if the transform mirrors, else 1
	label      uint32
	object     InstanceID
	material   MaterialID
	materials  []MaterialID // by section; empty if all of the mesh has material
	tree       *bvh.BLAS    // nil in a merged layer
	legs       []leg        // how its motion changes after the version's time
	shading    *shading     // nil if the mesh has only positions and triangles
}

// A detail is what only the host reads of an instance.
type detail struct {
	motion           Motion // with the velocity of the record's pivot
	nameFrom, nameTo uint32
	triangles        uint32
	lo, hi           [3]float32 // the bounds of its mesh
}

// shading holds the attributes of a mesh's vertices and triangles.
type shading struct {
	triangles  [][3]uint32
	normals    []kernel.Vec3 // of length one or zero
	uvs        [][2]float32
	colors     [][4]float32
	velocities []kernel.Vec3 // in the mesh's axes; empty unless it is deforming
	sections   []uint32      // by triangle
}

type materialTable struct {
	entries []materialEntry // by MaterialID
	linear  [256]float32    // by sRGB value
}

type materialEntry struct {
	properties                   Properties
	opacity, cutoff              float32 // 1 - Transparency, and AlphaCutoff
	alpha                        texture
	maps                         [roles]texture
	wrap                         [2]Wrap
	nearest, vertexColors, blend bool
	cutout                       bool // it may have holes
	textured                     bool // it has any of maps
	finish                       Finish
	meanEmission                 kernel.Vec3
	normalScale                  float32
}

type texture struct {
	width, height int32
	texels        []uint32 // of this level and the coarser ones; red in the low byte, and alpha in the high one
}
