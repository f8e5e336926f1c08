package model

import (
	"cmp"
	"image"
	"math"

	"github.com/atrium-gpu/atrium/internal/format/text"
	"github.com/atrium-gpu/atrium/internal/geom"
)

// lights returns the light that a <light> is, or none.
func (r *sdfReader) lights(file string, e *element) []Light {
	kind, ok := map[string]LightKind{"": Point, "point": Point, "spot": Spot, "directional": Sun}[e.attribute("type")]
	if !ok {
		r.unused(file, e.place(), "a light of the type "+text.Quote(e.attribute("type")))
	}
	if on, err := sdfBool(e, cmp.Or(e.find("light_on").text(), "true")); !ok || !on && err == nil {
		e.passOver()
		return nil
	}
	direction, err := e.find("direction").numbers(0, 0, -1)
	if err != nil {
		r.refuse(file, err)
	}
	light := Light{Kind: kind, Direction: geom.VecOf([3]float64(direction))}
	// In Gazebo a light of 1 shows white as white, which takes an irradiance of π.
	strength := math.Pi * r.amount(file, e.find("intensity"), 1)
	if kind != Sun {
		light.Attenuation, light.Range = r.attenuation(file, e.find("attenuation"))
		if light.Range == 0 { // it reaches nothing
			strength = 0
		}
	}
	e.find("attenuation").passOver() // a sun has none
	shadows, err := sdfBool(e, e.find("cast_shadows").text())
	if err != nil {
		r.refuse(file, err)
	}
	// Before Gazebo 11, which brought SDF 1.7, only suns cast shadows. Worlds of that time hang lamps above their roofs.
	light.NoShadows = !shadows || kind != Sun && r.versions[file] < sdfVersion("1.7")
	light.Color = scaled(r.amounts(file, e.find("diffuse"), white), min(strength, maxAmount))
	inner, outer := r.amount(file, e.find("spot", "inner_angle"), 0), r.amount(file, e.find("spot", "outer_angle"), math.Pi/2)
	if kind == Spot { // Gazebo draws these as the angles across the cones
		light.Angle, light.InnerAngle = float64(outer)/2, float64(inner)/2
	}
	return []Light{light}
}

// attenuation reads how a lamp fades with distance, and where it ends.
func (r *sdfReader) attenuation(file string, e *element) (terms [3]float32, reach float32) {
	terms = [3]float32{r.amount(file, e.find("constant"), 1), r.amount(file, e.find("linear"), 0), r.amount(file, e.find("quadratic"), 0)}
	return cmp.Or(terms, [3]float32{1, 0, 0}), r.amount(file, e.find("range"), 10)
}

// finish reads the gloss and the emission of a <material>.
func (r *sdfReader) finish(file string, e *element) Finish {
	picture := func(uri *element) *image.NRGBA {
		if uri.text() == "" || isIdle(uri) {
			return nil
		}
		path, ok := r.resolveText(file, uri)
		if !ok {
			r.warn(file, "texture %s is missing", text.Quote(uri.text()))
			return nil
		}
		return r.textureAt(file, path)
	}
	specular, _ := e.find("specular").color()
	shininess, _ := e.find("shininess").numbers(0)
	f := phongFinish(specular, cmp.Or(shininess[0], defaultShininess))
	metal, other := e.find("pbr", "metal"), e.find("pbr", "specular")
	if metal != nil {
		f = Finish{Specular: 1, Roughness: r.amount(file, metal.find("roughness"), 0.5), Metallic: r.amount(file, metal.find("metalness"), 0.5)}
		f.useMaps(r.loader, file, picture(metal.find("roughness_map")), picture(metal.find("metalness_map")))
	} else if other != nil {
		f = Finish{Specular: 1, Roughness: 1 - r.amount(file, other.find("glossiness"), 0)}
	}
	pbr := cmp.Or(metal, other)
	if normal := pbr.find("normal_map"); normal.attribute("type") == "object" {
		r.unused(file, normal.place(), "a normal map in the object's axes")
	} else {
		f.NormalTexture = picture(normal)
	}
	f.Emission = r.amounts(file, e.find("emissive"), [3]float32{})
	if uri := pbr.find("emissive_map"); uri.text() != "" {
		f.useEmissionMap(picture(uri))
	}
	return f
}
