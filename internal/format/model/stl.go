package model

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/atrium-gpu/atrium/internal/format/text"
)

const (
	stlHeader = 84
	stlFacet  = 50
)

// readSTL reads either kind of STL. A binary file may begin with "solid" too,
// so it is told by its size, or else by bytes that text does not have. Facet
// normals are ignored: they repeat the winding, or contradict it.
func readSTL(l *loader, path string, data []byte) (*branch, error) {
	count := -1
	if len(data) >= stlHeader {
		count = int(binary.LittleEndian.Uint32(data[80:]))
	}
	if len(data) != stlHeader+stlFacet*count {
		head := text.Decode(append(slices.Clip(data[:min(len(data), 1024)&^1]), ".."...))
		word, _ := text.CutField(head)
		if bytes.HasPrefix(bytes.ToLower(word), []byte("solid")) && bytes.IndexByte(head[min(len(head), 80):], 0) < 0 {
			return readTextSTL(l, path, text.Decode(data))
		}
	}
	held := (len(data) - stlHeader) / stlFacet
	switch extra := len(data) - stlHeader - stlFacet*count; {
	case count < 0:
		return nil, fmt.Errorf(`byte %d: not STL: it does not begin with "solid", and is too short to be binary`, len(data))
	case count > held:
		return nil, fmt.Errorf("byte 80: a count of %d triangles is more than the file can back; it is truncated after %d", count, held)
	case count == 0 && extra%stlFacet == 0: // written to a stream, with no way back to the count
		count = held
	case extra >= stlFacet:
		l.warn(path, "%d bytes after its %d triangles are left out", extra, count)
	}
	positions := make([][3]float32, 3*count)
	for i := range positions {
		vertex := data[stlHeader+i/3*stlFacet+12+i%3*12:]
		for c := range 3 {
			positions[i][c] = math.Float32frombits(binary.LittleEndian.Uint32(vertex[4*c:]))
		}
	}
	meshes, err := l.addMesh(nil, separateTriangles(stem(path), positions))
	return &branch{transform: identity, meshes: meshes}, err
}

// separateTriangles makes a triangle of every three positions.
func separateTriangles(name string, positions [][3]float32) Mesh {
	mesh := Mesh{Name: name, Positions: positions, Triangles: make([][3]uint32, len(positions)/3), Material: -1}
	for i := range mesh.Triangles {
		v := uint32(3 * i)
		mesh.Triangles[i] = [3]uint32{v, v + 1, v + 2}
	}
	return mesh
}

func readTextSTL(l *loader, path string, data []byte) (*branch, error) {
	root := newBranch("", identity)
	var (
		mesh    Mesh
		polygon []uint32
		open    bool
		word    []byte
		rest    = data
		err     error
	)
	errorf := func(format string, args ...any) error {
		return fmt.Errorf("line %d: %w", text.LineAt(data, len(data)-len(rest)), fmt.Errorf(format, args...))
	}
	is := func(keyword string) bool {
		return len(word) == len(keyword) && (string(word) == keyword || bytes.EqualFold(word, []byte(keyword)))
	}
	begins := func(keyword string) bool {
		return len(word) >= len(keyword) && bytes.EqualFold(word[:len(keyword)], []byte(keyword))
	}
	// name takes the rest of the line, unless the whole file is on it.
	name := func() string {
		start := rest
		for {
			field, after := text.CutField(rest)
			if len(field) == 0 || bytes.IndexByte(rest[:len(rest)-len(after)], '\n') >= 0 {
				break
			}
			if next, _ := text.CutField(after); string(field) == "facet" && string(next) == "normal" {
				break
			}
			rest = after
		}
		return string(bytes.TrimSpace(start[:len(start)-len(rest)]))
	}
	for word, rest = text.CutField(rest); len(word) > 0; word, rest = text.CutField(rest) {
		switch {
		case is("vertex") && open:
			var p [3]float32
			for c := range p {
				word, rest = text.CutField(rest)
				v, ok := text.Finite(word)
				if len(word) == 0 {
					return nil, errorf("the file is truncated within a vertex")
				} else if !ok {
					return nil, errorf("%s is not a finite number", text.Quote(word))
				}
				p[c] = float32(v)
			}
			polygon = append(polygon, uint32(len(mesh.Positions)))
			mesh.Positions = push(mesh.Positions, p)
		case is("normal"), is("color"):
			for range 3 {
				field, after := text.CutField(rest)
				if _, ok := text.Float(field); ok {
					rest = after
				}
			}
		case is("facet"), is("outer"), is("loop"):
		case is("endloop"), is("endfacet"):
			if n := len(polygon); n == 1 || n == 2 {
				return nil, errorf("a facet has %d vertices", n)
			}
			if mesh.Triangles, err = l.splitter.split(mesh.Triangles, mesh.Positions, polygon); err != nil {
				return nil, errorf("%w", err)
			}
			polygon = polygon[:0]
		case begins("solid") && !open:
			mesh, open = Mesh{Name: cmp.Or(name(), stem(path)), Material: -1}, true
		case (begins("endsolid") || is("end") && bytes.HasPrefix(rest, []byte(" solid"))) && open && len(polygon) == 0:
			name()
			if root.meshes, err = l.addMesh(root.meshes, mesh); err != nil {
				return nil, errorf("%w", err)
			}
			open = false
		case len(rest) > 0 || !open:
			return nil, errorf("%s does not belong here in an STL file", text.Quote(word))
		}
	}
	if open {
		return nil, errorf(`the file is truncated: "endsolid" is missing`)
	}
	return root, nil
}
