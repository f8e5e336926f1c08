//go:build (amd64.v3 || arm64) && !atrium_gpu

package kernel

// FMA returns a*b + c, rounded once. Kernels fuse nothing else.
func FMA(a, b, c float32) float32 {
	// The Go compiler fuses this for these processors. The conversion keeps it
	// from choosing instead a product that the caller passes as c.
	return a*b + float32(c)
}
