package model

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/atrium-gpu/atrium/internal/testing/testenv"
)

const armURDF = `<robot name="arm">
<material name="blue"><color rgba="0 0 1 0.75"/></material>
<link name="base"><visual><geometry><box size="1 1 1"/></geometry><material name="blue"/></visual></link>
<link name="hand"><visual><geometry><sphere radius="0.1"/></geometry></visual></link>
<joint name="wrist" type="revolute"><parent link="base"/><child link="hand"/><origin xyz="0 0 2"/><limit lower="-1" upper="1"/></joint>
<gazebo reference="hand"><material>Gazebo/Red</material><light/>
<sensor name="eye" type="depth"><update_rate>5</update_rate><camera><image><width>64</width></image></camera></sensor></gazebo>
</robot>`

func TestURDFMaterialsSensorsAndWhatIsUnused(t *testing.T) {
	m := files{"arm.urdf", armURDF}.mustLoad(t)
	base, hand := m.Materials[m.Meshes[m.Nodes[0].Mesh].Material], m.Materials[m.Meshes[m.Nodes[1].Mesh].Material]
	if base.Color != [3]float32{0, 0, 1} || base.Transparency != 0.25 || hand.Color != [3]float32{1, 0, 0} {
		t.Errorf("the materials are %+v and %+v", base, hand)
	}
	if s := m.Tree.Sensors[0]; s.Type != "depth_camera" || s.Link != 1 || s.Rate != 5 || s.Width != 64 || s.Height != 240 {
		t.Errorf("the sensor is %+v", s)
	}
	if want := []string{"arm.urdf: line 6: <light> is not used"}; !slices.Equal(m.Warnings, want) {
		t.Errorf("the warnings are %q", m.Warnings)
	}
}

func TestAnIMUOfAModelsPluginAndNoiseOfNoType(t *testing.T) {
	more := `<gazebo><plugin name="u" filename="libhector_gazebo_ros_imu.so"><bodyName>hand</bodyName><updateRate>50</updateRate><topicName>imu/data</topicName>
<accelDrift>0.005 0.005 0.005</accelDrift><rateDrift>0</rateDrift></plugin></gazebo>
<gazebo reference="hand"><sensor name="l" type="ray"><ray><noise><type>none</type><stddev>1</stddev></noise></ray></sensor></gazebo></robot>`
	sensors := files{"arm.urdf", strings.Replace(armURDF, "</robot>", more, 1)}.mustLoad(t).Tree.Sensors
	if u := sensors[1]; u.Type != "imu" || u.Link != 1 || u.Rate != 50 || u.Topic != "imu/data" || !slices.Equal(u.Unused, []string{"<accelDrift>"}) || sensors[2].Noise != 0 {
		t.Errorf("the sensors are %+v", sensors)
	}
}

func TestMisspeltURDFWarns(t *testing.T) {
	for _, c := range [][3]string{
		{`<origin xyz="0 0 2"/>`, `<pose xyz="0 0 2"/>`, "<pose> in <joint>"},
		{`<origin xyz="0 0 2"/>`, `<origin xzy="0 0 2"/>`, "the attribute xzy of <origin>"},
		{`<origin xyz="0 0 2"/>`, `<origin xyz="0 0 2"/><origin rpy="0 0 1"/>`, "a second <origin> in <joint>"},
		{`<link name="hand">`, `<link name="hand"><origin xyz="1 0 0"/>`, "<origin> in <link>"},
		{`<sphere radius="0.1"/>`, `<sphere radius="0.1"/><box size="1 1 1"/>`, "a second shape in <geometry>"},
	} {
		m := files{"arm.urdf", strings.Replace(armURDF, c[0], c[1], 1)}.mustLoad(t)
		if len(m.Warnings) != 2 || !strings.Contains(m.Warnings[0], c[2]+" is not used") {
			t.Errorf("%s warns of %q", c[1], m.Warnings)
		}
	}
}

