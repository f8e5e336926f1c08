// Package cuda is the device on an NVIDIA GPU. It calls the driver's library
// without cgo and needs no toolkit, except NVRTC for modules in CUDA C++.
//
// A process may hold the memory of any number of GPUs, and a context on one.
package cuda

import (
	"fmt"
	"os"
	"structs"
	"sync"

	"github.com/ebitengine/purego"
)

// A proc is a function of the driver.
type proc struct {
	symbol   string
	arity    int
	optional bool    // newer than the oldest driver that works
	addr     uintptr // set by load; 0 if it is optional and absent
}

var procs []*proc

func declare(symbol string, arity int) *proc {
	p := &proc{symbol: symbol, arity: arity}
	procs = append(procs, p)
	return p
}

func declareOptional(symbol string, arity int) *proc {
	p := declare(symbol, arity)
	p.optional = true
	return p
}

// Each symbol pins one version of a function. A test checks them against cuda.h.
var (
	cuInit                      = declare("cuInit", 1)
	cuDriverGetVersion          = declare("cuDriverGetVersion", 1)
	cuGetErrorName              = declare("cuGetErrorName", 2)
	cuGetErrorString            = declare("cuGetErrorString", 2)
	cuDeviceGetCount            = declare("cuDeviceGetCount", 1)
	cuDeviceGet                 = declare("cuDeviceGet", 2)
	cuDeviceGetName             = declare("cuDeviceGetName", 3)
	cuDeviceGetUUID             = declare("cuDeviceGetUuid_v2", 2)
	cuDeviceTotalMem            = declare("cuDeviceTotalMem_v2", 2)
	cuDeviceGetAttribute        = declare("cuDeviceGetAttribute", 3)
	cuDevicePrimaryCtxRetain    = declare("cuDevicePrimaryCtxRetain", 2)
	cuCtxSetCurrent             = declare("cuCtxSetCurrent", 1)
	cuCtxGetStreamPriorityRange = declare("cuCtxGetStreamPriorityRange", 2)

	cuDeviceGetDevResource    = declareOptional("cuDeviceGetDevResource", 3)
	cuDevResourceGenerateDesc = declareOptional("cuDevResourceGenerateDesc", 3)
	cuGreenCtxCreate          = declareOptional("cuGreenCtxCreate", 4)
	cuCtxFromGreenCtx         = declareOptional("cuCtxFromGreenCtx", 2)

	cuMemGetAllocationGranularity  = declare("cuMemGetAllocationGranularity", 3)
	cuMemCreate                    = declare("cuMemCreate", 4)
	cuMemRelease                   = declare("cuMemRelease", 1)
	cuMemExportToShareableHandle   = declare("cuMemExportToShareableHandle", 4)
	cuMemImportFromShareableHandle = declare("cuMemImportFromShareableHandle", 3)
	cuMemAddressReserve            = declare("cuMemAddressReserve", 5)
	cuMemAddressFree               = declare("cuMemAddressFree", 2)
	cuMemMap                       = declare("cuMemMap", 5)
	cuMemUnmap                     = declare("cuMemUnmap", 2)
	cuMemSetAccess                 = declare("cuMemSetAccess", 4)
	cuMemHostRegister              = declare("cuMemHostRegister_v2", 3)
	cuMemHostUnregister            = declare("cuMemHostUnregister", 1)
	cuMemHostGetDevicePointer      = declare("cuMemHostGetDevicePointer_v2", 3)
	cuMemAlloc                     = declare("cuMemAlloc_v2", 2)
	cuMemFree                      = declare("cuMemFree_v2", 1)
	cuMemAllocAsync                = declare("cuMemAllocAsync", 3)
	cuMemFreeAsync                 = declare("cuMemFreeAsync", 2)

	cuLibraryLoadData   = declare("cuLibraryLoadData", 8)
	cuLibraryGetModule  = declare("cuLibraryGetModule", 2)
	cuLibraryUnload     = declare("cuLibraryUnload", 1)
	cuModuleGetFunction = declare("cuModuleGetFunction", 3)
	cuModuleGetGlobal   = declare("cuModuleGetGlobal_v2", 4)
	cuOccupancy         = declare("cuOccupancyMaxActiveBlocksPerMultiprocessor", 4)
	cuFuncGetAttribute  = declare("cuFuncGetAttribute", 3)
	cuFuncSetAttribute  = declare("cuFuncSetAttribute", 3)
	cuFuncGetParamInfo  = declareOptional("cuFuncGetParamInfo", 4)

	cuStreamCreateWithPriority = declare("cuStreamCreateWithPriority", 3)
	cuStreamDestroy            = declare("cuStreamDestroy_v2", 1)
	cuStreamQuery              = declare("cuStreamQuery", 1)
	cuStreamSynchronize        = declare("cuStreamSynchronize", 1)
	cuStreamWriteValue64       = declare("cuStreamWriteValue64_v2", 4)
	cuLaunchKernel             = declare("cuLaunchKernel", 11)
	cuMemcpyHtoDAsync          = declare("cuMemcpyHtoDAsync_v2", 4)
	cuMemcpyDtoHAsync          = declare("cuMemcpyDtoHAsync_v2", 4)
	cuMemcpyDtoDAsync          = declare("cuMemcpyDtoDAsync_v2", 4)
	cuMemsetD8Async            = declare("cuMemsetD8Async", 4)
	cuMemsetD16Async           = declare("cuMemsetD16Async", 4)
	cuMemsetD32Async           = declare("cuMemsetD32Async", 4)
	cuEventCreate              = declare("cuEventCreate", 2)
	cuEventDestroy             = declare("cuEventDestroy_v2", 1)
	cuEventRecord              = declare("cuEventRecord", 2)
	cuEventSynchronize         = declare("cuEventSynchronize", 1)
	cuEventElapsedTime         = declare("cuEventElapsedTime", 3)

	cuGraphCreate                  = declare("cuGraphCreate", 2)
	cuGraphDestroy                 = declare("cuGraphDestroy", 1)
	cuGraphAddKernelNode           = declare("cuGraphAddKernelNode_v2", 5)
	cuGraphInstantiate             = declare("cuGraphInstantiateWithFlags", 3)
	cuGraphExecKernelNodeSetParams = declare("cuGraphExecKernelNodeSetParams_v2", 3)
	cuGraphExecDestroy             = declare("cuGraphExecDestroy", 1)
	cuGraphLaunch                  = declare("cuGraphLaunch", 2)
)

