// Package scenetag marks a published buffer as the root of a scene, so that a
// reader knows one without touching its bytes, which the CPU may not have.
//
// The mark is the buffer's description. Its first array has no name and covers
// the buffer, so a program that only hands the root to a kernel looks it up as
// plain bytes. The second is empty, and its name gives the scene's format.
package scenetag

import (
	"strconv"
	"strings"

	"github.com/atrium-gpu/atrium"
)

const prefix = "__scene__.v"

// Arrays returns the description of a root of size bytes.
func Arrays(size, format int) []atrium.Array {
	return []atrium.Array{
		{DType: "uint8", Shape: []int64{int64(size)}},
		{Name: prefix + strconv.Itoa(format), DType: "uint8", Shape: []int64{0}},
	}
}

// Format returns the format of the scene that arrays describe, if they describe one.
func Format(arrays []atrium.Array) (format int, ok bool) {
	if len(arrays) != 2 || arrays[0].Name != "" {
		return 0, false
	}
	number, ok := strings.CutPrefix(arrays[1].Name, prefix)
	format, err := strconv.Atoi(number)
	return format, ok && err == nil
}
