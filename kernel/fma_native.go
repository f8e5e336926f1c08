//go:build (amd64.v3 || arm64) && !atrium_gpu

package kernel

// FMA returns a*b + c, rounded once. Kernels fuse nothing else.
func FMA(a, b, c float32) float32 {
	return a*b + c // the Go compiler fuses this for these processors
}