// Constants of cuda.h. A test reads each one's name there from its comment.
const (
	attrComputeMode         = 20  // CU_DEVICE_ATTRIBUTE_COMPUTE_MODE
	attrCapabilityMajor     = 75  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
	attrCapabilityMinor     = 76  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
	attrVirtualMemory       = 102 // CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
	attrDescriptors         = 103 // CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED
	attrStreamWrites        = 122 // CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS
	granularityMinimum      = 0   // CU_MEM_ALLOC_GRANULARITY_MINIMUM
	computeProhibited       = 2   // CU_COMPUTEMODE_PROHIBITED
	computeExclusive        = 3   // CU_COMPUTEMODE_EXCLUSIVE_PROCESS
	allocationPinned        = 1   // CU_MEM_ALLOCATION_TYPE_PINNED
	handleDescriptor        = 1   // CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
	locationDevice          = 1   // CU_MEM_LOCATION_TYPE_DEVICE
	accessReadWrite         = 3   // CU_MEM_ACCESS_FLAGS_PROT_READWRITE
	registerDeviceMap       = 2   // CU_MEMHOSTREGISTER_DEVICEMAP
	streamNonBlocking       = 1   // CU_STREAM_NON_BLOCKING
	resourceMultiprocessors = 1   // of CUdevResourceType, which older headers lack
	greenDefaultStream      = 1   // of CUgreenCtxCreate_flags, likewise
	jitErrorLog             = 5   // CU_JIT_ERROR_LOG_BUFFER
	jitErrorLogSize         = 6   // CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES
	funcMaxThreads          = 0   // CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
	funcMaxDynamicShared    = 8   // CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
	launchEnd               = 0   // CU_LAUNCH_PARAM_END
	launchBuffer            = 1   // CU_LAUNCH_PARAM_BUFFER_POINTER
	launchBufferSize        = 2   // CU_LAUNCH_PARAM_BUFFER_SIZE
)

// location is CUmemLocation.
type location struct {
	_        structs.HostLayout
	kind, id int32
}

// allocationProp is CUmemAllocationProp.
type allocationProp struct {
	_           structs.HostLayout
	kind        int32
	handleTypes int32
	location    location
	win32       uintptr
	flags       [8]byte
}

// accessDesc is CUmemAccessDesc.
type accessDesc struct {
	_        structs.HostLayout
	location location
	flags    int32
}

// resource is CUdevResource.
type resource [18]uint64

// kernelNodeParams is CUDA_KERNEL_NODE_PARAMS_v2.
type kernelNodeParams struct {
	_        structs.HostLayout
	function uintptr
	shape    nodeShape
	params   **byte
	_        [3]uintptr
}

type nodeShape struct {
	grid, block [3]uint32
	sharedBytes uint32
}

// raw calls the function. It allocates nothing when args is an existing slice.
//
//go:uintptrescapes
func (p *proc) raw(args ...uintptr) result {
	if len(args) != p.arity {
		panic("cuda: wrong number of arguments to " + p.symbol)
	}
	r, _, _ := purego.SyscallN(p.addr, args...)
	return result(r)
}

// call calls a function that needs no context, or one whose context is current.
//
//go:uintptrescapes
func (p *proc) call(args ...uintptr) error { return p.check(p.raw(args...)) }

// settings are read by the driver when it starts. The user's own are kept.
var settings = map[string]string{
	"CUDA_DEVICE_MAX_CONNECTIONS": "16",    // streams that share a hardware queue wait for each other; each queue slows a start
	"CUDA_MODULE_LOADING":         "EAGER", // else a kernel's first launch stalls all the others
}

// start loads the driver and starts it, once.
var start = sync.OnceValue(func() error { return load("libcuda.so.1") })

func load(library string) error {
	lib, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return fmt.Errorf("%w (%w)", ErrNoDriver, err)
	}
	var missing []string
	for _, p := range procs {
		if p.addr, err = purego.Dlsym(lib, p.symbol); err != nil && !p.optional {
			missing = append(missing, p.symbol)
		}
	}
	for name, value := range settings {
		if os.Getenv(name) == "" {
			os.Setenv(name, value)
		}
	}
	if cuInit.addr != 0 {
		if err := cuInit.call(0); err != nil {
			return err
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the NVIDIA driver lacks %s; install version 525 or later", missing[0])
	}
	return nil
}
