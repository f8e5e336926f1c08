package declaration

import (
	"bytes"
	"go/ast"
	"go/build"
	"io"
	"io/fs"
	"iter"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
)

const (
	// DeviceArch selects the files that are translated. It has the data layout of
	// every supported machine, and nobody writes assembly for it: package math is
	// plain Go there, and the output is the same whatever machine generates it.
	DeviceArch = "mips64le"

	// DeviceTag is the build tag of the files that only devices run.
	DeviceTag = "atrium_gpu"
)

// A Build decides which files of a package count.
type Build struct{ context build.Context }

// Host returns the build of a program that has these settings, on this
// processor, and that from which its kernels would be translated.
func Host(settings []debug.BuildSetting) (host, device Build) {
	c := build.Context{GOOS: runtime.GOOS, GOARCH: runtime.GOARCH, Compiler: runtime.Compiler, ReleaseTags: build.Default.ReleaseTags}
	for _, s := range settings {
		switch s.Key {
		case "-tags":
			c.BuildTags = strings.Split(s.Value, ",")
		case "-race", "-msan", "-asan":
			c.ToolTags = append(c.ToolTags, s.Key[1:])
		case "CGO_ENABLED":
			c.CgoEnabled = s.Value == "1"
		case "GOEXPERIMENT":
			for name := range strings.SplitSeq(s.Value, ",") {
				c.ToolTags = append(c.ToolTags, "goexperiment."+name)
			}
		case "GOAMD64", "GOARM64":
			c.ToolTags = append(c.ToolTags, levelTags(c.GOARCH, s.Value)...)
		}
	}
	d := build.Context{GOOS: "linux", GOARCH: DeviceArch, Compiler: c.Compiler, ReleaseTags: c.ReleaseTags}
	d.BuildTags = append(slices.Clone(c.BuildTags), DeviceTag)
	return Build{c}, Build{d}
}

// levelTags returns the tags of a processor level, such as "v3" or "v8.2", and of those below it.
func levelTags(arch, level string) (tags []string) {
	level, _, _ = strings.Cut(level, ",")
	for _, lower := range strings.Fields("v1 v2 v3 v4 v8.0 v8.1 v8.2 v8.3 v8.4 v8.5 v8.6 v8.7 v8.8 v8.9 v9.0 v9.1 v9.2 v9.3 v9.4 v9.5") {
		if lower <= level {
			tags = append(tags, arch+"."+lower)
		}
	}
	return tags
}

// Supported returns the plain builds for the machines that Atrium runs on.
func Supported() (builds []Build) {
	for _, arch := range []string{"amd64", "arm64"} {
		builds = append(builds, Build{build.Context{GOOS: "linux", GOARCH: arch, Compiler: "gc", ReleaseTags: build.Default.ReleaseTags}})
	}
	return builds
}

// Takes reports whether the build has a file of that name that begins with text.
func (b Build) Takes(name string, text []byte) bool {
	b.context.OpenFile = func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(text)), nil }
	match, _ := b.context.MatchFile(".", name) // a file that cannot be read is in no build
	return match
}

// Select returns the files that the build has.
func (b Build) Select(files Files) Files {
	return slices.DeleteFunc(slices.Clone(files), func(f *File) bool {
		usesC := slices.ContainsFunc(f.Syntax.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == strconv.Quote("C") })
		return !b.Takes(f.Name, f.text) || usesC && !b.context.CgoEnabled
	})
}

// IsSource reports whether a file of that name can hold what a kernel reaches.
func IsSource(name string) bool {
	ignored := strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasSuffix(name, "_test.go")
	return strings.HasSuffix(name, ".go") && !ignored
}

// Read parses the source of every build in a package's folder. It leaves out a
// file that does not parse, whose declarations then count as missing.
func Read(folder fs.FS) (files Files) {
	for name, text := range sources(folder) {
		if f, err := Parse(name, bytes.Clone(text)); err == nil {
			files = append(files, f)
		}
	}
	return files
}

// sources yields the name and text of each file in a folder that kernels can reach. The text
// is valid until the next: fresh memory costs a new process more than reading does.
func sources(folder fs.FS) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		var text bytes.Buffer
		entries, _ := fs.ReadDir(folder, ".") // what cannot be read counts as missing
		for _, entry := range entries {
			name := entry.Name()
			if !IsSource(name) || name == "atrium_gen.go" {
				continue
			}
			text.Reset()
			if file, err := folder.Open(name); err == nil {
				_, _ = text.ReadFrom(file)
				file.Close()
			}
			if !yield(name, text.Bytes()) {
				return
			}
		}
	}
}
