// Package kernel is what Go functions that run on a device import.
//
// A kernel is an ordinary function whose first parameter is a [Thread] and
// whose comment holds the directive //atrium:kernel. "atrium gen" translates
// it, and all that it calls, and writes a launcher for it. Everything in this
// package also works in host code, and gives the same bits on every device,
// except that the sign and payload of a NaN may differ.
package kernel

// A Thread tells one run of a kernel from the others of its launch.
type Thread struct {
	index, count int
}

// ThreadAt returns thread i of a launch of n, so that a test can call a kernel
// as a plain function.
func ThreadAt(i, n int) Thread { return Thread{i, n} }

// Index returns the thread's number, from 0 to Count()-1.
func (t Thread) Index() int { return t.index }

// Count returns the number of threads in the launch.
func (t Thread) Count() int { return t.count }
