package model

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/atrium-gpu/atrium/internal/format/text"
	"github.com/atrium-gpu/atrium/internal/geom"
)

const maxIncludeDepth = 64

// sdfReader reads the visuals of a Gazebo world or model. It reads each file once.
type sdfReader struct {
	*loader
	reading []string // the chain of includes, outermost first
	trees   []sdfTree

	roots      map[string]*element  // by path
	versions   map[string]int       // by path
	included   map[string]*sdfModel // by path, where no include has changed them
	modelFiles map[string]string    // by folder
	modelNames map[string]string    // by path
	resolved   map[[2]string]string // paths, by the file that asks and the URI
	folders    map[folderKey]string
	meshFiles  map[string]*meshFile
	shapes     map[shapeKey]*graphNode
	materials  map[sdfMaterial]int
	tileSizes  map[int][2]float32             // by material, if its texture is scaled
	scripts    map[string]map[string]*element // by path and material
	scripted   map[string]scriptedMaterial
	grids      map[string]*heightmapGrid // by path
	gridPoints int
}

// An sdfTree is what was read of a file, kept to report what was not used.
type sdfTree struct {
	file string
	root *element
}

// An sdfModel is a model or a world, in its own frame.
type sdfModel struct {
	name      string
	pose      geom.Affine // as its file gives it
	placement string      // the frame within it that its pose places, if not its own
	traits    Traits
	parts     []*graphNode
	lights    []Light              // a world's ambient light
	joints    []sdfJoint           // only for Options.Jointed
	canonical string               // the link or the model that its own frame moves with
	frames    map[string]*sdfFrame // its links, joints, frames and models, by name
	merged    map[string]*sdfFrame // the merged include that brings each further name
}

func newSDFReader(l *loader, path string) *sdfReader {
	return &sdfReader{
		loader: l, reading: []string{filepath.Clean(path)},
		roots: map[string]*element{}, versions: map[string]int{}, included: map[string]*sdfModel{},
		modelFiles: map[string]string{}, modelNames: map[string]string{}, resolved: map[[2]string]string{},
		folders: map[folderKey]string{}, meshFiles: map[string]*meshFile{}, shapes: map[shapeKey]*graphNode{},
		materials: map[sdfMaterial]int{}, tileSizes: map[int][2]float32{}, scripts: map[string]map[string]*element{},
		scripted: map[string]scriptedMaterial{}, grids: map[string]*heightmapGrid{},
	}
}

func readSDF(l *loader, path string, data []byte) (*graphNode, error) {
	root, err := parseXML(data)
	if err != nil {
		return nil, err
	}
	r := newSDFReader(l, path)
	m, err := r.readRoot(path, root)
	if err != nil {
		return nil, err
	}
	for _, tree := range r.trees {
		r.reportUnused(tree.file, tree.root)
	}
	pose, err := m.placed(m.pose, m.placement)
	graph := &graphNode{name: m.name, transform: pose, children: m.parts, lights: m.lights, traits: m.traits, part: &sdfPart{joints: m.joints}}
	if err != nil || !l.jointed {
		return graph, err
	}
	return l.jointedGraph(graph)
}

// readRoot returns the world or the model of a file.
func (r *sdfReader) readRoot(file string, root *element) (*sdfModel, error) {
	switch {
	case root.name == "robot":
		return nil, root.errorf("%w", unsupported("URDF in place of SDF", "load it as a file of its own, named .urdf"))
	case root.name != "sdf" && root.name != "gazebo":
		return nil, root.errorf("not SDF: the root element is not <sdf>")
	}
	r.trees, r.versions[file] = append(r.trees, sdfTree{file, root}), sdfVersion(root.attribute("version"))
	if world := root.find("world"); world != nil {
		r.modelNames[file] = ""
		m, err := r.readModel(file, world)
		if err != nil {
			return nil, err
		}
		m.name, m.lights = "", []Light{{Kind: Sky, Color: r.amounts(file, world.find("scene", "ambient"), [3]float32{0.4, 0.4, 0.4})}}
		m.parts, err = r.restoreWorld(file, m.parts, world.find("state"))
		return m, err
	}
	only := onlyModel(root)
	r.modelNames[file] = only.attribute("name")
	if only.name != "include" {
		return r.readModel(file, only)
	}
	f := &sdfFrame{element: only} // the file is another name for a model
	if err := r.include(file, f); err != nil {
		return nil, err
	}
	m := *f.inner
	m.name, m.pose, m.placement, m.traits = f.name, f.pose, "", f.traits
	return &m, nil
}

// onlyModel returns the one <model> or <include> of a file, or else its root.
func onlyModel(root *element) *element {
	if models := slices.AppendSeq(slices.Collect(root.all("model")), root.all("include")); len(models) == 1 {
		return models[0]
	}
	return root
}

