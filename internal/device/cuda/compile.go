package cuda

import (
	"fmt"

	"github.com/atrium-gpu/atrium/internal/device"
)

func compile(device.Image, Version) ([]byte, error) {
	return nil, fmt.Errorf("CUDA C++ is %w", device.ErrUnsupported)
}
