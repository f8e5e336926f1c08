package rig

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/atrium-gpu/atrium/internal/display"
	"github.com/atrium-gpu/atrium/internal/format/hdr"
	"github.com/atrium-gpu/atrium/internal/format/yamldoc"
	"github.com/atrium-gpu/atrium/internal/geom"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/scene"
)

const maxLights = 10_000

// lighting is a rig's list of lights.
type lighting struct {
	lights      []light
	keepFiles   bool // the lights of the scene's files shine too
	hasPanorama bool
}

type light struct {
	scene.Light
	mount string
	file  string // of a panorama
	place yamldoc.Value
}

// Each type of light has some of these groups of keys.
type (
	lampKeys struct {
		Position [3]float64 `yaml:"position"`
		Mount    string     `yaml:"mount"`
	}
	aimKeys struct {
		Direction *[3]float64 `yaml:"direction"`
	}
	intensityKeys struct {
		Intensity yamldoc.Value `yaml:"intensity"`
	}
	radianceKeys struct {
		Radiance yamldoc.Value `yaml:"radiance"`
	}
	shadowKeys struct {
		Shadows bool `yaml:"shadows"`
	}
	coneKeys struct {
		Angle float64  `yaml:"angle_deg"`
		Inner *float64 `yaml:"inner_angle_deg"`
	}
	discKeys struct {
		Angle float64 `yaml:"angle_deg"`
	}
	bearingKeys struct {
		Azimuth   float64 `yaml:"azimuth_deg"`
		Elevation float64 `yaml:"elevation_deg"`
	}
	areaKeys struct {
		Size   [2]float64 `yaml:"size"`
		Across [3]float64 `yaml:"across"`
	}
	skyKeys struct {
		File string  `yaml:"file" rig:"file"`
		Yaw  float64 `yaml:"yaw_deg"`
	}
	airKeys struct {
		Turbidity float64 `yaml:"turbidity"`
	}
)

type lightKeys struct {
	lamp      lampKeys
	aim       aimKeys
	intensity intensityKeys
	radiance  radianceKeys
	shadow    shadowKeys
	cone      coneKeys
	disc      discKeys
	bearing   bearingKeys
	area      areaKeys
	sky       skyKeys
	air       airKeys
}

func (k *lightKeys) byType() map[string][]any {
	return map[string][]any{
		"point":    {&k.intensity, &k.lamp, &k.shadow},
		"spot":     {&k.intensity, &k.lamp, &k.aim, &k.cone, &k.shadow},
		"sun":      {&k.intensity, &k.aim, &k.bearing, &k.disc, &k.shadow},
		"area":     {&k.radiance, &k.lamp, &k.aim, &k.area},
		"sky":      {&k.radiance, &k.sky},
		"daylight": {&k.intensity, &k.bearing, &k.air},
		"files":    {},
	}
}

func (r *Rig) parseLights(list yamldoc.Value) error {
	if !list.Present() {
		return nil
	}
	items := list.Items()
	if len(items) > maxLights {
		return list.Errorf("%d lights are more than the limit of %d", len(items), maxLights)
	}
	r.lighting = &lighting{}
	for _, item := range items {
		k := lightKeys{
			cone: coneKeys{Angle: 45}, disc: discKeys{0.27}, bearing: bearingKeys{215, 42},
			area: areaKeys{Size: [2]float64{1, 1}}, air: airKeys{3}, shadow: shadowKeys{true},
		}
		groups := k.byType()
		types := slices.Sorted(maps.Keys(groups))
		given := item.Find("type")
		if !given.Present() {
			return item.Errorf(`a light needs a "type"; %s`, display.Suggest("", types))
		}
		kind, err := oneOf(given, given.Text(), types...)
		if err != nil {
			return err
		}
		var common struct {
			Type string `yaml:"type"`
		}
		if err := cmp.Or(r.decoder().Decode(item, append(groups[kind], &common)...), k.check(kind, item)); err != nil {
			return err
		}
		if err := r.lighting.add(kind, &k, item); err != nil {
			return err
		}
	}
	return nil
}

func (k *lightKeys) check(kind string, place yamldoc.Value) error {
	lowest := -90.0
	if kind == "daylight" {
		lowest = 0
	}
	type limit struct {
		key                string
		value, least, most float64
	}
	limits := []limit{
		{"angle_deg", k.cone.Angle, 0.01, 180}, {"angle_deg", k.disc.Angle, 0, 45}, {"inner_angle_deg", k.innerAngle(), 0, k.cone.Angle},
		{"azimuth_deg", k.bearing.Azimuth, -360, 360}, {"elevation_deg", k.bearing.Elevation, lowest, 90}, {"yaw_deg", k.sky.Yaw, -360, 360},
		{"size", k.area.Size[0], 1e-6, maxDistance}, {"size", k.area.Size[1], 1e-6, maxDistance}, {"turbidity", k.air.Turbidity, 2, 10},
	}
	for _, l := range limits {
		if l.value < l.least || l.value > l.most {
			return place.Near(l.key).Errorf("%g is not from %g to %g", l.value, l.least, l.most)
		}
	}
	if k.aim.Direction != nil && geom.VecOf(*k.aim.Direction).Unit() == (geom.Vec{}) {
		return place.Near("direction").Errorf("it has no length")
	}
	if k.aim.Direction != nil && place.Find("azimuth_deg", "elevation_deg").Present() {
		return place.Near("direction").Errorf(`give this, or "azimuth_deg" and "elevation_deg"`)
	}
	return poseKeys{Position: k.lamp.Position}.check(place)
}

