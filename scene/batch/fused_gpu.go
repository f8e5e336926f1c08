//go:build atrium_gpu

package batch

import "github.com/atrium-gpu/atrium/kernel"

func mulAdd(a, b, c float32) float32 { return kernel.FMA(a, b, c) }
