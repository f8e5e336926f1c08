package lidar

import (
	"math"
	"strings"
	"testing"

	"github.com/atrium-gpu/atrium"
	st "github.com/atrium-gpu/atrium/internal/testing/sensortest"
	"github.com/atrium-gpu/atrium/sensor"
)

func TestRealLidar(t *testing.T) {
	st.Each(t, deviceConforms, noiseFollowsSignal, driversScales, glassAndMirrors, wetGround, fogDims, falseReturns, falseReturnsAreAsMeasured, packetsRefused)
}

func like(t *testing.T, name string) Config {
	t.Helper()
	cfg, err := Like(name)
	if err != nil {
		t.Fatal(err)
	}
	cfg.Produce = []string{"points"}
	return cfg
}

// repeated gives the settings many beams along +X.
func repeated(cfg Config) Config {
	cfg.Elevations, cfg.Columns = make([]float64, 8000), 1
	return cfg
}

func deviceConforms(t *testing.T, c *atrium.Client) {
	cfg := like(t, "os0-32")
	cfg.Columns, cfg.Returns = 128, []string{"strongest", "last"}
	st.Conform(t, c, New, cfg)
}

func noiseFollowsSignal(t *testing.T, c *atrium.Client) {
	cfg := repeated(like(t, "os0-32"))
	r := cfg.Receiver
	for _, distance := range []float64{4, 20, 50} {
		signal := r.Signal * 0.5 / (distance * distance)
		var ranges []float64
		var sum float64
		for _, p := range sweep(t, c, cfg, sensor.Shot{}, st.Wall(distance)) {
			if p.finite() {
				ranges, sum = append(ranges, p.distance()), sum+float64(p.Intensity)
			}
		}
		st.Gaussian(t, ranges, distance, r.StrongNoise+r.WeakNoise/(1+signal/r.HalfNoise))
		st.Near(t, "the share that is lost", 1-float64(len(ranges))/8000, 1/(1+math.Pow(signal/r.HalfLost, 1.5)), 0.02)
		st.Near(t, "the mean signal", sum/float64(len(ranges)), signal, 0.03*signal)
	}
}

func driversScales(t *testing.T, c *atrium.Client) {
	cfg := like(t, "vlp16")
	cfg.Elevations, cfg.Columns, cfg.Receiver = []float64{0}, 1, Receiver{}
	st.Near(t, "grey", sweep(t, c, cfg, sensor.Shot{}, st.Wall(10))[0].Intensity, 50, 0)
	sign := st.Wall(10).Turned(0, 0, 45).Of(st.Library(t, "retroreflector"))
	st.Near(t, "a retroreflector", sweep(t, c, cfg, sensor.Shot{}, sign)[0].Intensity, 233, 1)
}

func glassAndMirrors(t *testing.T, c *atrium.Client) {
	cfg := pencil()
	cfg.Reflections, cfg.Intensity = 2, "reflectivity"
	pane := st.Wall(4).Of(st.Library(t, "glass"))
	through := sweep(t, c, cfg, sensor.Shot{}, pane.Turned(0, 0, 10), st.Wall(10))[0]
	st.Near(t, "the wall behind glass", through.X, 10, 1e-4)
	st.Near(t, "its albedo", through.Intensity, 0.5*0.92*0.92, 1e-4)
	st.Near(t, "glass that glints", sweep(t, c, cfg, sensor.Shot{}, pane, st.Wall(10))[0].X, 4, 1e-4)

	mirror := st.Put(st.Plate(1, 1), 4, 0, 0).Turned(0, 0, 45).Of(st.Library(t, "mirror"))
	ghost := sweep(t, c, cfg, sensor.Shot{}, mirror, room())[0]
	st.Near(t, "the side wall, behind the mirror", ghost.X, 14, 1e-4)
	st.Near(t, "its albedo", ghost.Intensity, 0.5*0.9*0.9, 1e-3)
	cfg.Reflections = 0
	st.Near(t, "a mirror that is taken as matt", sweep(t, c, cfg, sensor.Shot{}, mirror, room())[0].X, 4, 1e-4)
}