func (r *sdfReader) readModel(file string, e *element) (*sdfModel, error) {
	m := &sdfModel{name: e.attribute("name"), placement: e.attribute("placement_frame"), frames: map[string]*sdfFrame{}, merged: map[string]*sdfFrame{}}
	var err error
	if m.pose, err = sdfPose(e.find("pose")); err != nil {
		return nil, err
	}
	if m.traits, err = sdfTraits(e); err != nil {
		return nil, err
	}
	var frames []*sdfFrame
	for _, child := range e.children {
		f, err := r.readFrame(file, child)
		if err == nil && f != nil {
			frames, err = append(frames, f), r.addFrame(m, f)
		}
		if err != nil {
			return nil, err
		}
	}
	if i := slices.IndexFunc(frames, func(f *sdfFrame) bool { return f.element.name == "link" }); i >= 0 {
		m.canonical = frames[i].name
	} else if i := slices.IndexFunc(frames, func(f *sdfFrame) bool { return f.inner != nil }); i >= 0 && frames[i].merge {
		m.canonical = frames[i].inner.canonical
	} else if i >= 0 {
		m.canonical = frames[i].name
	}
	if m.canonical = cmp.Or(e.attribute("canonical_link"), m.canonical); e.name == "world" {
		m.canonical = ""
	}
	for _, f := range frames {
		f.relativeTo = cmp.Or(r.baseOf(file, m, f.element.find("pose")), f.relativeTo)
	}
	for _, f := range frames {
		if err := r.addParts(file, m, f); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// readFrame returns the frame that a child of a model is, or nil if it is none.
func (r *sdfReader) readFrame(file string, e *element) (f *sdfFrame, err error) {
	f = &sdfFrame{element: e, name: e.attribute("name")}
	switch e.name {
	case "link", "frame", "joint", "light":
		f.relativeTo = cmp.Or(e.attribute("attached_to"), e.find("child").text())
		f.pose, err = sdfPose(e.find("pose"))
	case "model":
		if f.inner, err = r.readModel(file, e); err == nil {
			f.traits = f.inner.traits
			f.pose, err = f.inner.placed(f.inner.pose, f.inner.placement)
		}
	case "include":
		err = r.include(file, f)
	default:
		return nil, nil
	}
	e.used = true
	return f, err
}

// addFrame makes a frame known in m by its name, or a merged model by the names within it.
func (r *sdfReader) addFrame(m *sdfModel, f *sdfFrame) error {
	if !f.merge {
		if f.element.name == "light" { // nothing is placed by one, so it may share a name
			return nil
		}
		if m.frames[f.name] == nil || f.element.name == "link" { // old versions let a joint share a link's name
			m.frames[f.name] = f
		}
		return nil
	}
	if err := r.reserve(int64(len(f.inner.frames)+len(f.inner.merged)), 64); err != nil {
		return f.element.errorf("%w", err)
	}
	for _, names := range []map[string]*sdfFrame{f.inner.frames, f.inner.merged} {
		for name := range names {
			m.merged[name] = f
		}
	}
	m.frames["_merged__"+f.name+"__model__"] = f // SDFormat's name for the merged model's own frame
	return nil
}

// addParts adds one of its frames to m, with what can be seen of it.
func (r *sdfReader) addParts(file string, m *sdfModel, f *sdfFrame) error {
	if f.element.name == "joint" && r.jointed {
		return r.addJoint(file, m, f)
	} else if f.element.name == "joint" || f.element.name == "frame" && !r.jointed && !r.wantsFrames {
		return nil
	}
	pose, err := m.poseOf(f, 0)
	if err != nil {
		return err
	}
	part := &sdfPart{isLink: f.element.name == "link"}
	if r.jointed && part.isLink {
		part.sensors = r.linkSensors(file, m, f.element, pose)
	} else if r.jointed {
		part.carrier = m.linkOf(f.name, 0)
	}
	switch {
	case f.element.name == "light":
		m.parts = append(m.parts, &graphNode{name: f.name, transform: pose, lights: r.lights(file, f.element)})
	case f.element.name == "frame":
		m.parts = append(m.parts, &graphNode{name: f.name, transform: pose, part: part})
	case f.inner == nil:
		visuals, err := r.visuals(file, m, f.element, pose)
		m.parts = append(m.parts, &graphNode{name: f.name, transform: pose, children: visuals, part: part})
		return err
	case f.merge:
		if err := r.reserve(int64(len(f.inner.parts)+len(f.inner.joints)), bytesPerNode); err != nil {
			return f.element.errorf("%w", err)
		}
		m.joints = append(m.joints, f.inner.joints...)
		for _, part := range f.inner.parts {
			moved := *part
			moved.transform, moved.traits = pose.Mul(part.transform), part.traits.within(f.traits)
			m.parts = append(m.parts, &moved)
		}
	default:
		part.joints = f.inner.joints
		m.parts = append(m.parts, &graphNode{name: f.name, transform: pose, children: f.inner.parts, traits: f.traits, part: part})
		return r.reserve(int64(len(f.inner.parts)), 8)
	}
	return nil
}

// include fills a frame with the model that it includes.
func (r *sdfReader) include(file string, f *sdfFrame) (err error) {
	e := f.element
	if f.merge, err = sdfBool(e, e.attribute("merge")); err != nil {
		return err
	}
	var changes []*element
	for params := range e.all("experimental:params") {
		changes = append(changes, params.children...)
		params.passOver() // what they put in the model is reported there
	}
	if f.inner, err = r.includedModel(file, e, changes); err != nil {
		return e.errorf("%w", err)
	}
	if f.traits, err = sdfTraits(e); err != nil {
		return err
	}
	f.name, f.traits = cmp.Or(e.find("name").text(), f.inner.name), f.traits.within(f.inner.traits)
	pose, placement := f.inner.pose, cmp.Or(e.find("placement_frame").text(), f.inner.placement)
	if given := e.find("pose"); given != nil {
		if pose, err = sdfPose(given); err != nil {
			return err
		}
	}
	if f.pose, err = f.inner.placed(pose, placement); err != nil {
		return e.errorf("%w", err)
	}
	return nil
}

// stockModels come with Gazebo, and nearly every world includes them.
var stockModels = map[string]string{
	"sun": `<sdf><model name="sun"><light name="sun" type="directional">
		<cast_shadows>true</cast_shadows><diffuse>0.8 0.8 0.8 1</diffuse><direction>-0.5 0.1 -0.9</direction></light></model></sdf>`,
	"ground_plane": `<sdf><model name="ground_plane"><link name="link"><visual name="visual">
		<geometry><plane><size>100 100</size></plane></geometry>
		<material><script><name>Gazebo/Grey</name></script></material></visual></link></model></sdf>`,
}

// includedModel returns the model that an <include> in file names, with changes made to it.
func (r *sdfReader) includedModel(file string, include *element, changes []*element) (*sdfModel, error) {
	path, root, err := r.includedFile(file, include)
	if err != nil {
		return nil, err
	}
	if m := r.included[path]; m != nil && changes == nil {
		return m, nil
	}
	if len(r.reading) > maxIncludeDepth {
		return nil, fmt.Errorf("includes are nested more than %d deep", maxIncludeDepth)
	}
	r.reading = append(r.reading, path)
	defer func() { r.reading = r.reading[:len(r.reading)-1] }()
	if changes != nil {
		if root, err = r.changed(path, root, file, changes); err != nil {
			return nil, err
		}
	}
	m, err := r.readRoot(path, root)
	if changes == nil {
		r.included[path] = m
	}
	return m, inFile(path, err)
}

// includedFile finds and parses the file that an <include> names.
func (r *sdfReader) includedFile(file string, include *element) (path string, root *element, err error) {
	given := include.find("uri")
	if name := include.attribute("filename"); given == nil {
		given = &element{content: []byte(name)}
	}
	uri := given.text()
	if uri == "" {
		return "", nil, errors.New("it has no <uri>")
	}
	var data []byte
	path, ok := r.resolveText(file, given)
	if !ok {
		name, _ := splitURI(uri)
		path = strings.ReplaceAll(strings.ToLower(name), " ", "_")
		if data = []byte(stockModels[path]); len(data) == 0 {
			return "", nil, missingResource(uri)
		}
		path = "model://" + path
	} else if path, err = r.modelFileOnce(path); err != nil {
		return "", nil, err
	}
	if slices.Contains(r.reading, path) {
		return "", nil, fmt.Errorf("%s includes itself: the includes form a cycle", text.Quote(uri))
	}
	if r.roots[path] == nil && data == nil {
		data, err = r.read(path)
	}
	if r.roots[path] == nil && err == nil {
		r.roots[path], err = parseXML(data)
	}
	return path, r.roots[path], inFile(path, err)
}

// visuals returns a graphNode for each visual and each light of a link.
func (r *sdfReader) visuals(file string, m *sdfModel, link *element, linkPose geom.Affine) ([]*graphNode, error) {
	var visuals []*graphNode
	for _, visual := range slices.AppendSeq(slices.Collect(link.all("visual")), link.all("light")) {
		given := visual.find("pose")
		pose, err := sdfPose(given)
		if err != nil {
			return nil, err
		}
		if name := r.baseOf(file, m, given); name != "" {
			base, err := m.poseNamed(name, 0)
			if err != nil {
				return nil, given.errorf("%w", err)
			}
			pose = linkPose.RigidInverse().Mul(base).Mul(pose)
		}
		if visual.name == "light" {
			visuals = append(visuals, &graphNode{transform: pose, lights: r.lights(file, visual)})
			continue
		}
		geometry := visual.find("geometry")
		shape, err := r.shape(file, geometry, r.material(file, visual.find("material")))
		if err != nil {
			return nil, err
		}
		node := newGraphNode(visual.attribute("name"), pose, shape)
		if node.traits, err = visualTraits(visual); err != nil {
			return nil, err
		}
		if geometry != nil && len(geometry.children) > 0 && geometry.children[0].name == "plane" {
			visual.find("cast_shadows").passOver() // nothing lies under the ground
		}
		visuals = append(visuals, node)
	}
	return visuals, nil
}