func (k *lightKeys) innerAngle() float64 {
	if k.cone.Inner != nil {
		return *k.cone.Inner
	}
	return 0.75 * k.cone.Angle
}

func (l *lighting) add(kind string, k *lightKeys, place yamldoc.Value) (err error) {
	const degree = math.Pi / 180
	one := light{Light: scene.Light{Position: k.lamp.Position, Direction: [3]float64{0, 0, -1}, NoShadows: !k.shadow.Shadows}, mount: k.lamp.Mount, place: place}
	strength := k.intensity.Intensity
	if k.radiance.Radiance.Present() {
		strength = k.radiance.Radiance
	}
	if one.Color, err = amount(strength, 1); err != nil {
		return err
	}
	switch kind {
	case "files":
		l.keepFiles = true
		return nil
	case "spot":
		one.Kind, one.Angle, one.InnerAngle = scene.SpotLight, k.cone.Angle*degree, k.innerAngle()*degree
	case "sun":
		turn := geom.RollPitchYaw(0, -k.bearing.Elevation*degree, k.bearing.Azimuth*degree)
		one.Kind, one.Angle, one.Direction = scene.SunLight, k.disc.Angle*degree, turn.Vector(geom.Vec{X: -1}).Array()
	case "area":
		one.Kind, one.Size, one.Across = scene.AreaLight, k.area.Size, geom.VecOf(k.area.Across).Unit().Array()
	case "sky":
		one.Kind, one.file, one.Direction = scene.SkyLight, k.sky.File, [3]float64{math.Cos(k.sky.Yaw * degree), math.Sin(k.sky.Yaw * degree), 0}
	case "daylight":
		sun, sky := scene.Daylight(k.bearing.Azimuth*degree, k.bearing.Elevation*degree, k.air.Turbidity)
		sun.Color, sky.Color = sun.Color.Mul(one.Color), one.Color
		one.Light, l.lights = sky, append(l.lights, light{Light: sun, place: place})
	}
	if k.aim.Direction != nil {
		one.Direction = geom.VecOf(*k.aim.Direction).Unit().Array()
	}
	if kind == "daylight" || one.file != "" {
		if l.hasPanorama {
			return place.Errorf("only one light can be daylight or a sky with a file")
		}
		l.hasPanorama = true
	}
	l.lights = append(l.lights, one)
	return nil
}

// addLights stages a rig's lights, which may be nil, and puts out those of its files.
func (w *World) addLights(l *lighting) error {
	if l == nil {
		return nil
	}
	mounts := maps.Clone(w.entries)
	for _, body := range w.bodies {
		for _, id := range body.Links {
			link, _ := w.scene.Instance(id)
			mounts[link.Name] = id
		}
	}
	for _, id := range slices.Sorted(maps.Values(mounts)) {
		if !l.keepFiles {
			w.scene.SetLights(id, nil)
		}
	}
	// With a sky, even a black one, cameras leave their own sun off.
	w.scene.SetLights(w.scene.AddInstance(scene.Instance{Static: true}), []scene.Light{{Kind: scene.SkyLight}})
	for _, one := range l.lights {
		parent, ok := mounts[one.mount]
		if !ok && one.mount != "" {
			return one.place.Near("mount").Errorf("the scene has no entry or link %.80q; %s", one.mount, display.Suggest(one.mount, slices.Sorted(maps.Keys(mounts))))
		}
		if one.file != "" {
			picture, err := hdr.Load(one.file)
			if err != nil {
				return one.place.Near("file").Errorf("%w", err)
			}
			one.Panorama = scene.Panorama{Width: picture.Width, Height: picture.Height, Pixels: make([]kernel.Vec3, len(picture.Pixels))}
			for i, p := range picture.Pixels {
				one.Panorama.Pixels[i] = geom.VecOf(p).Vec3()
			}
		}
		w.scene.SetLights(w.scene.AddInstance(scene.Instance{Parent: parent, Static: parent == 0}), []scene.Light{one.Light})
		if err := w.scene.Err(); err != nil {
			return one.place.Errorf("%w", err)
		}
	}
	return nil
}
