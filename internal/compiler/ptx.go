package compiler

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/atrium-gpu/atrium/internal/device/cuda/nvrtc"
)

// Turing is the oldest architecture that current toolkits still compile for.
// A driver compiles PTX for any later one.
var nvrtcOptions = []string{"--gpu-architecture=compute_75", "--fmad=false"}

// ptxStamp begins the PTX made from source, so that a machine without NVRTC can
// tell whether the PTX that it finds is current.
func ptxStamp(source string) []byte {
	return fmt.Appendf(nil, "%s\n// Source %x\n", generatedMark, sha256.Sum256([]byte(source)))
}

// compilePTX returns stamped PTX without comments and padding.
func compilePTX(c *nvrtc.Compiler, source string) ([]byte, error) {
	ptx, err := c.Compile(cFile, source, nvrtcOptions...)
	if err != nil {
		return nil, err
	}
	major, minor := c.Version()
	out := bytes.NewBuffer(fmt.Appendf(ptxStamp(source), "// NVRTC %d.%d %s\n", major, minor, strings.Join(nvrtcOptions, " ")))
	for line := range strings.Lines(string(ptx)) {
		line, _, _ = strings.Cut(line, "//")
		if line = strings.Join(strings.Fields(line), " "); line != "" {
			out.WriteString(strings.ReplaceAll(line, ", ", ",") + "\n")
		}
	}
	return out.Bytes(), nil
}
