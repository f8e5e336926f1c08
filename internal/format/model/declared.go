package model

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/atrium-gpu/atrium/internal/format/text"
	"github.com/atrium-gpu/atrium/internal/geom"
)

// A Sensor is one that a robot's file declares for Gazebo. It looks along X, with Z up.
type Sensor struct {
	Name                    string
	Type                    string // "camera", "depth_camera", "lidar" or "imu"; any other is as the file spells it
	Link                    int    // an index into Tree.Links
	Pose                    geom.Affine
	Rate                    float64 // frames a second; zero if the file gives none
	Topic                   string
	DepthTopic, PointsTopic string   // of a depth camera, whose Topic is its picture's
	Unused                  []string // elements that would change what it gives, and that are not read
	Err                     error    // what is wrong with the declaration; it matters only to those who run the sensor

	Near, Far float64 // in metres
	Noise     float64 // the standard deviation of a range in metres, or of a pixel from 0 to 1

	Width, Height int       // of a camera, in pixels
	FieldOfView   float64   // across its width, in radians
	Focal, Center []float64 // in pixels, if the file gives them
	Distortion    []float64 // k1, k2, p1, p2 and k3, unless all are zero

	Azimuth, Elevation Fan // of a lidar

	GyroscopeNoise, AccelerometerNoise float64 // of an IMU: the standard deviation of one sample
}

// A Fan is rays at even steps from Min to Max, in radians.
type Fan struct {
	Rays     int
	Min, Max float64
}

var sensorTypes = map[string]string{
	"camera": "camera", "depth": "depth_camera", "depth_camera": "depth_camera", "rgbd": "depth_camera", "rgbd_camera": "depth_camera",
	"ray": "lidar", "gpu_ray": "lidar", "lidar": "lidar", "gpu_lidar": "lidar", "imu": "imu",
}

// urdfSensors adds the sensors of a robot's <gazebo> elements to its tree.
func (r *urdfReader) urdfSensors(tree *Tree, robot *element) {
	links := map[string]int{}
	for i, link := range tree.Links {
		links[link.Name] = i
	}
	for extension := range robot.all("gazebo") {
		for _, e := range extension.children {
			var s Sensor
			on := extension.attribute("reference")
			switch {
			case e.name == "sensor":
				s = sdfSensor(e)
			case strings.HasPrefix(e.name, "sensor:"):
				s = oldSensor(e, strings.TrimPrefix(e.name, "sensor:"))
			case e.name == "controller:gazebo_ros_imu", e.name == "plugin" && strings.HasSuffix(e.attribute("filename"), "gazebo_ros_imu.so"):
				s, on = oldSensor(e, "imu"), e.find("bodyName").text()
			default:
				continue
			}
			var ok bool
			if s.Link, ok = links[on]; ok {
				tree.Sensors = append(tree.Sensors, s)
			} else if sensorTypes[s.Type] != "" {
				r.warn(r.file, "line %d: sensor %s is left out: there is no link %s", e.line, text.Quote(s.Name), text.Quote(on))
			}
		}
	}
	if e := robot.find("sensor"); e != nil {
		r.unused(r.file, fmt.Sprintf("line %d: ", e.line), "a <sensor> outside <gazebo>")
	}
}

// number returns the number in an element, or a default, and keeps the first error.
func (s *Sensor) number(e *element, absent float64) float64 {
	v, err := e.numbers(absent)
	s.Err = cmp.Or(s.Err, err)
	return v[0]
}

func (s *Sensor) count(e *element, absent float64) int {
	return int(max(0, min(s.number(e, absent), math.MaxInt32)))
}

// deviation returns that of a <noise>.
func (s *Sensor) deviation(noise *element) float64 {
	value := s.number(noise.find("stddev"), 0)
	if cmp.Or(noise.attribute("type"), noise.find("type").text()) == "none" {
		return 0
	}
	return value
}

