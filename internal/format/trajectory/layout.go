package trajectory

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/atrium-gpu/atrium/internal/format/text"
)

// split finds what separates the cells of a line. Commas come last, since they may
// be decimal ones.
func split(line string) (cells []string, separator rune, numbers int) {
	if i := strings.IndexAny(line, ";|"); i >= 0 {
		separator = rune(line[i])
		cells = text.Cells(line, separator)
		return cells, separator, countNumbers(cells)
	}
	blanks, commas := text.Cells(line, 0), text.Cells(line, ',')
	spaced := len(blanks) > 1 && countNumbers(blanks) == len(blanks) && !strings.HasSuffix(blanks[0], ",")
	switch tabs := text.Cells(line, '\t'); {
	case len(tabs) > 1 && len(tabs) >= countNumbers(blanks) && !strings.HasSuffix(tabs[0], ","):
		return tabs, '\t', countNumbers(tabs)
	case spaced || len(commas) < 2 || countNumbers(blanks) > countNumbers(commas):
		return blanks, 0, countNumbers(blanks)
	}
	return commas, ',', countNumbers(commas)
}

func countNumbers(cells []string) (n int) {
	for _, cell := range cells {
		if _, ok := text.Float([]byte(cell)); ok {
			n++
		}
	}
	return n
}

// eachRow visits a table's rows, with the header if it has one. The first row is the
// first line that is mostly numbers, and has at least some. Titles may come before it.
// Of the lines before it, the header is the last that is named, or else a long one, which
// may be a header that is not understood.
func eachRow(data []byte, least int, named func(cells []string) bool, visit func(header, cells []string) error) error {
	var header []string
	var separator rune
	rows, margin, headerMargin := 0, 0, 0 // the margin is the empty columns on the left
	var commas commaUse
	for number := 1; len(data) > 0; number++ {
		var raw []byte
		raw, data = text.CutLine(data)
		line := string(raw)
		start := strings.TrimLeft(line, " \t\"")
		comment := strings.HasPrefix(start, "#") && text.FormulaError(start) == ""
		if rows == 0 {
			cells, found, numbers := split(line)
			margin = max(0, slices.IndexFunc(cells, func(cell string) bool { return cell != "" }))
			if margin < headerMargin && countNumbers(cells[:min(1, len(cells))]) == 1 && len(cells) > len(header) {
				margin = headerMargin // a first column with no heading numbers the rows, as pandas writes it
			}
			cells = cells[margin:]
			belowHeader := named(header) && countNumbers(cells[:min(1, len(cells))]) == 1 // a row, however damaged
			if comment || !belowHeader && (numbers < least || 2*numbers <= len(cells)) {
				if len(cells) > 0 && cells[0] == "#" {
					cells = cells[1:]
				} else if comment && len(cells) > 0 {
					cells[0] = strings.TrimLeft(cells[0], "# ")
				}
				if found == 0 {
					cells = joinUnits(cells)
				}
				if named(cells) || len(cells) >= len(quantities) && (header == nil || !named(header) && namesSome(cells)) {
					header, headerMargin = cells, margin
				}
				continue
			}
			if separator = found; found == '\t' && len(text.Cells(line, 0)) == len(cells) && margin == 0 {
				separator = 0 // tabs and spaces may be mixed
			}
		}
		cells := text.Cells(line, separator)
		if comment || len(cells) == 0 || len(cells) > margin && slices.Equal(cells[margin:], header) {
			continue
		}
		if rows++; rows > maxPoses {
			return fmt.Errorf("line %d: there are more than %d rows", number, maxPoses)
		}
		if separator != ';' {
			commas.note(number, cells)
		}
		if err := visit(header, cells[min(margin, len(cells)):]); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if rows == 0 {
		return errors.New("line 1: the file has no rows of numbers; a time is a number, such as 61.5, and not 00:01:01.5")
	}
	if commas.line > 0 && !commas.decimal {
		return fmt.Errorf("line %d: the comma in %s could be a decimal one or mark thousands; save the numbers with decimal points, and with nothing between thousands", commas.line, text.Quote(commas.cell))
	}
	return nil
}

// commaUse is what the numbers of a table show of the commas in them.
type commaUse struct {
	decimal bool // some comma can only be a decimal one
	line    int  // of the first cell in which it could mark thousands
	cell    string
}

var likeThousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)

func (u *commaUse) note(line int, cells []string) {
	for _, cell := range cells {
		switch {
		case u.decimal || !strings.Contains(cell, ","):
		case !likeThousands.MatchString(cell):
			u.decimal = true
		case u.line == 0:
			u.line, u.cell = line, cell
		}
	}
}

var quantities = [...]string{"time", "x", "y", "z", "qx", "qy", "qz", "qw"}

// A layout says where a row has each of the quantities.
type layout struct {
	columns     [len(quantities)]int
	unit        time.Duration // of the time
	lengths     [3]string     // the units of x, y and z, where the header names them
	matrix      bool          // a row is KITTI's 3×4 matrix instead
	least, most int           // cells in a row
}

// inNanoseconds reports whether a time is one since 1973 in that unit. In any other it is far beyond the limit.
func inNanoseconds(cell string) bool {
	v, _ := text.Finite([]byte(cell))
	return v > 1e17
}

// layoutOf tells the form of a table by its header or else by its first row.
func layoutOf(header, first []string) (*layout, error) {
	const tum, kitti, euroc = 8, 12, 17 // columns
	l, unclear := columnsOf(header)
	named := unclear == nil
	for _, unit := range l.lengths {
		if unit != "" && (!jointUnits[unit].length || !named && unit != "m") {
			return nil, fmt.Errorf("its header has a position in %s; a header may give m, cm or mm, if it names time, x, y, z, qx, qy, qz and qw", text.Quote(unit))
		}
	}
	switch n := len(first); {
	case named && n <= len(header):
		l.least, l.most = slices.Max(l.columns[:])+1, len(header)
		if l.unit == 0 && l.columns[0] < n && inNanoseconds(first[l.columns[0]]) {
			l.unit = time.Nanosecond
		} else if l.unit == 0 {
			l.unit = time.Second
		}
		return &l, nil
	case named:
		return nil, fmt.Errorf("it has %d values and the header has %d; with decimal commas, part the values by semicolons", n, len(header))
	case n == len(header) && namesSome(header) && (n != kitti || !slices.Contains(unclear, "time")):
		return nil, unclearHeader(header, unclear)
	case n == tum && inNanoseconds(first[0]):
		return nil, errors.New(`with times in nanoseconds, its quaternion could be EuRoC's qw qx qy qz or TUM's qx qy qz qw; say which in a header, such as "time x y z qx qy qz qw"`)
	case n == kitti:
		return &layout{matrix: true, least: n, most: n}, nil
	case n == euroc:
		return &layout{columns: [...]int{0, 1, 2, 3, 5, 6, 7, 4}, unit: time.Nanosecond, least: n, most: n}, nil
	case n == tum:
		return &layout{columns: [...]int{0, 1, 2, 3, 4, 5, 6, 7}, unit: time.Second, least: n, most: n}, nil
	}
	return nil, fmt.Errorf("it has %d values; a pose has %d (TUM: time x y z qx qy qz qw), %d (KITTI) or %d (EuRoC), or a header that names those of TUM",
		len(first), tum, kitti, euroc)
}
