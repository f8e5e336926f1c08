package scene

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/atrium-gpu/atrium/internal/format/model"
)

// LoadOptions say how a file enters a world.
type LoadOptions struct {
	Name string // of the frame; by default the file's, without its extension
	// Up is the axis that points up in the file, "y" or "z". By default glTF
	// is Y up, COLLADA is as it declares, and the rest are Z up.
	Up        string
	Scale     float64   // multiplies every length; zero is 1
	Transform Transform // of the frame
	Dynamic   bool      // the frame can be moved; by default all is static
	Label     uint32    // of every part
}

// Load stages the contents of a glTF, GLB, OBJ, STL, PLY, COLLADA or Gazebo SDF
// file. It returns a frame whose parts are the file's objects, and warnings
// about what was missing or left out. The file's meshes and materials are
// removed with the last instance that uses them.
//
// A file that cannot be read stages nothing. One that is read but cannot be
// placed is an invalid edit, which Load also returns.
func (w *World) Load(path string, options LoadOptions) (frame InstanceID, warnings []string, err error) {
	m, err := model.Load(path, model.Options{Up: options.Up, Scale: options.Scale})
	if err != nil {
		return 0, nil, err
	}
	if options.Name == "" {
		options.Name = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	}
	defer w.edited()
	if frame, err = w.addModel(m, options); err != nil {
		w.refuse(fmt.Sprintf("file %q", path), err)
		return 0, m.Warnings, fmt.Errorf("file %q: %w", path, err)
	}
	return frame, m.Warnings, nil
}

func (w *World) addModel(m *model.Model, options LoadOptions) (InstanceID, error) {
	static := !options.Dynamic
	frame, err := w.addInstance(Instance{Name: options.Name, Transform: options.Transform, Label: options.Label, Static: static}, nil)
	if err != nil {
		return 0, err
	}
	meshes, materials := make([]MeshID, len(m.Meshes)), make([]MaterialID, len(m.Materials))
	for _, node := range m.Nodes {
		source := &m.Meshes[node.Mesh]
		if meshes[node.Mesh] == 0 {
			mesh := Mesh{source.Name, source.Positions, source.Normals, source.UVs, source.Triangles}
			if err := mesh.validate(); err != nil {
				return 0, fmt.Errorf("%s: %w", item("mesh", mesh.Name, 0), err)
			}
			meshes[node.Mesh] = w.addMesh(mesh, true)
		}
		name := node.Name
		if name == "" {
			name = source.Name
		}
		part := Instance{
			Name: strings.ToValidUTF8(name[:min(len(name), maxName)], ""), Mesh: meshes[node.Mesh], Parent: frame,
			Transform: node.Transform, Label: options.Label, Static: static,
		}
		if i := source.Material; i >= 0 {
			if materials[i] == 0 {
				from, material := m.Materials[i], DefaultMaterial()
				material.Name, material.Texture = from.Name, from.Texture
				material.Color = rgb(from.Color[0], from.Color[1], from.Color[2])
				if materials[i], err = w.addMaterial(material, true); err != nil {
					return 0, fmt.Errorf("%s: %w", item("material", from.Name, 0), err)
				}
			}
			part.Material = materials[i]
		}
		if _, err := w.addInstance(part, node.Path); err != nil {
			return 0, fmt.Errorf("%s: %w", item("object", part.Name, 0), err)
		}
	}
	return frame, nil
}

// Find returns the instances, in order, whose own name matches a pattern, or
// whose parent's does, or that of any ancestor in the file that they came from.
// In the pattern, * stands for any text and ? for any one character.
func (w *World) Find(pattern string) []InstanceID {
	glob := []rune(pattern)
	matches := func(name string) bool { return match(glob, []rune(name)) }
	var ids []InstanceID
	for _, id := range slices.Sorted(maps.Keys(w.instances)) {
		in := w.instances[id]
		if matches(in.Name) || in.parent != nil && matches(in.parent.Name) || slices.ContainsFunc(in.aliases, matches) {
			ids = append(ids, id)
		}
	}
	return ids
}

func match(glob, name []rune) bool {
	g, n := 0, 0
	star, resume := -1, 0
	for n < len(name) {
		switch {
		case g < len(glob) && glob[g] == '*':
			star, resume = g, n
			g++
		case g < len(glob) && (glob[g] == '?' || glob[g] == name[n]):
			g, n = g+1, n+1
		case star >= 0:
			resume++
			g, n = star+1, resume
		default:
			return false
		}
	}
	return !slices.ContainsFunc(glob[g:], func(r rune) bool { return r != '*' })
}

// Assign stages a change of material for the instances that [World.Find] gives
// for a pattern, and returns their number. It calls edit with a copy of each
// material that they have, so other instances keep theirs, and what edit leaves
// alone, such as a texture, stays. The copies are removed with the last instance
// that has them.
func (w *World) Assign(pattern string, edit func(*Material)) int {
	defer w.edited()
	ids := w.Find(pattern)
	copies := map[*material]MaterialID{}
	for _, id := range ids {
		in := w.instances[id]
		old := w.materials[in.Material]
		if copies[old] == 0 {
			m := old.Material
			edit(&m)
			var err error
			if copies[old], err = w.addMaterial(m, true); err != nil {
				w.refuse(fmt.Sprintf("the material for %q", pattern), err)
				break
			}
		}
		w.setMaterial(w.touch(in), copies[old])
	}
	return len(ids)
}
