//go:build !atrium_gpu

package batch

// mulAdd is not kernel.FMA here, since that is slow on processors that Go may not assume to have one.
func mulAdd(a, b, c float32) float32 { return a*b + c }
