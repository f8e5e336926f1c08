package scene

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/atrium-gpu/atrium/internal/format/model"
	"github.com/atrium-gpu/atrium/internal/geom"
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
	Label     uint32    // of every part; zero keeps those that the file gives
}

// Load stages the contents of a glTF, GLB, OBJ, STL, PLY, COLLADA or Gazebo SDF
// file. It returns a frame whose parts are the file's objects, each one
// instance however many materials it has, and warnings about what was missing
// or left out. The file's meshes and materials are removed
// with the last instance that uses them.
//
// Sensors report each model of an SDF file as one object, and any other file that is given a label.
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
	f := newImporter(w, m)
	var parts []*instance
	var models []*model.Group // of each part
	for nodes := m.Nodes; len(nodes) > 0; {
		first, n := &nodes[0], 1
		for n < len(nodes) && nodes[n].Object == first.Object {
			n++
		}
		part := Instance{
			Name: shortName(first.Name), Parent: frame, Transform: first.Transform,
			Label: cmp.Or(options.Label, first.Label), Mask: first.Mask, Hidden: first.Hidden, Static: static,
		}
		if err := f.addObject(part, nodes[:n]); err != nil {
			return 0, fmt.Errorf("%s: %w", item("object", part.Name, 0), err)
		}
		in, within := w.instances[w.lastInstance], first.Within
		in.within = f.groupOf(within)
		for within != nil && !within.IsModel {
			within = within.Outer
		}
		if within != nil {
			parts, models = append(parts, in), append(models, within)
		} else if options.Label != 0 {
			in.Object = frame
		}
		nodes = nodes[n:]
	}
	for i, in := range parts { // last, so that the parts' numbers follow one another
		f.joinModel(in, f.groupOf(models[i]))
	}
	return frame, w.setLights(w.instances[frame], importLights(m.Lights))
}

var lightKinds = [...]LightKind{model.Point: PointLight, model.Spot: SpotLight, model.Sun: SunLight, model.Sky: SkyLight}

func importLights(from []model.Light) (lights []Light) {
	for _, l := range from {
		lights = append(lights, Light{
			Kind: lightKinds[l.Kind], Color: geom.VecOf(l.Color).Vec3(), Position: l.Position.Array(), Direction: l.Direction.Array(),
			Angle: l.Angle, InnerAngle: l.InnerAngle, NoShadows: l.NoShadows, Attenuation: l.Attenuation, Range: l.Range,
		})
	}
	return lights
}

func importFinish(m *Material, from *model.Finish) {
	m.Finish = Finish{
		Specular: from.Specular, Metallic: from.Metallic, Roughness: from.Roughness, Transmission: from.Transmission, IOR: from.IOR,
		Thin: from.Thin, Untinted: from.Untinted, Absorption: geom.VecOf(from.Absorption).Vec3(), Emission: geom.VecOf(from.Emission).Vec3(),
	}
	m.FinishTexture, m.TransmissionTexture, m.EmissionTexture = from.Texture, from.TransmissionTexture, from.EmissionTexture
	m.NormalTexture, m.NormalScale = from.NormalTexture, from.NormalScale
}

// An importer adds a file's objects to a world, and each of its meshes and materials once.
type importer struct {
	*World
	file        *model.Model
	meshIDs     map[string]MeshID // by the indices of the file's meshes that it joins
	materialIDs map[materialKey]MaterialID
	groups      map[*model.Group]*group
	labels      map[*group]uint32 // of each model's first instance
}

func newImporter(w *World, m *model.Model) *importer {
	return &importer{
		World: w, file: m, meshIDs: map[string]MeshID{}, materialIDs: map[materialKey]MaterialID{},
		groups: map[*model.Group]*group{}, labels: map[*group]uint32{},
	}
}

// A materialKey is one of a file's materials, or -1, and what an object adds to it.
type materialKey struct {
	index                     int
	temperature, transparency float32
}

// addObject adds one instance for nodes that differ only in their meshes.
func (f *importer) addObject(part Instance, nodes []model.Node) (err error) {
	materials := make([]MaterialID, len(nodes))
	for i, node := range nodes {
		key := materialKey{f.file.Meshes[node.Mesh].Material, node.Temperature, node.Transparency}
		if materials[i], err = f.importMaterial(key); err != nil {
			return err
		}
	}
	if part.Mesh == 0 {
		if part.Mesh, err = f.importMesh(nodes); err != nil {
			return err
		}
	}
	aliases := nodes[0].Path
	if groups := nodes[0].Groups; len(groups) > 0 {
		aliases = slices.Concat(aliases, groups)
	}
	id, err := f.addInstance(part, aliases)
	if err == nil {
		f.setMaterials(f.instances[id], materials)
	}
	return err
}

func (f *importer) importMaterial(key materialKey) (MaterialID, error) {
	if id, ok := f.materialIDs[key]; ok || key == (materialKey{index: -1}) {
		return id, nil
	}
	m := DefaultMaterial()
	if key.index >= 0 {
		from := &f.file.Materials[key.index]
		m.Name, m.Color = from.Name, rgb(from.Color[0], from.Color[1], from.Color[2])
		m.Texture, m.VertexColors, m.Transparency = from.Texture, from.VertexColors, from.Transparency
		m.AlphaTexture, m.AlphaCutoff, m.AlphaBlend = from.AlphaTexture, from.AlphaCutoff, from.AlphaBlend
		m.Wrap, m.Nearest = [2]Wrap{wraps[from.Wrap[0]], wraps[from.Wrap[1]]}, from.Nearest
		importFinish(&m, &from.Finish)
	}
	m.Temperature, m.Transparency = key.temperature, 1-(1-m.Transparency)*(1-key.transparency)
	id, err := f.addMaterial(m, true)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", item("material", m.Name, 0), err)
	}
	f.materialIDs[key] = id
	return id, nil
}

var wraps = [...]Wrap{model.Repeat: Repeat, model.Clamp: Clamp, model.Mirror: Mirror}

// importMesh returns a mesh with a section for each node's.
func (f *importer) importMesh(nodes []model.Node) (MeshID, error) {
	var key []byte
	parts := make([]*model.Mesh, len(nodes))
	for i, node := range nodes {
		key, parts[i] = binary.AppendUvarint(key, uint64(node.Mesh)), &f.file.Meshes[node.Mesh]
	}
	if id, ok := f.meshIDs[string(key)]; ok {
		return id, nil
	}
	mesh, sections, err := joinMeshes(parts)
	if err == nil {
		err = mesh.validate()
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", item("mesh", parts[0].Name, 0), err)
	}
	id := f.addMesh(mesh, true)
	f.meshIDs[string(key)], f.meshes[id].sections = id, sections
	return id, nil
}
