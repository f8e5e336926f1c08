package compiler

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/atrium-gpu/atrium/internal/nvrtc"
)

// Turing is the oldest architecture that current toolkits still compile for.
// A driver compiles PTX for any later one.
var nvrtcOptions = []string{"--gpu-architecture=compute_75", "--fmad=false"}

// ptxStamp begins the PTX made from source, so that a machine without NVRTC can
// tell whether the PTX that it finds is current.
func ptxStamp(source string) []byte {
	return fmt.Appendf(nil, "%s\n// Source %x\n", generatedNotice, sha256.Sum256([]byte(source)))
}

// noPTX stands in the place of PTX that could not be made.
const noPTX = generatedNotice + `
// There is no PTX here, because NVRTC was not found. The kernels run on cpu and emulated, but not on a GPU.
// Keep this file, which the package embeds. To fill it, install NVRTC, set $ATRIUM_NVRTC and generate again.
`

// ptx returns the PTX for a package's translation. Without NVRTC that is the PTX
// that the package has, if it is current, or noPTX if it has none.
func (g *generator) ptx(p *packages.Package, source string) ([]byte, error) {
	compiler, missing := g.nvrtc()
	if missing == nil {
		ptx, err := compilePTX(compiler, source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.PkgPath, err)
		}
		return ptx, nil
	}
	path := filepath.Join(p.Dir, ptxFile)
	ptx, _ := os.ReadFile(path)
	switch {
	case !bytes.Contains(ptx, []byte("\n.version ")):
		fmt.Fprintf(g.Warnings, "%s: no PTX, so its kernels run on cpu and emulated but not on cuda: %v\n", p.PkgPath, missing)
		return []byte(noPTX), nil
	case !bytes.HasPrefix(ptx, ptxStamp(source)):
		return nil, fmt.Errorf("%s is %w and cannot be made again, so nothing was written for its package; "+
			"install NVRTC, or delete that file to work on cpu and emulated alone: %w", shortPath(path), errStale, missing)
	}
	return ptx, nil
}

// The driver's assembler does not wrap the negation of the least int16, so
// that is done in 32 bits and cut back.
var narrowSign = regexp.MustCompile(`^(neg|abs)\.s16 (%\w+),(%\w+);$`)

const widenedSign = "{ .reg .b32 %wide; cvt.s32.s16 %wide,$3; $1.s32 %wide,%wide; and.b32 %wide,%wide,65535; cvt.u16.u32 $2,%wide; }"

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
			out.WriteString(narrowSign.ReplaceAllString(strings.ReplaceAll(line, ", ", ","), widenedSign) + "\n")
		}
	}
	return out.Bytes(), nil
}