func TestUnknownXacroArgumentsWarn(t *testing.T) {
	testenv.Tool(t, "xacro")
	const robot = `<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">`
	options := Options{XacroArgs: map[string]string{"prefix": "a", "prefx": "b"}}
	for want, given := range map[string]files{
		`argument "prefx" is not used`: {"r.xacro", robot + `<xacro:include filename="part.xacro"/></robot>`,
			"part.xacro", robot + `<link name="$(arg prefix)"><visual><geometry><sphere radius="1"/></geometry></visual></link></robot>`},
		"it has no macros": {"r.urdf", strings.Replace(armURDF, "<light/>", "", 1)},
	} {
		dir := t.TempDir()
		for file := range slices.Chunk(given, 2) {
			if err := os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if m, err := Load(filepath.Join(dir, given[0]), options); err != nil || len(m.Warnings) != 1 || !strings.Contains(m.Warnings[0], want) {
			t.Errorf("got %+v, %v; want %s", m, err, want)
		}
	}
}

func TestBadURDFNamesTheLineAndTheThing(t *testing.T) {
	joint := func(name, parent, child, more string) string {
		return `<joint name="` + name + `" type="continuous"><parent link="` + parent + `"/><child link="` + child + `"/>` + more + "</joint>"
	}
	mesh := func(uri string) string {
		return `<link name="c"><visual><geometry><mesh filename="` + uri + `"/></geometry></visual></link>` + joint("k", "a", "c", "")
	}
	for _, c := range [][2]string{
		{joint("k", "b", "a", ""), `line 2: <joint>: joint "k" closes a cycle`},
		{joint("k", "a", "b", ""), `line 2: <joint>: joint "k" closes a cycle: link "b" is already the child of "j"`},
		{joint("k", "a", "bb", ""), `line 2: <child>: joint "k": its child, the link "bb", is missing`},
		{`<link name="c"/>`, `line 2: <link>: no joint joins link "c" to "a"`},
		{`<link name="b"/>`, `line 2: <link>: "b" is also the name of the link at line 1`},
		{`<link name="c"/>` + joint("k", "a", "c", `<mimic joint="k"/>`), `line 2: <mimic>: joint "k" mimics itself`},
		{`<link name="c"/>` + joint("k", "a", "c", `<mimic joint="z"/>`), `line 2: <mimic>: joint "k" mimics "z"`},
		{`<link name="c"/>` + joint("k", "a", "c", `<axis xyz="0 0 0"/>`), `line 2: <axis>: the axis of joint "k" has no direction`},
		{`<link name="c"/>` + joint("k", "a", "c", `<origin xyz="0 x 0"/>`), `"x" is not a finite number`},
		{`<link name="c"/>` + joint("k", "a", "c", `<origin quat_xyzw="0 0 0 2"/>`), `line 2: <origin>: quat_xyzw has length 2`},
		{mesh("gone.stl"), `line 2: <mesh>: "gone.stl" is missing (in link "c")`},
		{mesh("package://parts/gone.stl"), `there is no package "parts"`},
		{`<xacro:property name="x" value="1"/>`, `pip install xacro`},
	} {
		_, err := files{"r.urdf", `<robot><link name="a"/><link name="b"/>` + joint("j", "a", "b", "") + "\n" + c[0] + "</robot>"}.load(Options{})
		if err == nil || !strings.HasPrefix(err.Error(), "r.urdf: ") || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("got  %v\nwant %s", err, c[1])
		}
	}
}

func TestPackagesAreFoundAsInROSAndWithoutIt(t *testing.T) {
	testenv.Tool(t, "xacro")
	for _, c := range []struct{ variable, value, parts string }{
		{"", "", "ws/src/robots/other_name"},
		{"", "", "ws/src/deep/down/parts"},
		{"ROS_PACKAGE_PATH", "ros1", "ros1/stack/parts"},
		{"AMENT_PREFIX_PATH", "ros2", "ros2/share/parts"},
	} {
		dir := t.TempDir()
		t.Setenv("ROS_PACKAGE_PATH", "")
		t.Setenv("AMENT_PREFIX_PATH", "")
		if c.variable != "" {
			t.Setenv(c.variable, filepath.Join(dir, c.value))
		}
		for name, content := range map[string]string{
			"ros2/share/ament_index/resource_index/packages/parts": "",
			c.parts + "/package.xml":                               "<package><name>parts</name></package>",
			c.parts + "/wedge.obj":                                 asOBJ(wedge),
			c.parts + "/link.xacro": `<robot xmlns:xacro="http://ros.org/wiki/xacro"><link name="a"><visual><origin xyz="0 0 $(arg up)"/>
				<geometry><mesh filename="package://parts/wedge.obj"/></geometry></visual></link></robot>`,
			"ws/src/robots/arm/package.xml": "<package><name>arm</name></package>",
			"ws/src/robots/arm/urdf/arm.xacro": `<robot name="arm" xmlns:xacro="http://ros.org/wiki/xacro"><xacro:arg name="up" default="0"/>
				<xacro:include filename="$(find parts)/link.xacro"/></robot>`,
		} {
			path := filepath.Join(dir, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		arm := filepath.Join(dir, "ws/src/robots/arm/urdf/arm.xacro")
		m, err := Load(arm, Options{XacroArgs: map[string]string{"up": "3"}})
		if err != nil {
			t.Fatalf("%s: %v", c.parts, err)
		}
		wantWedge(t, m, func(x, y, z float32) [3]float32 { return [3]float32{x, y, z + 3} })
		if c.variable == "AMENT_PREFIX_PATH" {
			t.Setenv(c.variable, "")
			if _, err := Load(arm, Options{}); err == nil || !strings.Contains(err.Error(), `there is no package "parts"`) {
				t.Errorf("with no such package: %v", err)
			}
		}
	}
}

func FuzzURDF(f *testing.F) {
	f.Add(armURDF)
	f.Add(strings.Replace(armURDF, "revolute", "floating", 1))
	f.Add(strings.Replace(armURDF, "<limit", `<mimic joint="wrist"/><limit`, 1))
	f.Fuzz(func(t *testing.T, data string) {
		m, err := files{"r.urdf", data}.load(Options{})
		if err != nil || m.Tree == nil {
			return
		}
		checkPromises(t, m)
		for i, link := range m.Tree.Links {
			if link.Parent >= i {
				t.Errorf("link %d comes before its parent", i)
			}
		}
		if _, err := m.ByLink(); err != nil {
			t.Error(err)
		}
	})
}
