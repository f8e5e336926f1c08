package run

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/atrium-gpu/atrium/internal/sim/builtin"
	"github.com/atrium-gpu/atrium/internal/sim/rig"
	"github.com/atrium-gpu/atrium/internal/testing/servertest"
)

func lidarRig(keys string) string {
	return "scene: {box: [8, 8, 8]}\nduration: 300ms\nsensors: [{name: roof, type: lidar, like: vlp16, produce: [points], " + keys + "}]\n"
}

func listenUDP(t *testing.T) *net.UDPConn {
	t.Helper()
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	return socket
}

func TestPacketsAreSentAsTheyAreKept(t *testing.T) {
	const packets, size, headers = 3 * 75, 1206, 16 + 42
	c, socket := servertest.Start(t, "cpu").Open(t), listenUDP(t)
	_ = socket.SetReadBuffer(1 << 20)
	_ = socket.SetReadDeadline(time.Now().Add(time.Minute))
	heard := make(chan []byte, packets)
	go func() {
		defer close(heard)
		for range packets {
			buffer := make([]byte, 2*size)
			n, err := socket.Read(buffer)
			if err != nil {
				return
			}
			heard <- buffer[:n]
		}
	}()
	dir := complete(t, c, lidarRig(fmt.Sprintf("output: {packets: true, udp: %q}", socket.LocalAddr())))
	records := read(t, dir, "roof.pcap")[24:]
	if len(records) != packets*(headers+size) {
		t.Fatalf("the records have %d bytes", len(records))
	}
	for i := range packets {
		payload := records[i*(headers+size)+headers:][:size]
		if stamp := binary.LittleEndian.Uint32(payload[1200:]); !bytes.Equal(<-heard, payload) || int(stamp) != (i*4000+1)/3 {
			t.Fatalf("packet %d differs, or its time of %d µs is wrong", i, stamp)
		}
	}
	if exists(filepath.Join(dir, "roof", "000000.packets.npy")) {
		t.Error("the packets are kept twice")
	}

	if _, err := Run(t.Context(), c, parse(t, lidarRig("")), Options{Dir: dir}); err != nil {
		t.Fatal(err)
	}
	if exists(filepath.Join(dir, "roof.pcap")) || exists(filepath.Join(dir, "roof.metadata.json")) {
		t.Error("a new run leaves the earlier one's packets")
	}
}

func TestFilesHaveThePortThatPacketsWentTo(t *testing.T) {
	c, to := servertest.Start(t, "cpu").Open(t), listenUDP(t).LocalAddr().(*net.UDPAddr)
	for udp, want := range map[string]int{"": 7502, fmt.Sprintf(", udp: %q", to): to.Port} {
		dir := complete(t, c, "scene: {box: [8, 8, 8]}\nduration: 100ms\nsensors: [{name: roof, type: lidar, model: os0-32, output: {packets: true"+udp+"}}]")
		var metadata struct {
			Config struct {
				Port int `json:"udp_port_lidar"`
			} `json:"config_params"`
		}
		if err := json.Unmarshal(read(t, dir, "roof.metadata.json"), &metadata); err != nil {
			t.Fatal(err)
		}
		const destination = 24 + 16 + 14 + 20 + 2 // past the headers of the file, a record, Ethernet and IP, and the source's port
		if inPcap := int(binary.BigEndian.Uint16(read(t, dir, "roof.pcap")[destination:])); metadata.Config.Port != want || inPcap != want {
			t.Errorf("the metadata has port %d and the pcap %d, want %d", metadata.Config.Port, inPcap, want)
		}
	}
}

func TestACalibrationsWarningNamesNoFrame(t *testing.T) {
	table := write(t, "elevation,azimuth,colour\n0,0,1\n1,0,2\n", t.TempDir(), "beams.csv")
	r := parse(t, "scene: {box: [8, 8, 8]}\nduration: 200ms\nsensors: [{name: roof, type: lidar, columns: 8, calibration: "+table+"}]")
	var log bytes.Buffer
	if _, err := Run(t.Context(), servertest.Start(t, "cpu").Open(t), r, Options{Dir: filepath.Join(t.TempDir(), "out"), Log: &log}); err != nil {
		t.Fatal(err)
	}
	if want := `warning: sensor "roof": ` + table; strings.Count(log.String(), want) != 1 {
		t.Errorf("want %q once in:\n%s", want, &log)
	}
}

func TestNoReceiverStallsARun(t *testing.T) {
	c, deaf, gone := servertest.Start(t, "cpu").Open(t), listenUDP(t), listenUDP(t)
	_ = deaf.SetReadBuffer(1)
	// A socket that has a peer refuses all others, as a closed port does, and keeps the port ours.
	absent, err := net.DialUDP("udp", nil, gone.LocalAddr().(*net.UDPAddr))
	if err != nil {
		t.Fatal(err)
	}
	defer absent.Close()
	for _, address := range []net.Addr{deaf.LocalAddr(), absent.LocalAddr()} {
		if s := summaryIn(t, complete(t, c, lidarRig(fmt.Sprintf("output: {udp: %q}", address)))); s.Sensors[0].Frames != 3 {
			t.Errorf("%d frames", s.Sensors[0].Frames)
		}
	}
}

func TestWeatherReachesTheSensors(t *testing.T) {
	c := servertest.Start(t, "cpu").Open(t)
	clear, foggy := complete(t, c, lidarRig("")), complete(t, c, lidarRig("")+"weather: {fog_visibility: 20}")
	if bytes.Equal(read(t, clear, "roof", "000000.pcd"), read(t, foggy, "roof", "000000.pcd")) {
		t.Error("fog changes nothing")
	}
	if s, err := rig.ParseRemote("a", "{type: radar, weather: {rain_mm_h: 3}}", nil, builtin.Types); err != nil || s.Weather.Rain != 3 || s.Weather.Wet != 1 {
		t.Errorf("a remote sensor in rain: %+v, %v", s, err)
	}
}

func TestRealismIsRefusedWithItsKeys(t *testing.T) {
	for text, parts := range map[string][]string{
		lidarRig("elevations_deg: [0], output: {packets: true}"):               {"elevations_deg", "packets"},
		lidarRig("output: {udp: 'localhost:99999'}"):                           {"udp", "not an address"},
		lidarRig("output: {udp: 2368}"):                                        {"udp", "not an address"},
		lidarRig("output: {http: 127.0.0.1}"):                                  {"output.http", "needs udp"},
		lidarRig("output: {udp: 127.0.0.1, http: 80}"):                         {"http", "not an address"},
		lidarRig("") + "weather: {rain_mm_h: -1}":                              {"weather.rain_mm_h"},
		"sensors: [{name: a, type: lidar, like: vlp61}]":                       {"like", "vlp16"},
		"sensors: [{name: a, type: radar, output: {packets: true}}]":           {"packets", "type radar"},
		"sensors: [{name: a, type: radar}]\noutput: {packets: true}":           {"packets", "type lidar"},
		lidarRig("") + "materials: {box: {mirrored: 0.6, transmitted: 0.6}}\n": {"mirrored", "transmitted"},
	} {
		_, err := rig.Parse("rig.yaml", []byte(text), builtin.Types)
		wantError(t, err, parts...)
	}
}