// sdfSensor reads a <sensor>. What it leaves out is as in Gazebo.
func sdfSensor(e *element) Sensor {
	s := Sensor{Name: text.EscapeInvalid(e.attribute("name")), Type: cmp.Or(sensorTypes[e.attribute("type")], e.attribute("type")), Topic: topicOf(e)}
	s.Pose, s.Err = sdfPose(e.find("pose"))
	s.Rate = s.number(e.find("update_rate"), 0)
	switch s.Type {
	case "camera", "depth_camera":
		camera := e.find("camera")
		within, err := sdfPose(camera.find("pose"))
		s.Pose, s.Err = s.Pose.Mul(within), cmp.Or(s.Err, err)
		s.Width, s.Height = s.count(camera.find("image", "width"), 320), s.count(camera.find("image", "height"), 240)
		s.FieldOfView = s.number(camera.find("horizontal_fov"), 1.047)
		s.Near, s.Far = s.number(camera.find("clip", "near"), 0.1), s.number(camera.find("clip", "far"), 100)
		s.Noise = s.deviation(camera.find("noise"))
		s.readLens(camera)
		if s.Type == "depth_camera" { // its depth may reach less far than its colour
			s.DepthTopic = pluginTopic(e, "depthImageTopicName", func(from string) bool { return strings.HasSuffix(from, "depth/image_raw") })
			s.PointsTopic = pluginTopic(e, "pointCloudTopicName", func(from string) bool { return strings.HasSuffix(from, "points") })
			s.Far = s.number(cmp.Or(camera.find("depth_camera", "clip", "far"), e.find("plugin", "max_depth"), e.find("plugin", "pointCloudCutoffMax")), s.Far)
		}
	case "lidar":
		lidar := cmp.Or(e.find("lidar"), e.find("ray"))
		fan := func(e *element, rays float64) Fan {
			return Fan{s.count(e.find("samples"), rays), s.number(e.find("min_angle"), 0), s.number(e.find("max_angle"), 0)}
		}
		s.Azimuth, s.Elevation = fan(lidar.find("scan", "horizontal"), 640), fan(lidar.find("scan", "vertical"), 1)
		s.Near, s.Far = s.number(lidar.find("range", "min"), 0), s.number(lidar.find("range", "max"), 0)
		s.Noise = s.deviation(lidar.find("noise"))
	case "imu":
		imu := e.find("imu")
		s.GyroscopeNoise = s.deviation(cmp.Or(imu.find("angular_velocity", "x", "noise"), imu.find("noise", "rate")))
		s.AccelerometerNoise = s.deviation(cmp.Or(imu.find("linear_acceleration", "x", "noise"), imu.find("noise", "accel")))
	}
	s.findUnused(e)
	s.findUnknown(e)
	return s
}

// topicOf returns the topic that a sensor, or its plugin for ROS 1 or 2, names.
func topicOf(sensor *element) string {
	main := pluginTopic(sensor, "imageTopicName", func(from string) bool {
		return from == "~/out" || strings.HasSuffix(from, "image_raw") && !strings.Contains(from, "depth/")
	})
	return cmp.Or(main, sensor.find("plugin", "topicName").text(), strings.TrimPrefix(sensor.find("topic").text(), "__default_topic__"))
}

// pluginTopic returns what a plugin for ROS 2 remaps a topic to, or what one for ROS 1 has under a key.
func pluginTopic(sensor *element, key string, isTopic func(from string) bool) string {
	plugin := sensor.find("plugin")
	for e := range plugin.find("ros").all("") {
		if from, to, ok := strings.Cut(e.text(), ":="); ok && isTopic(from) {
			return to
		}
	}
	topic := plugin.find(key).text()
	if topic != "" && topic[0] != '/' && plugin.find("cameraName") != nil {
		return plugin.find("cameraName").text() + "/" + topic
	}
	return topic
}

// oldSensor reads a sensor as Gazebo had them before SDF, such as <sensor:ray>. Its angles are in degrees.
func oldSensor(e *element, kind string) Sensor {
	const degree = math.Pi / 180
	s := Sensor{Name: text.EscapeInvalid(e.attribute("name")), Type: cmp.Or(sensorTypes[kind], kind), Pose: geom.Identity()}
	controller := e
	for _, child := range e.children {
		if strings.HasPrefix(child.name, "controller:") {
			controller = child
		}
	}
	s.Rate = s.number(e.find("updateRate"), 0)
	s.Topic = cmp.Or(controller.find("imageTopicName").text(), controller.find("topicName").text())
	noise := s.number(controller.find("gaussianNoise"), 0)
	switch s.Type {
	case "camera":
		size, err := e.find("imageSize").numbers(320, 240)
		s.Width, s.Height, s.Err = int(min(size[0], math.MaxInt32)), int(min(size[1], math.MaxInt32)), cmp.Or(s.Err, err)
		s.FieldOfView = s.number(e.find("hfov"), 60) * degree
		s.Near, s.Far = s.number(e.find("nearClip"), 0.1), s.number(e.find("farClip"), 100)
	case "lidar":
		s.Azimuth = Fan{s.count(e.find("rangeCount"), 640), s.number(e.find("minAngle"), 0) * degree, s.number(e.find("maxAngle"), 0) * degree}
		s.Elevation.Rays, s.Noise = 1, noise
		s.Near, s.Far = s.number(e.find("minRange"), 0), s.number(e.find("maxRange"), 0)
	case "imu":
		s.GyroscopeNoise, s.AccelerometerNoise = noise, noise
	}
	s.findUnused(e)
	return s
}
