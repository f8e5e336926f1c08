// Package atrium lets many processes share one GPU: one context, one copy of
// the data, and one pointer that is valid on the CPU and the GPU in every
// process.
//
// [Open] joins a server. [Make] returns a [Buffer], whose slice the CPU reads
// and writes as any other. Launchers written by "atrium gen" queue kernels on a
// [Flow], and [Flow.Wait] makes their results visible. [Client.Publish] gives a
// buffer a name, by which another process finds it with [Lookup].
//
// # Consistency
//
// Launching and publishing release the caller's writes. Waiting, looking up and
// receiving a flow acquire. While a launch is in flight the CPU keeps off the
// buffers that it may write, and does not write those that it reads. Different
// buffers never interfere.
//
// Parts of a large buffer may be fetched only when the CPU touches them. For a
// user who is not root, a system call on such a part fails with EFAULT: use
// [Buffer.ReadFrom] and [Buffer.WriteTo] for I/O, or call [Buffer.Acquire] first.
//
// # Lifetimes
//
// Buffers, events, modules and handles are counted resources. References are
// held by values of those types, by names, by work in flight and by other
// resources. The garbage collector releases nothing, and does not look inside
// buffers: a pointer stored in one must point into a buffer. When a client
// closes or its process ends, all its references go.
//
// Every method may be called from any goroutine.
package atrium
