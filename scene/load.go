package scene

import (
	"fmt"
	"path/filepath"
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
