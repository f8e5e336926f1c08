package model

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/atrium-gpu/atrium/internal/display"
	"github.com/atrium-gpu/atrium/internal/format/text"
	"github.com/atrium-gpu/atrium/internal/geom"
)

// urdfReader reads a robot. Its shapes and meshes are those of SDF, so it has an SDF reader make them.
type urdfReader struct {
	*sdfReader
	file string

	links     map[string]*element
	children  map[string][]*element // the joints, by the link that is their parent
	palette   map[string]*element   // the materials that say how they look, by name
	made      map[*element]int      // indices into Model.Materials
	extension map[string][]*element // the <gazebo> elements, by the link that they refer to
	mimics    map[string]*element   // by the joint that has them
}

func readURDF(l *loader, path string, data []byte) (*graphNode, error) {
	root, err := parseXML(data)
	if err != nil {
		return nil, err
	}
	if root.name != "robot" {
		return nil, root.errorf("not URDF: the root element is not <robot>")
	}
	expanded := isXacro(path, root, data)
	if expanded {
		if data, err = l.expandXacro(path); err != nil {
			return nil, err
		}
		root, err = parseXML(data)
	} else if len(l.xacroArgs) > 0 {
		l.warn(path, "it has no macros, so the arguments for xacro are not used")
	}
	var graph *graphNode
	if err == nil {
		r := &urdfReader{
			sdfReader: newSDFReader(l, path), file: path, links: map[string]*element{}, children: map[string][]*element{},
			palette: map[string]*element{}, made: map[*element]int{}, extension: map[string][]*element{}, mimics: map[string]*element{},
		}
		graph, err = r.robot(root)
	}
	if err != nil && expanded {
		return nil, fmt.Errorf("in what xacro makes of it, %w", err)
	}
	return graph, err
}

func (r *urdfReader) robot(e *element) (*graphNode, error) {
	root, err := r.index(e)
	if err != nil {
		return nil, err
	}
	tree := &Tree{Name: text.EscapeInvalid(e.attribute("name")), WholeLinks: true}
	tree.Links = []Link{{Name: root, Parent: -1, Origin: geom.Identity(), Offset: geom.Identity(), Rest: geom.Identity()}}
	graph := newGraphNode(tree.Name, geom.Identity())
	for i := 0; i < len(tree.Links); i++ {
		link := tree.Links[i]
		node := newGraphNode(link.Name, link.Rest)
		node.traits.Link = i + 1
		if node.children, err = r.linkVisuals(link.Name); err != nil {
			return nil, err
		}
		graph.children = append(graph.children, node)
		for _, joint := range r.children[link.Name] {
			child := Link{Name: joint.find("child").attribute("link"), Parent: i, Offset: geom.Identity()}
			if child.Origin, err = urdfOrigin(joint.find("origin")); err != nil {
				return nil, err
			}
			if child.Joint, err = r.joint(joint); err != nil {
				return nil, err
			}
			if child.Rest = link.Rest.Mul(child.Origin); !geom.Finite(child.Rest[:]...) {
				return nil, joint.errorf("its origin is too far away")
			}
			tree.Links = append(tree.Links, child)
		}
	}
	if err := tree.resolveMimics(r.mimics); err != nil {
		return nil, err
	}
	r.urdfSensors(tree, e)
	for i := range tree.Links {
		tree.Links[i].Name = text.EscapeInvalid(tree.Links[i].Name)
	}
	r.model.Tree = tree
	return graph, nil
}