func wetGround(t *testing.T, c *atrium.Client) {
	cfg := pencil()
	cfg.Elevations, cfg.Intensity, cfg.Reflections, cfg.Returns = []float64{-5}, "reflectivity", 1, []string{"first"}
	wet := sensor.Shot{Weather: sensor.Weather{Wet: 1}}
	dry := sweep(t, c, cfg, sensor.Shot{}, st.Ground(-1))[0]
	st.Near(t, "wet over dry", sweep(t, c, cfg, wet, st.Ground(-1))[0].Intensity/dry.Intensity, 0.089, 0.002)
	cfg.Returns = []string{"last"}
	st.Near(t, "the height of a wall's image", sweep(t, c, cfg, wet, st.Ground(-1), st.Wall(20))[0].Z, -20*math.Tan(5*st.Degree), 1e-3)
	cfg.Elevations = []float64{0}
	st.Near(t, "a wall, which stays dry", sweep(t, c, cfg, wet, st.Wall(20))[0].Intensity, 0.5, 1e-6)
}

func fogDims(t *testing.T, c *atrium.Client) {
	cfg := pencil()
	cfg.Intensity, cfg.Returns, cfg.MaxRange = "reflectivity", []string{"last"}, 500
	fog := sensor.Shot{Weather: sensor.Weather{Visibility: 100}}
	st.Reference(t, "a wall at half the visibility", sweep(t, c, cfg, fog, st.Wall(50))[0].Intensity, 0.5*0.02, 0.5*0.02*1e-3)
}

func falseReturns(t *testing.T, c *atrium.Client) {
	cfg := repeated(like(t, "vlp16"))
	cfg.Labelled, cfg.Returns = true, []string{"first"}
	wall := st.Wall(8)
	wall.Label = 3
	s, v := st.Open(t, c, New, cfg), st.Scene(t, c, wall)
	share := func(w sensor.Weather) (n float64) {
		for _, p := range sensor.Values[LabelledPoint](st.Capture(t, s, v, sensor.Shot{Weather: w}).Output("points")) {
			if p.Label == 0 && !math.IsInf(float64(p.X), 0) {
				if n++; p.X > 8.2 {
					t.Fatalf("the air behind a wall returns %+v", p)
				}
			}
		}
		return n / 8000
	}
	if n := share(sensor.Weather{}); n != 0 {
		t.Errorf("clear air returns %g of the beams", n)
	}
	for _, pair := range [][2]sensor.Weather{{{Rain: 2}, {Rain: 50}}, {{Snow: 0.1}, {Snow: 3}}, {{Visibility: 1000}, {Visibility: 30}}} {
		light, heavy := share(pair[0]), share(pair[1])
		if t.Logf("%+v: %g and %g", pair, light, heavy); light > 0.1 || heavy < 2*light || heavy < 0.002 {
			t.Error("false returns do not grow with the weather")
		}
	}
}

// Linnhoff and others (2022) fit a line to the share of a VLP-16's beams that the air returns.
func falseReturnsAreAsMeasured(t *testing.T, c *atrium.Client) {
	const rain, snow = 0.000169, 0.01569 // for each mm/h
	cfg := like(t, "vlp16")
	s, v := st.Open(t, c, New, cfg), st.Scene(t, c, st.Wall(1000))
	for w, want := range map[sensor.Weather]float64{
		{Snow: 1}: snow, {Snow: 2}: 2 * snow, {Snow: 5}: 5 * snow, {Rain: 5}: 5 * rain, {Rain: 10}: 10 * rain, {Visibility: 200}: 0, {Visibility: 100}: 0,
	} {
		points := sensor.Values[Point](st.Capture(t, s, v, sensor.Shot{Weather: w}).Output("points"))
		var share float64
		for _, p := range points {
			if !math.IsInf(float64(p.X), 0) {
				share += 1 / float64(len(points))
			}
		}
		if t.Logf("%+v: %.5f, and %.5f measured", w, share, want); share < want/2 || share > want*2 {
			t.Errorf("%+v: the air returns %g of the beams, and a real one %g", w, share, want)
		}
	}
}

func packetsRefused(t *testing.T, c *atrium.Client) {
	for key, change := range map[string]func(*Config){
		"elevations_deg": func(c *Config) { c.Elevations = []float64{0} },
		"sector_deg":     func(c *Config) { c.Sector = []float64{0, 90} },
		"columns":        func(c *Config) { c.Model, c.Columns = "os1-64", 1000 },
		"rate":           func(c *Config) { c.Rate = 1000 },
		"returns":        func(c *Config) { c.Returns = []string{"first"} },
	} {
		cfg := Defaults()
		cfg.Produce = []string{"packets"}
		change(&cfg)
		_, err := New(c, "a", 1, cfg)
		if st.Refused(t, err, key); err != nil && !strings.Contains(err.Error(), "packets") {
			t.Errorf("%v does not name the other key", err)
		}
	}
}
