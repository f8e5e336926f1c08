package batch

import (
	"math"
	"testing"

	"github.com/atrium-gpu/atrium/kernel"
)

func TestInverseRootIsNearlyExact(t *testing.T) {
	for x := float32(1e-36); x < 1e36; x *= 1.01 {
		if off := float64(inverseRoot(x))*math.Sqrt(float64(x)) - 1; math.Abs(off) > 0x1p-22 {
			t.Fatalf("the inverse root of %v is off by %v", x, off)
		}
	}
	if zero := (kernel.Vec3{}); normalize(zero) != zero {
		t.Errorf("the zero vector becomes %v", normalize(zero))
	}
}