// index notes the robot's elements by name, checks that its joints make one
// tree of its links, and returns the link at the root.
func (r *urdfReader) index(robot *element) (root string, err error) {
	joints := map[string]*element{}
	for _, e := range robot.children {
		name := e.attribute("name")
		switch e.name {
		case "link", "joint":
			named := map[string]map[string]*element{"link": r.links, "joint": joints}[e.name]
			if name == "" {
				return "", e.errorf("it has no name")
			} else if earlier := named[name]; earlier != nil {
				return "", e.errorf("%s is also the name of the %s at line %d", text.Quote(name), e.name, earlier.line)
			}
			named[name] = e
			r.reportUnknown(e)
			for visual := range e.all("visual") {
				r.noteMaterial(visual.find("material"))
			}
		case "material":
			r.noteMaterial(e)
		case "gazebo":
			r.extension[e.attribute("reference")] = append(r.extension[e.attribute("reference")], e)
		}
	}
	if len(r.links) == 0 {
		return "", robot.errorf("it has no <link>; if it only defines macros, load the file that uses them")
	}
	above := map[string]*element{} // the joint of which each link is the child
	for joint := range robot.all("joint") {
		name := text.Quote(joint.attribute("name"))
		for _, end := range []string{"parent", "child"} {
			if link := joint.find(end).attribute("link"); r.links[link] == nil {
				return "", cmp.Or(joint.find(end), joint).errorf("joint %s: its %s, the link %s, is missing; %s",
					name, end, text.Quote(link), display.Suggest(link, namesOf(robot, "link")))
			}
		}
		parent, child := joint.find("parent").attribute("link"), joint.find("child").attribute("link")
		if earlier := above[child]; earlier != nil {
			return "", joint.errorf("joint %s closes a cycle: link %s is already the child of %s at line %d",
				name, text.Quote(child), text.Quote(earlier.attribute("name")), earlier.line)
		}
		above[child], r.children[parent] = joint, append(r.children[parent], joint)
	}
	climbedFrom := map[string]*element{}
	for link := range robot.all("link") {
		name := link.attribute("name")
		if above[name] == nil && root != "" {
			return "", link.errorf("no joint joins link %s to %s; a robot has one root", text.Quote(name), text.Quote(root))
		} else if above[name] == nil {
			root = name
		}
		for above[name] != nil && climbedFrom[name] == nil {
			climbedFrom[name], name = link, above[name].find("parent").attribute("link")
		}
		if above[name] != nil && climbedFrom[name] == link {
			return "", above[name].errorf("joint %s closes a cycle: link %s hangs from itself", text.Quote(above[name].attribute("name")), text.Quote(name))
		}
	}
	return root, nil
}

func namesOf(e *element, kind string) (names []string) {
	for child := range e.all(kind) {
		names = append(names, child.attribute("name"))
	}
	return names
}

// valueOf returns an attribute as if it were a child element, which is how SDF would have it.
func (e *element) valueOf(key string) *element {
	if e == nil {
		return nil
	}
	return &element{name: e.name + " " + key, line: e.line, content: []byte(e.attribute(key))}
}

// urdfOrigin reads an <origin>, which may be absent.
func urdfOrigin(e *element) (geom.Affine, error) {
	at, atErr := e.valueOf("xyz").numbers(0, 0, 0)
	rpy, rpyErr := e.valueOf("rpy").numbers(0, 0, 0)
	rotation := geom.RollPitchYaw(rpy[0], rpy[1], rpy[2])
	if e.attribute("quat_xyzw") != "" {
		q, err := e.valueOf("quat_xyzw").numbers(0, 0, 0, 1)
		if length := math.Hypot(math.Hypot(q[0], q[1]), math.Hypot(q[2], q[3])); err != nil || math.Abs(length-1) > 0.01 {
			return rotation, cmp.Or(err, e.errorf("quat_xyzw has length %.4g, not 1", length))
		}
		rotation = geom.Quat(q).Affine()
	}
	return rotation.At(geom.VecOf([3]float64(at))), cmp.Or(atErr, rpyErr)
}

