// Package coco writes the COCO format of object detection, one image at a time.
package coco

import "image"

// A Category names a label.
type Category struct {
	ID   uint32 `json:"id"`
	Name string `json:"name"`
}

// An Image is one picture of a dataset.
type Image struct {
	ID     uint64 `json:"id"`
	File   string `json:"file_name"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
	Time   int64  `json:"time_ns"`
}

// An Annotation is one object in an image. The fields from Instance on are Atrium's own.
type Annotation struct {
	ID           uint64 `json:"id"`
	Image        uint64 `json:"image_id"`
	Category     uint32 `json:"category_id"`
	Box          [4]int `json:"bbox"` // left, top, width, height
	Area         int    `json:"area"`
	Crowd        int    `json:"iscrowd"`
	Segmentation Mask   `json:"segmentation"`

	Instance   uint32     `json:"instance"`
	Visibility float32    `json:"visibility"`
	Centre     [3]float32 `json:"center"`
	Size       [3]float32 `json:"size"`
	Rotation   [4]float32 `json:"rotation"`
}

// A Mask is a set of pixels, in COCO's compressed run-length encoding.
type Mask struct {
	Size   [2]int `json:"size"` // height, width
	Counts string `json:"counts"`
}

// NewMask returns the pixels that have a value, in an image stored by rows. All must lie within the bounds.
func NewMask(pixels []uint32, width int, value uint32, bounds image.Rectangle) Mask {
	height := len(pixels) / width
	// Runs go down the columns, and are in turn outside the mask and inside it.
	runs, end := []int{}, 0 // end is where the last run does
	for x := bounds.Min.X; x < bounds.Max.X; x++ {
		for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
			if pixels[y*width+x] != value {
				continue
			}
			at := x*height + y
			if len(runs) == 0 || at > end {
				runs = append(runs, at-end, 0)
			}
			runs[len(runs)-1]++
			end = at + 1
		}
	}
	if end < len(pixels) {
		runs = append(runs, len(pixels)-end)
	}
	var counts []byte
	for i, n := range runs {
		if i > 2 {
			n -= runs[i-2]
		}
		counts = appendCount(counts, n)
	}
	return Mask{[2]int{height, width}, string(counts)}
}

// appendCount appends a signed number as characters from '0' on, five bits in each and the lowest first.
func appendCount(text []byte, n int) []byte {
	const sign, more = 0x10, 0x20
	for {
		bits := byte(n & 0x1f)
		if n >>= 5; n == 0 && bits&sign == 0 || n == -1 && bits&sign != 0 {
			return append(text, '0'+bits)
		}
		text = append(text, '0'+(bits|more))
	}
}
