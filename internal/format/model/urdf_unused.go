package model

import (
	"fmt"

	"github.com/atrium-gpu/atrium/internal/display"
)

// urdfWords lists the children and @attributes of each element that places or shapes something. Those
// that have no list of their own are either read in full or do not bear on what sensors see.
var urdfWords = wordSets(map[string]string{
	"link":     "@name @type visual collision inertial contact self_collision_checking collision_checking contact_coefficients",
	"joint":    "@name @type @dont_collapse origin parent child axis limit mimic dynamics calibration safety_controller",
	"visual":   "@name origin geometry material",
	"geometry": "@name box sphere cylinder capsule mesh",
	"origin":   "@xyz @rpy @quat_xyzw",
	"axis":     "@xyz @rpy",
	"limit":    "@lower @upper @effort @velocity @acceleration @deceleration @jerk",
	"mimic":    "@joint @multiplier @offset",
	"mesh":     "@filename @scale",
	"material": "@name color texture",
	"color":    "@rgba",
})

// reportUnknown warns of all within a link or a joint that is misspelt, misplaced or repeated.
func (r *urdfReader) reportUnknown(e *element) {
	for _, a := range e.attributes {
		if !urdfWords[[2]string{e.name, "@" + a.key}] && !isHarmless(e.name, "@"+a.key) {
			r.unused(r.file, e.place(), fmt.Sprintf("the attribute %s of <%s>", display.Name(a.key), e.name))
		}
	}
	for _, child := range e.children {
		switch {
		case !urdfWords[[2]string{e.name, child.name}]:
			r.unused(r.file, child.place(), fmt.Sprintf("<%s> in <%s>", display.Name(child.name), e.name))
		case e.name == "geometry" && child != e.children[0]:
			r.unused(r.file, child.place(), "a second shape in <geometry>")
		case !urdfChecked[child.name]:
		case child.name != "visual" && child != e.find(child.name):
			r.unused(r.file, child.place(), fmt.Sprintf("a second <%s> in <%s>", child.name, e.name))
		default:
			r.reportUnknown(child)
		}
	}
}

// urdfChecked has the elements that urdfWords has a list for.
var urdfChecked = func() map[string]bool {
	names := map[string]bool{}
	for pair := range urdfWords {
		names[pair[0]] = true
	}
	return names
}()