func (r *urdfReader) joint(e *element) (*Joint, error) {
	name := text.EscapeInvalid(e.attribute("name"))
	j := &Joint{Name: name, Type: strings.ToLower(strings.TrimSpace(e.attribute("type")))}
	x, y, z := geom.Vec{X: 1}, geom.Vec{Y: 1}, geom.Vec{Z: 1}
	switch j.Type {
	case "fixed":
		return j, nil
	case "floating":
		j.Axes = append([]Axis{freeAxis(name+"/x", true, x), freeAxis(name+"/y", true, y), freeAxis(name+"/z", true, z)}, ballAxes(name)...)
		return j, nil
	case "revolute", "continuous", "prismatic", "planar":
	default:
		return nil, e.errorf("joint %s has the unknown type %s; %s", text.Quote(name), text.Quote(j.Type),
			display.Suggest(j.Type, []string{"fixed", "revolute", "continuous", "prismatic", "planar", "floating"}))
	}
	given, err := e.find("axis").valueOf("xyz").numbers(1, 0, 0)
	if err != nil {
		return nil, err
	}
	direction := geom.VecOf([3]float64(given)).Unit()
	if !(math.Abs(direction.Length()-1) < 1e-6) {
		return nil, e.find("axis").errorf("the axis of joint %s has no direction", text.Quote(name))
	}
	if j.Type == "planar" {
		plane := facing(direction.Array())
		j.Axes = []Axis{freeAxis(name+"/x", true, plane.Column(0)), freeAxis(name+"/y", true, plane.Column(1)), freeAxis(name+"/theta", false, direction)}
		return j, nil
	}
	axis := freeAxis(name, j.Type == "prismatic", direction)
	if j.Type != "continuous" {
		if err := axis.limit(e.find("limit").valueOf("lower"), e.find("limit").valueOf("upper"), 0); err != nil {
			return nil, err
		}
	}
	if mimic := e.find("mimic"); mimic != nil {
		multiplier, multiplierErr := mimic.valueOf("multiplier").numbers(1)
		offset, offsetErr := mimic.valueOf("offset").numbers(0)
		if err := cmp.Or(multiplierErr, offsetErr); err != nil {
			return nil, err
		}
		axis.Mimics, axis.Multiplier, axis.Offset = text.EscapeInvalid(mimic.attribute("joint")), multiplier[0], offset[0]
		r.mimics[name] = mimic
	}
	j.Axes = []Axis{axis}
	return j, nil
}

// limit sets an axis's limits; one that is absent lies at the distance given.
// Exporters write two zeros for a joint whose limits nobody gave, so an empty range is none.
func (a *Axis) limit(lower, upper *element, absent float64) error {
	low, lowErr := limitOf(lower, -absent)
	high, highErr := limitOf(upper, absent)
	if low < high {
		a.Lower, a.Upper = low, high
	}
	return cmp.Or(lowErr, highErr)
}

func limitOf(e *element, absent float64) (float64, error) {
	if e.text() == "" {
		return absent, nil
	}
	v, ok := text.Float([]byte(e.text()))
	if !ok || math.IsNaN(v) {
		return 0, e.errorf("%s is not a number", text.Quote(e.text()))
	}
	return v, nil
}

// IsURDF reports whether Load would take a file for URDF or xacro.
func IsURDF(path string) bool { return peekFormat(path) == "urdf" }

// HasJoints reports whether a file is URDF, or an SDF model that itself has a joint or a sensor.
func HasJoints(path string) bool {
	if peekFormat(path) != "sdf" {
		return IsURDF(path)
	}
	data, _ := (&loader{files: disk{}}).read(path) // Load says what is wrong with it
	root, _ := parseXML(data)
	found := root.find("model", "joint") != nil
	for link := range root.find("model").all("link") {
		found = found || link.find("sensor") != nil
	}
	return found
}

// peekFormat returns the format of a file, as far as its name and its first bytes tell.
func peekFormat(path string) string {
	if format := formats[strings.ToLower(filepath.Ext(path))]; format != "" {
		return format
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	head, _ := text.ReadAtMost(path, 4096) // Load says why a file cannot be read
	format, _ := formatOf(path, head)
	return format
}
