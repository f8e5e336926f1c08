package trajectory

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/atrium-gpu/atrium/internal/format/text"
)

var (
	// These match the letters of TUM's headings, of EuRoC's such as "q_RS_w []", of
	// ROS's such as "field.pose.position.x", and of their like.
	timeHeading     = regexp.MustCompile(`^(?:t|time|timestamp|((?:field)?header)?stamp)(s|secs?|seconds|ms|msec|milliseconds|us|µs|usec|microseconds|ns|nsec|nanoseconds)?$`)
	positionHeading = regexp.MustCompile(`^(?:|t|p|prsr|pos|(?:field|pose|transform)*(?:position|translation))([xyz])(m|cm|mm)?$`)
	rotationHeading = regexp.MustCompile(`^(?:q|qrs|quat|quaternion|o|ori|rot|(?:field|pose|transform)*(?:orientation|rotation))([xyzw])$`)
	notLetters      = regexp.MustCompile(`\PL+`)

	timeUnits = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "secs": time.Second, "seconds": time.Second,
		"ms": time.Millisecond, "msec": time.Millisecond, "milliseconds": time.Millisecond,
		"us": time.Microsecond, "µs": time.Microsecond, "usec": time.Microsecond, "microseconds": time.Microsecond,
		"ns": time.Nanosecond, "nsec": time.Nanosecond, "nanoseconds": time.Nanosecond,
	}
)

// joinUnits puts back together the headings that blanks have split, such as "time [ms]".
func joinUnits(cells []string) (joined []string) {
	for _, cell := range cells {
		if n := len(joined); n > 0 && strings.IndexAny(cell, "([") == 0 {
			joined[n-1] += " " + cell
		} else {
			joined = append(joined, cell)
		}
	}
	return joined
}

// columnsOf reads a header, and returns the quantities that it does not name just once.
func columnsOf(header []string) (l layout, unclear []string) {
	var seen [len(quantities)]int
	for i, cell := range header {
		heading, name := notLetters.ReplaceAllString(strings.ToLower(cell), ""), ""
		bare, unit := heading, ""
		if m := withUnit.FindStringSubmatch(strings.ToLower(cell)); m != nil {
			bare, unit = notLetters.ReplaceAllString(m[1], ""), m[2]
		}
		if m := timeHeading.FindStringSubmatch(heading); m != nil {
			if name, l.unit = "time", timeUnits[m[2]]; m[1] != "" {
				seen[0] = 0 // a message's own stamp replaces the time at which it was received
			}
		} else if m := positionHeading.FindStringSubmatch(bare); m != nil {
			name, l.lengths[m[1][0]-'x'] = m[1], cmp.Or(unit, m[2])
		} else if m := rotationHeading.FindStringSubmatch(heading); m != nil {
			name = "q" + m[1]
		}
		if q := slices.Index(quantities[:], name); q >= 0 {
			l.columns[q], seen[q] = i, seen[q]+1
		}
	}
	for q, count := range seen {
		if count != 1 {
			unclear = append(unclear, quantities[q])
		}
	}
	return l, unclear
}

func namesPose(header []string) bool {
	_, unclear := columnsOf(header)
	return unclear == nil
}

// namesSome tells a header, however odd, from a title.
func namesSome(header []string) bool {
	_, unclear := columnsOf(header)
	return len(quantities)-len(unclear) >= 3
}

// unclearHeader is the error for a header that may give another order, or other units, than the usual ones.
func unclearHeader(header, unclear []string) error {
	return fmt.Errorf("the header above it, %s, does not say which column is %s; name them time, x, y, z, qx, qy, qz and qw, in any order, with the time in s, ms, us or ns",
		text.Quote(strings.Join(header, ",")), strings.Join(unclear, ", "))
}
