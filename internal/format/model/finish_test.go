package model

import (
	"fmt"
	"image"
	"math"
	"reflect"
	"strings"
	"testing"
)

// finishOf lists the fields of the first mesh's finish that are set.
func finishOf(m *Model) string {
	var parts []string
	for field, v := range reflect.ValueOf(m.Materials[m.Meshes[0].Material].Finish).Fields() {
		switch _, isImage := v.Interface().(*image.NRGBA); {
		case v.IsZero():
		case isImage || v.Kind() == reflect.Bool:
			parts = append(parts, field.Name)
		default:
			parts = append(parts, fmt.Sprintf("%s %.3g", field.Name, v.Interface()))
		}
	}
	return strings.Join(parts, ", ")
}

func sdfWithMaterial(content string) files {
	return files{"a.sdf", `<sdf version="1.9"><model name="m"><link name="l"><visual name="v"><geometry><box><size>1 1 1</size></box></geometry>
		<material><diffuse>1 1 1 1</diffuse>` + content + `</material></visual></link></model></sdf>`, "t.png", stencil}
}

func TestFinishes(t *testing.T) {
	const plain = "Specular 1, Metallic 1, Roughness 1, "
	for _, c := range []lookCase{
		{gltfMaterialOf(1, `,"normalTexture":{"index":0,"scale":2},"occlusionTexture":{"index":0}`, ""), plain + "Thin, NormalTexture, NormalScale 2", ""},
		{gltfMaterialOf(1, `,"emissiveFactor":[1,0.5,0],"emissiveTexture":{"index":0},"extensions":{"KHR_materials_emissive_strength":{"emissiveStrength":4}}`, ""),
			plain + "Thin, Emission [4 2 0], EmissionTexture", ""},
		{gltfMaterialOf(1, `,"extensions":{"KHR_materials_transmission":{"transmissionFactor":1},"KHR_materials_ior":{"ior":1.3},
			"KHR_materials_volume":{"thicknessFactor":1,"attenuationDistance":2,"attenuationColor":[0.5,0.5,0]}}`, ""),
			plain + "Transmission 1, IOR 1.3, Absorption [0.347 0.347 1e+12]", ""},
		{gltfMaterialOf(1, `,"emissiveFactor":[1,1,1],"emissiveTexture":{"index":0,"texCoord":1}`, ""), plain + "Thin", "a texture with other coordinates"},
		{gltfMaterialOf(1, `,"extensions":{"KHR_materials_clearcoat":{"clearcoatFactor":1}}`, ""), plain + "Thin", "KHR_materials_clearcoat is not used"},
		{mtlOf("Kd 1 0 0"), "", ""},
		{mtlOf("Ks 0.25\nNs 30\nKe 2 2 1"), "Specular 0.5, Roughness 0.5, Emission [2 2 1]", ""},
		{mtlOf("Ks 1 1 1\nNs -1.96\nillum 1"), "", ""},
		{mtlOf("Pr 0.2\nmap_Pm t.png\nnorm t.png"), "Specular 1, Metallic 1, Roughness 0.2, Texture, NormalTexture", ""},
		{mtlOf("illum 7\nNi 1.4"), "Specular 1, Transmission 1, IOR 1.4, Untinted", ""},
		{mtlOf("Pc 1\nPc 0.5"), "", `line 2: the statement "Pc" is not used`},
		{colladaEffectOf("<emission><color>1 0 0 1</color></emission><specular><color>1 1 1 1</color></specular><shininess><float>30</float></shininess>", "", ""),
			"Specular 1, Roughness 0.5, Emission [1 0 0]", ""},
		{sdfWithMaterial("<emissive>0 1 0 1</emissive><pbr><metal><metalness>0.25</metalness><roughness_map>t.png</roughness_map></metal></pbr>"),
			"Specular 1, Metallic 0.25, Roughness 1, Emission [0 1 0], Texture", ""},
	} {
		m, err := c.files.load(Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := finishOf(m); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
		if len(m.Warnings) != min(len(c.warning), 1) || !strings.Contains(strings.Join(m.Warnings, ""), c.warning) {
			t.Errorf("%s: warnings %q, want %q", c.want, m.Warnings, c.warning)
		}
	}
}

func gltfLit(light string) files {
	return files{"a.gltf", `{"asset":{"version":"2.0"},"extensions":{"KHR_lights_punctual":{"lights":[` + light + `]}},
		"nodes":[{"translation":[1,2,3],"children":[1]},{"extensions":{"KHR_lights_punctual":{"light":0}}}]}`}
}

func TestLights(t *testing.T) {
	world := func(content string) files { return files{"a.world", sdfWorldOf(content)} }
	const ambient = "{3 [0.4 0.4 0.4] {0 0 0} {0 0 0} 0 0}"
	for want, f := range map[string]files{
		"{1 [8 4 0] {1 -3 2} {0 1 0} 0.785 0.2}": gltfLit(`{"type":"spot","color":[1,0.5,0],"intensity":8,"spot":{"innerConeAngle":0.2}}`),
		"":                                       world("<scene><ambient>1 1 1 1</ambient></scene>"),
		ambient + "{2 [2.51 2.51 2.51] {0 0 0} {-0.483 0.0967 -0.87} 0 0}": world(sdfInclude("model://sun", "")),
		ambient + "{0 [3.14 0 0] {1 0 5} {0 0 -1} 0 0}": world(`<model name="m">` + poseAt(1) + `<link name="l"><light name="l" type="point">
			<pose>0 0 5 0 0 0</pose><diffuse>1 0 0 1</diffuse><attenuation><constant>0.5</constant><linear>0.5</linear></attenuation></light></link></model>`),
		ambient + "{1 [3.14 3.14 3.14] {2 0 0} {0 0 -1} 0.5 0.1}": world(`<light type="spot">` + poseAt(2) +
			`<spot><inner_angle>0.2</inner_angle><outer_angle>1</outer_angle></spot></light><light><light_on>false</light_on></light>`),
	} {
		m, err := f.load(Options{})
		if err != nil {
			t.Fatal(err)
		}
		var got string
		for _, l := range m.Lights {
			l.Direction.X, l.Direction.Z = l.Direction.X+0, math.Round(l.Direction.Z*1e6)/1e6+0 // and not -0
			got += fmt.Sprintf("{%d %.3g %.3g %.3g %.3g %.3g}", l.Kind, l.Color, l.Position, l.Direction, l.Angle, l.InnerAngle)
		}
		if got != want || strings.Contains(strings.Join(m.Warnings, ""), "not used") {
			t.Errorf("got %s and %q, want %s", got, m.Warnings, want)
		}
	}
}

func TestSDFLightsFadeAndCastShadowsAsInGazebo(t *testing.T) {
	const casts = "<cast_shadows>1</cast_shadows>"
	light := func(version, kind, content string) files {
		return files{"a.world", `<sdf version="` + version + `"><world name="w"><light name="l" type="` + kind + `">` + content + "</light></world></sdf>"}
	}
	for name, test := range map[string]struct {
		files files
		want  string // whether it casts shadows, its attenuation and its range
	}{
		"by default":    {light("1.9", "point", ""), "false [1 0 0] 10"},
		"asked":         {light("1.7", "spot", casts), "true [1 0 0] 10"},
		"declined":      {light("1.9", "directional", "<cast_shadows>False</cast_shadows>"), "false [0 0 0] 0"},
		"an old lamp":   {light("1.6", "point", casts), "false [1 0 0] 10"},
		"an old sun":    {light("1.6", "directional", casts+"<attenuation><range>9</range></attenuation>"), "true [0 0 0] 0"},
		"the stock sun": {files{"a.world", sdfWorldOf(sdfInclude("model://sun", ""))}, "true [0 0 0] 0"},
		"fading": {light("1.9", "point", "<attenuation><range>80</range><constant>0.3</constant><linear>0.01</linear><quadratic>0.001</quadratic></attenuation>"),
			"false [0.3 0.01 0.001] 80"},
	} {
		m, err := test.files.load(Options{})
		if err != nil {
			t.Fatal(err)
		}
		l := m.Lights[len(m.Lights)-1]
		if got := fmt.Sprint(!l.NoShadows, l.Attenuation, l.Range); got != test.want || strings.Contains(strings.Join(m.Warnings, ""), "not used") {
			t.Errorf("%s: got %s and %q, want %s", name, got, m.Warnings, test.want)
		}
	}
}

func TestImpossibleLightIsRefused(t *testing.T) {
	for want, f := range map[string]files{
		"lights[0]: intensity: -1 is negative":   gltfLit(`{"type":"point","intensity":-1}`),
		"lights[0] does not exist":               gltfLit(""),
		"materials[0]: emissiveFactor: -1":       gltfMaterialOf(1, `,"emissiveFactor":[-1,0,0]`, ""),
		"a.mtl: line 2: Ke: -1":                  mtlOf("Ke 1 -1 1"),
		"a.mtl: line 2: Pr":                      mtlOf("Pr nan"),
		"line 2: <emissive>: -1":                 sdfWithMaterial("<emissive>-1 0 0 1</emissive>"),
		`line 2: <intensity>: "inf" is not a fi`: {"a.world", sdfWorldOf("<light>\n<intensity>inf</intensity></light>")},
	} {
		if _, err := f.load(Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
