package run

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atrium-gpu/atrium/internal/sim/builtin"
	"github.com/atrium-gpu/atrium/internal/sim/rig"
	"github.com/atrium-gpu/atrium/internal/testing/servertest"
	"github.com/atrium-gpu/atrium/internal/testing/testenv"
	"github.com/atrium-gpu/atrium/robot"
	"github.com/atrium-gpu/atrium/sensor/camera"
)

func TestDeclaredSensorsRun(t *testing.T) {
	c := servertest.Start(t, "cpu").Open(t)
	for keys, frames := range map[string]uint64{"true": 2, "[depth eye]": 2, "{depth eye: {rate: 10}}": 3} {
		r, err := robotRig(t, "sensors: "+keys)
		if err != nil {
			t.Fatal(err)
		}
		dir := t.TempDir()
		summary, err := Run(t.Context(), c, r, Options{Dir: dir})
		if err != nil || len(summary.Sensors) != 1 || summary.Sensors[0].Frames != frames {
			t.Fatalf("sensors: %s gives %+v, %v", keys, summary, err)
		}
		if topics := r.Sensors[0].Topics; topics["points"] != "/cloud" {
			t.Errorf("its topics are %v", topics)
		}
		wantDepth(t, dir, "depth_eye", 1, 1) // out of the head, as far as the shield
	}
}

func TestDeclaredLensesAndWhatIsNotRead(t *testing.T) {
	const size = `<image><width>9</width><height>5</height></image>`
	const lens = `<camera>` + size + `<lens><intrinsics><fx>10</fx><fy>11</fy><cx>3</cx><cy>2</cy><s>0</s></intrinsics></lens>
<distortion><k1>0.1</k1><k2>0.2</k2><k3>0.3</k3><p1>0.01</p1><p2>0.02</p2><center>0.5 0.5</center></distortion></camera>`
	client := servertest.Start(t, "cpu").Open(t)
	for _, c := range []struct{ kind, element, keys, lens, unused string }{
		{"camera", lens, "", "[10 11] [3 2] [0.1 0.2 0.01 0.02 0.3]", ""},
		{"depth", lens, "width: 18, height: 10", "[20 22] [6.5 4.5] [0.1 0.2 0.01 0.02 0.3]", ""},
		{"camera", lens, "hfov_deg: 90, distortion_model: equidistant", "[] [] []", ""},
		{"camera", strings.NewReplacer("<s>0", "<s>1", "0.5 0.5", "0.4 0.5").Replace(lens), "", "", "<s>, <center>"},
		{"camera", strings.Replace(lens, "</lens>", "<projection><p_fx>10</p_fx><tx>-1</tx></projection></lens>", 1), "", "", "<projection>"},
		{"camera", `<camera><image><format>L8</format></image></camera><plugin><distortionK1>0.1</distortionK1><distortionK2>0</distortionK2></plugin>`,
			"", "[] [] []", "<format>, <distortionK1>"},
		{"camera", `<always_on>1</always_on><camera><horizontal_fow>2</horizontal_fow><triggered>false</triggered></camera>`, "", "", "<horizontal_fow>"},
		{"ray", `<ray><scan><horizontal><resolution>2</resolution><max_angle>1</max_angle></horizontal></scan><range><max>9</max><resolution>0.01</resolution></range></ray>`,
			"", "", "<resolution>"},
		{"imu", `<imu><angular_velocity><x><noise><mean>0</mean><bias_mean>0.1</bias_mean></noise></x><z><noise><stddev>1</stddev></noise></z></angular_velocity></imu>`,
			"", "", "own noise on <y> and <z> (they take that of <x>), <bias_mean>"},
	} {
		dir := t.TempDir()
		write(t, `<robot><link name="a"><visual><geometry><sphere radius="0.01"/></geometry></visual></link>
<gazebo reference="a"><sensor name="s" type="`+c.kind+`">`+c.element+`</sensor></gazebo></robot>`, dir, "r.urdf")
		r, err := rig.Parse(filepath.Join(dir, "rig.yaml"), []byte("{duration: 1ms, scene: {file: r.urdf, sensors: {s: {"+c.keys+"}}}}"), builtin.Types)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := r.Sensors[0].Config.Settings.(*camera.Config); c.lens != "" && fmt.Sprint(got.Focal, got.Center, got.Distortion) != c.lens {
			t.Errorf("%+v gives %+v", c, got)
		}
		var log bytes.Buffer
		if _, err := Run(t.Context(), client, r, Options{Dir: t.TempDir(), Log: &log}); err != nil {
			t.Fatal(err)
		}
		_, unused, _ := strings.Cut(log.String(), `r.urdf: sensor "s" runs without its `)
		if unused, _, _ = strings.Cut(unused, "\n"); unused != c.unused {
			t.Errorf("%+v says %s", c, &log)
		}
	}
}

// Each sensor is made small, and says of each ray whether it met the warehouse.
func TestRealRobotsSeeTheWarehouse(t *testing.T) {
	c := servertest.Start(t, "cpu").Open(t)
	for file, count := range map[string]int{
		"example-robot-data/robots/pr2_description/urdf/pr2.urdf": 9,
		"rrbot_description/urdf/rrbot.xacro":                      2,
		"linorobot2_description/urdf/robots/4wd.urdf.xacro":       2,
	} {
		t.Run(filepath.Base(file), func(t *testing.T) {
			file, warehouse := testenv.Data(t, "robots/"+file), testenv.Data(t, "scenes/warehouse/worlds/small_warehouse.world")
			testenv.Tool(t, "xacro")
			described, err := robot.Load(file, robot.Options{})
			if err != nil {
				t.Fatal(err)
			}
			var keys []string
			for _, s := range described.Sensors {
				if s.Type == "lidar" {
					keys = append(keys, s.Name+": {labelled: true, columns: 90, produce: [points]}")
				} else if strings.HasSuffix(s.Type, "camera") {
					keys = append(keys, s.Name+": {width: 12, height: 9, produce: [label]}")
				}
			}
			text := fmt.Sprintf("duration: 1ms\nscene: [{file: %q, label: 1}, {file: %q, label: 2, position: [0, 0, 0.1], sensors: {%s}}]",
				warehouse, file, strings.Join(keys, ", "))
			r, err := rig.Parse("rig.yaml", []byte(text), builtin.Types)
			if err != nil || len(r.Sensors) != count {
				t.Fatalf("want %d sensors: %v", count, err)
			}
			dir := t.TempDir()
			var log bytes.Buffer
			if _, err := Run(t.Context(), c, r, Options{Dir: dir, Log: &log}); err != nil || strings.Contains(log.String(), "sees nothing") {
				t.Fatal(err, &log)
			}
			for _, s := range r.Sensors {
				name, rays, stride := "000000.label.npy", 12*9, 4
				if s.Type == "lidar" {
					name, rays, stride = "000000.pcd", 90, 30
				}
				data, seen := read(t, dir, s.Name, name), 0
				for i := range rays {
					if binary.LittleEndian.Uint32(data[len(data)-4-i*stride:]) == 1 {
						seen++
					}
				}
				if t.Logf("%s: %d of %d rays meet the warehouse", s.Name, seen, rays); seen < rays/3 {
					t.Fail()
				}
			}
		})
	}
}
