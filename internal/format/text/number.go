package text

import (
	"math"
	"strconv"
	"strings"
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// Float parses a decimal number. It takes a comma for the decimal point, a
// Unicode minus, a Fortran exponent, and NaN and infinity as C libraries print
// them, so callers that need a finite number check for one.
func Float(b []byte) (float64, bool) {
	// Up to 15 digits and their power of ten are exact, so one division rounds correctly.
	var mantissa uint64
	digits, point, negative := 0, -1, false
	for i, c := range b {
		switch {
		case c-'0' <= 9:
			mantissa = mantissa*10 + uint64(c-'0')
			digits++
		case (c == '.' || c == ',') && point < 0:
			point = digits
		case c == '-' && i == 0:
			negative = true
		default:
			return unusualFloat(b)
		}
	}
	if digits == 0 || digits > 15 {
		return unusualFloat(b)
	}
	v := float64(mantissa)
	if point >= 0 {
		v /= powersOfTen[digits-point]
	}
	if negative {
		v = -v
	}
	return v, true
}

var respell = strings.NewReplacer(",", ".", "\u2212", "-", "\u2013", "-", "d", "e")

func unusualFloat(b []byte) (float64, bool) {
	for _, c := range b {
		if c == '_' || c|0x20 == 'x' { // spellings of Go's own
			return 0, false
		}
	}
	if v, err := strconv.ParseFloat(string(b), 64); err == nil {
		return v, true
	}
	s := strings.ToLower(string(b))
	switch bare := strings.TrimLeft(s, "+-"); {
	case bare == "nan", strings.HasPrefix(bare, "nan("), strings.HasPrefix(bare, "1.#"), strings.HasPrefix(bare, "1,#"):
		return math.NaN(), true
	}
	v, err := strconv.ParseFloat(respell.Replace(s), 64)
	return v, err == nil || math.IsInf(v, 0)
}

// Finite is Float for a number that may be neither NaN nor infinite.
func Finite(b []byte) (float64, bool) {
	v, ok := Float(b)
	return v, ok && v-v == 0
}

// Int parses a whole number of up to 18 digits.
func Int(b []byte) (int64, bool) {
	negative := len(b) > 0 && b[0] == '-'
	if negative || len(b) > 0 && b[0] == '+' {
		b = b[1:]
	}
	if len(b) == 0 || len(b) > 18 {
		return 0, false
	}
	var v int64
	for _, c := range b {
		if c-'0' > 9 {
			return 0, false
		}
		v = v*10 + int64(c-'0')
	}
	if negative {
		v = -v
	}
	return v, true
}
