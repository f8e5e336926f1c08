package model

import (
	"cmp"
	"math"
	"slices"
	"strings"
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
	note := func(e *element, matters bool) {
		if e != nil && matters && !slices.Contains(s.Unused, "<"+e.name+">") {
			s.Unused = append(s.Unused, "<"+e.name+">")
		}
	}
	unless := func(e *element, neutral ...float64) {
		values, err := e.numbers(neutral...)
		note(e, err != nil || !slices.EqualFunc(values, neutral, func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }))
	}
	camera, imu := sensor.find("camera"), sensor.find("imu")
	unless(camera.find("lens", "intrinsics", "s"), 0)
	if s.Distortion != nil {
		unless(camera.find("distortion", "center"), 0.5, 0.5)
	}
	if projection := camera.find("lens", "projection"); s.Focal == nil {
		note(projection, true)
	} else {
		for name, value := range map[string]float64{"p_fx": s.Focal[0], "p_fy": s.Focal[1], "p_cx": s.Center[0], "p_cy": s.Center[1], "tx": 0, "ty": 0} {
			note(projection, s.number(projection.find(name), value) != value)
		}
	}
	for _, e := range []*element{camera.find("image", "format"), sensor.find("imageFormat")} {
		format := strings.ToUpper(e.text())
		note(e, s.Type == "camera" && (strings.HasPrefix(format, "L") || strings.HasPrefix(format, "BAYER")))
	}
	for _, name := range []string{"angular_velocity", "linear_acceleration"} {
		axes := imu.find(name)
		noise := func(axis string) float64 { return s.number(axes.find(axis, "noise", "stddev"), 0) }
		note(axes.find("y"), noise("y") != noise("x"))
		note(axes.find("z"), noise("z") != noise("x"))
	}
	sensor.walk(func(e *element) {
		switch name := strings.ToLower(strings.ReplaceAll(e.name, "_", "")); name {
		case "mean", "biasmean", "biasstddev", "dynamicbiasstddev", "precision":
			unless(e, 0)
		case "xyzoffset", "rpyoffset":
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
