// Package rough has arithmetic that a GPU does in one instruction, to within a unit in the
// last place. Devices differ in that last place, so it is for values that decide no result.
package rough

// Reciprocal returns about 1/x. Neither x nor that may be subnormal.
//
// A GPU works it out wherever it is called, and does not keep it from an earlier turn of a loop.
func Reciprocal(x float32) float32 { return 1 / x }
