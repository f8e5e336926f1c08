package sensor_test

import (
	"fmt"

	"github.com/atrium-gpu/atrium/sensor"
)

func ExampleNewOutput() {
	type Point struct {
		X, Y, Z float32
		Kind    uint32 `field:"class"`
	}
	out := sensor.NewOutput("points", sensor.Cloud, make([]Point, 6), 2, 3)
	fmt.Println(out.Shape, out.ItemSize, out.Fields)
	// Output: [2 3] 16 [{x float32 0} {y float32 4} {z float32 8} {class uint32 12}]
}
