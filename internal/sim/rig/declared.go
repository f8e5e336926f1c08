package rig

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/atrium-gpu/atrium/internal/display"
	"github.com/atrium-gpu/atrium/internal/format/model"
	"github.com/atrium-gpu/atrium/internal/format/yamldoc"
	"github.com/atrium-gpu/atrium/internal/sim/imu"
)

// declaredSensors returns an entry, as if the rig had it among its "sensors", for
// each sensor that is declared in a robot's file and asked for.
func (r *Rig) declaredSensors() (items []yamldoc.Value, err error) {
	var carriers []*Part
	for i := range r.Parts {
		p := &r.Parts[i]
		if p.Robot == nil || !p.Robot.sensors.Present() {
			continue
		}
		if wanted, isTruth := yamldoc.Truth(p.Robot.sensors.Text()); wanted || !isTruth {
			carriers = append(carriers, p)
		}
	}
	for _, p := range carriers {
		more, err := p.declaredSensors(len(carriers) > 1)
		if err != nil {
			return nil, err
		}
		items = append(items, more...)
	}
	return items, nil
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// declaredSensors is for one robot. If others have sensors too, names and topics begin with the entry's.
func (p *Part) declaredSensors(several bool) (items []yamldoc.Value, err error) {
	asked, tree := p.Robot.sensors, p.Robot.tree
	changes, err := p.Robot.chosenSensors()
	if err != nil {
		return nil, err
	}
	var leftOut []string
	for _, s := range tree.Sensors {
		own, chosen := changes[s.Name]
		if changes == nil {
			own = asked
		} else if !chosen {
			continue
		}
		keys := keysOf(s)
		switch {
		case keys == nil && chosen:
			return nil, own.Errorf("sensor %q has the type %q, which cannot be simulated", s.Name, s.Type)
		case keys == nil:
			leftOut = append(leftOut, display.Name(s.Type))
			continue
		case s.Err != nil:
			return nil, own.Errorf("%s: sensor %q: %w", display.Name(p.file), s.Name, s.Err)
		}
		if len(s.Unused) > 0 {
			p.Robot.leftOut = append(p.Robot.leftOut, fmt.Sprintf("%s: sensor %.80q runs without its %s", display.Name(p.file), s.Name, strings.Join(s.Unused, ", ")))
		}
		if keys["type"] == "camera" {
			addLens(keys, s, own)
		}
		link, name := tree.Links[s.Link].Name, s.Name
		if slices.ContainsFunc(tree.Sensors, func(other model.Sensor) bool { return other.Name == s.Name && other.Link != s.Link }) {
			name = link + "_" + name
		}
		if several {
			name = p.Name + "_" + name
		}
		keys["name"], keys["mount"] = unsafeInName.ReplaceAllString(name, "_"), p.Name+"/"+link
		keys["position"], keys["rpy_deg"] = s.Pose.Position().Array(), rollPitchYawDegrees(s)
		if s.Rate > 0 {
			keys["rate"] = s.Rate
		}
		space := ""
		if several {
			space = "/" + topicWord(p.Name, "entry_")
		}
		if topic := declaredTopic(tree.Sensors, s.Topic); topic != "" {
			keys["topic"] = space + topic
		}
		topics := map[string]string{}
		_, ownOutputs := own.Get("produce") // which may lack these
		for output, declared := range map[string]string{"depth": s.DepthTopic, "points": s.PointsTopic} {
			if topic := declaredTopic(tree.Sensors, declared); topic != "" && !ownOutputs {
				topics[output], keys["topics"] = space+topic, topics
			}
		}
		item, err := own.Over(keys, s.Name)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if slices.Sort(leftOut); len(leftOut) > 0 {
		p.Robot.leftOut = append(p.Robot.leftOut, fmt.Sprintf("%s: left out %s of a type that cannot be simulated: %s",
			display.Name(p.file), display.Count(len(leftOut), "sensor"), strings.Join(slices.Compact(leftOut), ", ")))
	}
	if changes == nil && len(items) == 0 && len(leftOut) > 0 {
		return nil, asked.Errorf("%s, and it declares no other", p.Robot.leftOut[0])
	} else if changes == nil && len(items) == 0 {
		return nil, asked.Errorf("%s declares no camera, lidar or IMU", display.Name(p.file))
	}
	return items, nil
}

// declaredTopic returns one of the sensors' topics in full, or "" if ROS 2 does not allow it or several have it.
func declaredTopic(all []model.Sensor, declared string) string {
	full := func(name string) string { return "/" + strings.TrimLeft(name, "~/") }
	topic, sharers := full(declared), 0
	for _, s := range all {
		for _, other := range []string{s.Topic, s.DepthTopic, s.PointsTopic} {
			if full(other) == topic {
				sharers++
			}
		}
	}
	if sharers > 1 || !validTopic.MatchString(topic) {
		return ""
	}
	return topic
}

// chosenSensors returns, by their names in the file, the sensors that the entry asks for,
// each with the keys that it changes. It returns nil for all of them.
func (r *Robot) chosenSensors() (map[string]yamldoc.Value, error) {
	chosen := map[string]yamldoc.Value{}
	var pairs []yamldoc.Pair
	if all, ok := yamldoc.Truth(r.sensors.Text()); ok && all {
		return nil, nil
	} else if r.sensors.IsMap() {
		var err error
		if pairs, err = r.sensors.Pairs(); err != nil {
			return nil, err
		}
	} else if !ok {
		for _, name := range r.sensors.Items() {
			pairs = append(pairs, yamldoc.Pair{Key: name, Value: name})
		}
	}
	var names []string
	for _, s := range r.tree.Sensors {
		names = append(names, s.Name)
	}
	for _, p := range pairs {
		if name := p.Key.Text(); !slices.Contains(names, name) {
			return nil, p.Key.Errorf("the file declares no sensor %.80q; %s", name, display.Suggest(name, names))
		} else if r.sensors.IsMap() && p.Value.Present() && !p.Value.IsMap() {
			return nil, p.Value.Errorf("expected the keys to change, or {}")
		}
		chosen[p.Key.Text()] = p.Value
	}
	return chosen, nil
}

const degrees = 180 / math.Pi // in a radian

// keysOf returns the keys of the sensor's own type, or nil if there is no such type.
// As in Gazebo, nothing nearer than the near limit is seen, and a frame is taken in an instant.
func keysOf(s model.Sensor) map[string]any {
	switch s.Type {
	case "camera", "depth_camera":
		keys := map[string]any{
			"type": "camera", "near_clip": s.Near, "min_range": s.Near, "max_range": s.Far,
		}
		if s.Type == "camera" {
			keys["produce"], keys["color_noise"] = []string{"color"}, 255*s.Noise
		} else {
			keys["produce"], keys["depth_noise"] = []string{"color", "depth", "points"}, s.Noise
		}
		return keys
	case "imu":
		perRootHertz := 1 / math.Sqrt(cmp.Or(s.Rate, imu.DefaultRate))
		return map[string]any{
			"type": "imu", "gyroscope_noise_density": s.GyroscopeNoise * perRootHertz, "accelerometer_noise_density": s.AccelerometerNoise * perRootHertz,
		}
	case "lidar":
		var elevations []float64
		for i := range min(max(s.Elevation.Rays, 1), 1<<17) { // more are refused
			elevations = append(elevations, degrees*(s.Elevation.Min+(s.Elevation.Max-s.Elevation.Min)*float64(i)/float64(max(s.Elevation.Rays-1, 1))))
		}
		produce := []string{"points"}
		if slices.Equal(elevations, []float64{0}) {
			produce = append(produce, "scan")
		}
		// Files give a whole turn with π rounded up, too.
		first := s.Azimuth.Min * degrees
		return map[string]any{
			"type": "lidar", "sector_deg": []float64{first, min(s.Azimuth.Max*degrees, first+360)}, "columns": s.Azimuth.Rays, "elevations_deg": elevations,
			"near_clip": s.Near, "min_range": s.Near, "max_range": s.Far, "range_noise": s.Noise, "motion_distortion": false, "produce": produce,
		}
	}
	return nil
}

// addLens adds a camera's size and lens to its keys, as far as the entry's own keys leave room for them.
func addLens(keys map[string]any, s model.Sensor, own yamldoc.Value) {
	given := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return own.Find(name).Present() })
	}
	if given("camera_info") {
		return
	}
	keys["width"], keys["height"] = s.Width, s.Height
	if s.Distortion != nil && !given("distortion_model") {
		keys["distortion"] = s.Distortion
	}
	if given("hfov_deg", "focal_px") {
		return
	} else if s.Focal == nil {
		keys["hfov_deg"] = s.FieldOfView * degrees
		return
	}
	// At another size it keeps its view across, and its pixels' shape, as one with "hfov_deg" does.
	width, height := float64(s.Width), float64(s.Height)
	for name, side := range map[string]*float64{"width": &width, "height": &height} {
		if given(name) {
			_ = own.Find(name).Decode(side) // a bad value is reported with the other keys
		}
	}
	scale := width / float64(max(s.Width, 1))
	keys["focal_px"] = []float64{scale * s.Focal[0], scale * s.Focal[1]}
	keys["center_px"] = []float64{
		(width-1)/2 + scale*(s.Center[0]-float64(s.Width-1)/2),
		(height-1)/2 + scale*(s.Center[1]-float64(s.Height-1)/2),
	}
}

func rollPitchYawDegrees(s model.Sensor) [3]float64 {
	x, y, z := s.Pose.Column(0), s.Pose.Column(1), s.Pose.Column(2)
	level := math.Hypot(x.X, x.Y)
	roll, yaw := math.Atan2(y.Z, z.Z), math.Atan2(x.Y, x.X)
	if level < 1e-8 { // it looks straight up or down, where roll and yaw are one turn
		roll, yaw = 0, math.Atan2(-y.X, y.Y)
	}
	return [3]float64{roll * degrees, math.Atan2(-x.Z, level) * degrees, yaw * degrees}
}
