// Package top shows a server's load in a terminal.
package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/atrium-gpu/atrium/internal/bytesize"
	pb "github.com/atrium-gpu/atrium/internal/control/controlpb"
	"github.com/atrium-gpu/atrium/internal/terminal"
)

// maxName is how many characters of a client's name are shown.
const maxName = 32

// A load is what a client did each second between two reports.
type load struct {
	*pb.Client
	busy, launches, up, down, faults float64
}

// loads returns the clients of now, busiest first.
func loads(before, now *pb.Report) []load {
	earlier := make(map[uint32]*pb.Client)
	for _, c := range before.GetClients() {
		earlier[c.Id] = c
	}
	seconds := time.Duration(now.UptimeNanos - before.GetUptimeNanos()).Seconds()
	rate := func(from, to uint64) float64 {
		if before == nil || seconds <= 0 || to < from {
			return 0
		}
		return float64(to-from) / seconds
	}
	var all []load
	for _, c := range now.Clients {
		e := earlier[c.Id] // nil, and so all zero, for a newcomer
		all = append(all, load{
			Client:   c,
			busy:     rate(e.GetDeviceNanos(), c.DeviceNanos) / 1e9,
			launches: rate(e.GetLaunches(), c.Launches),
			up:       rate(e.GetBytesUp(), c.BytesUp),
			down:     rate(e.GetBytesDown(), c.BytesDown),
			faults:   rate(e.GetFaults(), c.Faults),
		})
	}
	slices.SortFunc(all, func(a, b load) int {
		return cmp.Or(cmp.Compare(b.busy, a.busy), cmp.Compare(b.launches, a.launches), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Id, b.Id))
	})
	return all
}

// render returns the lines of one screen. Rates are zero if before is nil.
func render(before, now *pb.Report) []string {
	var b strings.Builder
	fmt.Fprintf(&b, "atrium  up %v  clients %d  flows %d  names %d  resources %d\n",
		time.Duration(now.UptimeNanos).Round(time.Second), len(now.Clients), now.Flows, len(now.Objects), now.ResourceCount)
	for _, d := range now.Devices {
		health := "ready"
		if !d.Healthy {
			health = "FAILED: " + text(d.LastFailure, 80)
		}
		fmt.Fprintf(&b, "%-10s %s %s used, %s pooled of %s  %s  %s\n", d.Name, gauge(d),
			bytesize.Format(d.UsedBytes), bytesize.Format(d.PooledBytes), bytesize.Format(d.TotalBytes), text(d.Model, 40), health)
	}
	b.WriteString("\n")
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(w, "PID\tDEVICE\tFLOWS\tBUSY\tTIME\tLAUNCH/s\tMEMORY\tUP/s\tDOWN/s\tFAULT/s\t  NAME\n")
	for _, l := range loads(before, now) {
		fmt.Fprintf(w, "%d\t%s\t%d\t%.0f%%\t%.1fs\t%.0f\t%s\t%s\t%s\t%.0f\t  %s\n", l.Pid, l.Device, l.Flows, 100*l.busy,
			float64(l.DeviceNanos)/1e9, l.launches, bytesize.Format(l.Bytes),
			bytesize.Format(l.up), bytesize.Format(l.down), l.faults, text(l.Name, maxName))
	}
	w.Flush()
	return strings.Split(strings.TrimSuffix(b.String(), "\n"), "\n")
}

// gauge draws a device's used (#) and pooled (+) memory.
func gauge(d *pb.Device) string {
	const width = 20
	cells := func(n uint64) int { return min(width, int(width*float64(n)/float64(max(d.TotalBytes, 1))+0.5)) }
	used, both := cells(d.UsedBytes), cells(d.UsedBytes+d.PooledBytes)
	return "[" + strings.Repeat("#", used) + strings.Repeat("+", both-used) + strings.Repeat(" ", width-both) + "]"
}

// text shortens s and spells out whatever a terminal would act on.
func text(s string, limit int) string {
	out := []rune(terminal.Text(s))
	if len(out) > limit {
		out = append(out[:limit-1], '…')
	}
	return string(out)
}
