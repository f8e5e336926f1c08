package runner

import (
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"

	"github.com/atrium-gpu/atrium/internal/bytesize"
)

// summaryVersion is that of run.json. A field may be added within a version.
const summaryVersion = 1

// A Summary is what run.json holds.
type Summary struct {
	Version    int              `json:"version"`
	Status     string           `json:"status"` // "running", "complete", "failed" or "interrupted"
	Error      string           `json:"error,omitempty"`
	Device     string           `json:"device"`
	Timing     string           `json:"timing"`
	Seed       uint64           `json:"seed"`
	Start      int64            `json:"start_ns"`
	Duration   float64          `json:"simulated_seconds"`
	Seconds    float64          `json:"wall_seconds"` // from the first frame to the last
	Triangles  int              `json:"triangles"`
	SceneBytes int64            `json:"scene_bytes"`
	Sensors    []*SensorSummary `json:"sensors"`
}

// A SensorSummary is what one sensor did.
type SensorSummary struct {
	Name          string  `json:"name"`
	Type          string  `json:"type"`
	Rate          float64 `json:"rate"`
	Device        string  `json:"device"`
	PID           int     `json:"pid"`
	Frames        uint64  `json:"frames"`
	Skipped       uint64  `json:"skipped"` // frames that a free-running sensor was too late for
	Rays          int64   `json:"rays"`
	Seconds       float64 `json:"capture_seconds"`
	RaysPerSecond float64 `json:"rays_per_second"` // while capturing
	SceneAddress  string  `json:"scene_address"`   // of the first version, in this sensor's process
	Error         string  `json:"error,omitempty"`
}

// WriteTable prints the summary for people.
func (s *Summary) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "SENSOR\tTYPE\tPID\tFRAMES\tRAYS/S")
	for _, m := range s.Sensors {
		note := ""
		if m.Skipped > 0 {
			note = fmt.Sprintf("\t%d skipped", m.Skipped)
		}
		if m.Error != "" {
			note += "\tfailed"
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s%s\n", m.Name, m.Type, m.PID, m.Frames, grouped(int64(m.RaysPerSecond)), note)
	}
	fmt.Fprintf(table, "\n%s\n", s.Sharing())
	if s.Status == "complete" {
		fmt.Fprintf(table, "%g s simulated in %.2f s.\n", s.Duration, s.Seconds)
	}
	return table.Flush()
}

// Sharing says what the one copy of the scene took, against a copy for each sensor.
func (s *Summary) Sharing() string {
	one := fmt.Sprintf("One copy of the scene on %s took %s", s.Device, bytesize.Format(s.SceneBytes))
	if n := len(s.Sensors); n > 1 {
		return fmt.Sprintf("%s; a copy for each of the %d processes would take %s.", one, n, bytesize.Format(s.SceneBytes*int64(n)))
	}
	return one + "."
}

// grouped writes a count with commas between thousands.
func grouped(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
