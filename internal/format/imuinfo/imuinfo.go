// Package imuinfo reads an IMU's noise from the YAML that Kalibr takes and writes.
// EuRoC's sensor.yaml has the same keys.
package imuinfo

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/atrium-gpu/atrium/internal/format/text"
	"github.com/atrium-gpu/atrium/internal/format/yamldoc"
)

const maxFile = 1 << 20

// Noise is that of each axis of a gyroscope or an accelerometer, in continuous time.
type Noise struct {
	Density    float64 // of the white noise, in the reading's unit per √Hz
	RandomWalk float64 // of the bias, in the reading's unit per √s
}

// Info is what a file says of an IMU.
type Info struct {
	Gyroscope, Accelerometer Noise
	Rate                     float64 // in samples a second, or zero
	Topic                    string
	Warnings                 text.Warnings // of what in the file is not used
}

// Load reads a file. name, such as "imu1", chooses an IMU in one that has several.
// An error names the file, the line and the key.
func Load(path, name string) (info Info, err error) {
	err = text.ParseFile(path, maxFile, func(data []byte) error { return info.parse(data, name) })
	info.Warnings = info.Warnings.In(path)
	return info, err
}

func (info *Info) parse(data []byte, name string) error {
	root, err := yamldoc.ParseLenient(data)
	if err != nil {
		return err
	}
	if root, err = choose(root, name); err != nil {
		return err
	}
	for _, field := range []struct {
		key string
		to  *float64
	}{
		{"gyroscope_noise_density", &info.Gyroscope.Density}, {"gyroscope_random_walk", &info.Gyroscope.RandomWalk},
		{"accelerometer_noise_density", &info.Accelerometer.Density}, {"accelerometer_random_walk", &info.Accelerometer.RandomWalk},
	} {
		given := root.Find(field.key)
		if !given.Present() {
			return fmt.Errorf("it has no %s, as Kalibr's imu.yaml does", field.key)
		}
		if *field.to, err = given.Number(); err != nil {
			return err
		} else if *field.to < 0 {
			return given.Errorf("%g is below 0", *field.to)
		}
	}
	info.Warnings.Unused("key", unusedKeys(root))
	info.Topic = root.Find("rostopic").Text()
	if rate := root.Find("update_rate", "rate_hz"); rate.Present() {
		if info.Rate, err = rate.Number(); err == nil && info.Rate <= 0 {
			return rate.Errorf("%g is not above 0", info.Rate)
		}
	}
	return err
}

// unusedKeys returns an IMU's keys that are not read, except those whose values change nothing.
func unusedKeys(imu yamldoc.Value) []string {
	keys := imu.OtherKeys("*_noise_density *_random_walk rostopic update_rate rate_hz sensor_type comment model")
	return slices.DeleteFunc(keys, func(key string) bool {
		value := imu.Find(key)
		if strings.HasPrefix(key, "T_") {
			return isIdentity(value)
		}
		offset, err := value.Number()
		return key == "time_offset" && err == nil && offset == 0
	})
}

// isIdentity reads a 4×4 matrix, as Kalibr's rows or as EuRoC's "data".
func isIdentity(matrix yamldoc.Value) bool {
	numbers, _ := matrix.Find("data").Numbers(16) // what is no matrix is not the identity
	for _, row := range matrix.Items() {
		more, _ := row.Numbers(4)
		numbers = append(numbers, more...)
	}
	return slices.Equal(numbers, []float64{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1})
}

var imuKey = regexp.MustCompile(`(?i)^imu\d+$`)

// choose returns the keys of one IMU. Kalibr's results have them under imu0, imu1 and so on.
func choose(root yamldoc.Value, name string) (yamldoc.Value, error) {
	names := slices.DeleteFunc(root.OtherKeys(""), func(key string) bool { return !imuKey.MatchString(key) })
	switch {
	case name != "" && !root.Find(name).IsMap():
		return root, fmt.Errorf("it has no IMU %s", text.Quote(name))
	case name == "" && len(names) > 1:
		return root, fmt.Errorf("it has %s; choose one with calibration_imu", strings.Join(names, ", "))
	case name == "" && len(names) == 0:
		return root, nil
	case name == "":
		name = names[0]
	}
	return root.Find(name), nil
}
