// Package scene shares triangle geometry between processes and traces rays
// through it.
//
// One process edits a [World] and commits it. Each commit publishes an
// immutable [Version] under the scene's name, and shares all that did not change
// with the versions before it. Any process can [Open] the newest version and
// hold it for as long as it likes, so the writer never waits for a reader and no
// frame mixes two states.
//
// A [View] of a version is an argument for kernels, which pass it to [Trace],
// [Occluded], [Next] and [SurfaceAt]. These are ordinary Go functions that also
// work in host code, and they give the same results on every device.
//
// The world is right-handed, in metres, with Z up. Poses are float64 and times
// are nanoseconds. Kernels work in float32, relative to the origin and the time
// of their view.
package scene

//go:generate go run github.com/atrium-gpu/atrium/cmd/atrium-gen
