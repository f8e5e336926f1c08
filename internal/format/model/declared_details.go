package model

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/atrium-gpu/atrium/internal/display"
)

// readLens reads the intrinsics and the distortion of a <camera> whose size is known.
func (s *Sensor) readLens(camera *element) {
	if e := camera.find("lens", "intrinsics"); e != nil {
		fx := cmp.Or(s.number(e.find("fx"), 0), float64(s.Width)/2/math.Tan(s.FieldOfView/2))
		s.Focal = []float64{fx, cmp.Or(s.number(e.find("fy"), 0), fx)}
		s.Center = []float64{s.number(e.find("cx"), float64(s.Width-1)/2), s.number(e.find("cy"), float64(s.Height-1)/2)}
	}
	for _, name := range []string{"k1", "k2", "p1", "p2", "k3"} {
		s.Distortion = append(s.Distortion, s.number(camera.find("distortion", name), 0))
	}
	if slices.Min(s.Distortion) == 0 && slices.Max(s.Distortion) == 0 {
		s.Distortion = nil
	}
}

// findUnused lists what in a sensor's element would change its output in Gazebo, and is not read.
// Files often spell such settings out at values that change nothing, and those do not count.
func (s *Sensor) findUnused(sensor *element) {
	unless := func(e *element, neutral ...float64) {
		values, err := e.numbers(neutral...)
		if err != nil && len(neutral) == 3 { // some plugins take one number for all three
			values, err = e.numbers(0)
			neutral = neutral[:1]
		}
		s.note(e, err != nil || !slices.EqualFunc(values, neutral, func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }))
	}
	camera, imu := sensor.find("camera"), sensor.find("imu")
	unless(camera.find("lens", "intrinsics", "s"), 0)
	if s.Distortion != nil {
		unless(camera.find("distortion", "center"), 0.5, 0.5)
	}
	if projection := camera.find("lens", "projection"); s.Focal == nil {
		s.note(projection, true)
	} else {
		for name, value := range map[string]float64{"p_fx": s.Focal[0], "p_fy": s.Focal[1], "p_cx": s.Center[0], "p_cy": s.Center[1], "tx": 0, "ty": 0} {
			s.note(projection, s.number(projection.find(name), value) != value)
		}
	}
	for _, e := range []*element{camera.find("image", "format"), sensor.find("imageFormat")} {
		format := strings.ToUpper(e.text())
		s.note(e, s.Type == "camera" && (strings.HasPrefix(format, "L") || strings.HasPrefix(format, "BAYER")))
	}
	for fan := range cmp.Or(sensor.find("lidar"), sensor.find("ray")).find("scan").all("") {
		unless(fan.find("resolution"), 1)
	}
	uneven := false
	for _, name := range []string{"angular_velocity", "linear_acceleration"} {
		axes := imu.find(name)
		noise := func(axis string) float64 { return s.deviation(axes.find(axis, "noise")) }
		x, y, z := noise("x"), noise("y"), noise("z")
		uneven = uneven || y != x || z != x
	}
	if uneven {
		s.Unused = append(s.Unused, "own noise on <y> and <z> (they take that of <x>)")
	}
	sensor.walk(func(e *element) {
		switch name := strings.ToLower(strings.ReplaceAll(e.name, "_", "")); name {
		case "mean", "biasmean", "biasstddev", "dynamicbiasstddev", "precision":
			unless(e, 0)
		case "xyzoffset", "rpyoffset", "accelgaussiannoise", "rategaussiannoise", "acceldrift", "ratedrift", "acceloffset", "rateoffset":
			unless(e, 0, 0, 0)
		case "visibilitymask":
			unless(e, math.MaxUint32)
		case "gaussiannoise": // a plugin's
			if s.Noise == 0 && s.GyroscopeNoise == 0 {
				unless(e, 0)
			}
		case "distortionk1", "distortionk2", "distortionk3", "distortiont1", "distortiont2": // a plugin's, which leave Gazebo's picture as it is
			if s.Distortion == nil {
				unless(e, 0)
			}
		}
	})
}

// sensorWords lists what findUnused has judged, or what does not bear on a sensor's readings. "" stands for any parent.
var sensorWords = wordSets(map[string]string{
	"":             "always_on alwaysOn visualize enable_metrics frame_id gz_frame_id ignition_frame_id optical_frame_id mean bias_mean bias_stddev dynamic_bias_stddev dynamic_bias_correlation_time precision visibility_mask",
	"sensor":       "plugin topic",
	"camera":       "save camera_info_topic depth_camera",
	"image":        "anti_aliasing",
	"lens":         "type scale_to_hfov cutoff_angle env_texture_size custom_function", // only for wide-angle cameras
	"distortion":   "center",
	"depth_camera": "output",
	"range":        "resolution",
	"noise":        "type",
	"imu":          "orientation_reference_frame enable_orientation",
})

// findUnknown lists all else within an element of a <sensor> that was never asked for, such as a misspelt one.
func (s *Sensor) findUnknown(e *element) {
	for _, child := range e.children {
		switch {
		case child.name == "plugin" || child.name == "projection":
		case child.used:
			s.findUnknown(child)
		default:
			s.note(child, !sensorWords[[2]string{e.name, child.name}] && !sensorWords[[2]string{"", child.name}] && child.text() != "false")
		}
	}
}

func (s *Sensor) note(e *element, matters bool) {
	const most = 20
	if e != nil && matters && len(s.Unused) < most {
		if tag := "<" + display.Name(e.name) + ">"; !slices.Contains(s.Unused, tag) {
			s.Unused = append(s.Unused, tag)
		}
	}
}
