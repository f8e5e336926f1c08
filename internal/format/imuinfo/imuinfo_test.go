package imuinfo

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const flat = `# Measured overnight
accelerometer_noise_density: 1.86e-03 # m/s^2/sqrt(Hz)
accelerometer_random_walk: 4.33e-04
gyroscope_noise_density: 1.87e-04
gyroscope_random_walk: 2.66e-05
rostopic: /imu0
update_rate: 400.0
`

func TestLoad(t *testing.T) {
	under := func(name string) string { return name + ":\n  " + strings.ReplaceAll(flat, "\n", "\n  ") + "\n" }
	for _, c := range []struct{ text, name, fails, warns string }{
		{text: flat},
		{text: "\ufeff" + strings.ReplaceAll(flat, "\n", "\r\n")},
		{text: "%YAML:1.0\n" + strings.Replace(flat, "update_rate", "rate_hz", 1)},
		{text: under("imu0")},
		{text: under("imu1")},
		{text: flat + "model: calibrated\ntime_offset: 0.0\nT_i_b: [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]"},
		{text: flat + "T_BS: {rows: 4, cols: 4, data: [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]}"},
		{text: flat + "time_offset: 0.1\nT_i_b: [[1, 0, 0, 2], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]\ngyroscopes: {M: []}", warns: `the keys "T_i_b", "gyroscopes", "time_offset" are not used`},
		{text: under("imu0") + under("imu1"), name: "imu1"},
		{text: under("imu0") + under("imu1"), fails: "imu0, imu1; choose one"},
		{text: flat, name: "imu1", fails: `no IMU "imu1"`},
		{text: strings.Replace(flat, "gyroscope_random", "random", 1), fails: "no gyroscope_random_walk"},
		{text: strings.Replace(flat, "4.33e-04", "-1", 1), fails: "-1 is below 0"},
		{text: strings.Replace(flat, "4.33e-04", "much", 1), fails: "line 3"},
		{text: "", fails: "imu.yaml"},
	} {
		path := filepath.Join(t.TempDir(), "imu.yaml")
		if err := os.WriteFile(path, []byte(c.text), 0o666); err != nil {
			t.Fatal(err)
		}
		info, err := Load(path, c.name)
		if _, warning, _ := strings.Cut(strings.Join(info.Warnings, ""), "imu.yaml: "); warning != c.warns {
			t.Errorf("%q warns of %q", c.text, info.Warnings)
		}
		info.Warnings = nil
		if c.fails != "" && (err == nil || !strings.Contains(err.Error(), c.fails)) {
			t.Errorf("got %v, want %s", err, c.fails)
		} else if c.fails == "" && (err != nil || !reflect.DeepEqual(info, Info{Noise{1.87e-4, 2.66e-5}, Noise{1.86e-3, 4.33e-4}, 400, "/imu0", nil})) {
			t.Errorf("%q gives %+v, %v", c.text, info, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(flat, "")
	f.Add("imu0:\n  "+strings.ReplaceAll(flat, "\n", "\n  "), "imu0")
	f.Fuzz(func(t *testing.T, content, name string) {
		path := filepath.Join(t.TempDir(), "imu.yaml")
		if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
		if info, err := Load(path, name); err == nil && !(info.Rate >= 0) {
			t.Errorf("got %+v", info)
		}
	})
}
