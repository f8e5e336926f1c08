package coco

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
)

// A File is what a Writer writes into.
type File interface {
	io.WriterAt
	Truncate(size int64) error
	// Change calls write, which leaves the file with this size. The bytes in added are final, and follow those of earlier calls.
	Change(added []byte, size int64, write func() error) error
}

// A Writer keeps a file whole after every image, so that a program that is killed leaves one that loads.
//
// Both lists grow, so the file is laid out as the annotations, a gap of spaces, and the images. When the
// gap is full the images move on by their own length, which keeps the cost linear. Close removes the gap.
type Writer struct {
	file                File
	gap, gapEnd         int64  // where the gap begins and ends
	tail                []byte // what follows it, up to the end of the last image
	images, annotations uint64
}

const ending = "]}\n"

// NewWriter begins an empty file.
func NewWriter(file File, categories []Category) (*Writer, error) {
	list, _ := json.Marshal(append([]Category{}, categories...)) // numbers and strings always encode
	head := `{"info": {"description": "Simulated by Atrium"}, "licenses": [],` + "\n" + `"categories": ` + string(list) + ",\n" + `"annotations": [`
	w := &Writer{file: file, tail: []byte("],\n" + `"images": [`)}
	return w, w.moveTail([]byte(head), 0, w.tail)
}

// Add numbers an image's annotations, and writes them and the image. After an error, Close restores the file without them.
func (w *Writer) Add(picture Image, annotations []Annotation) error {
	var text, entry []byte
	for _, a := range annotations {
		if w.annotations++; w.annotations > 1 {
			text = append(text, ',')
		}
		a.ID, a.Image = w.annotations, picture.ID
		line, err := json.Marshal(a)
		if err != nil {
			return err
		}
		text = append(append(text, '\n'), line...)
	}
	if w.images++; w.images > 1 {
		entry = append(entry, ',')
	}
	line, _ := json.Marshal(picture) // numbers and strings always encode
	entry = append(entry, line...)
	if w.gap+int64(len(text)) > w.gapEnd {
		return w.moveTail(text, len(w.tail), append(w.tail, entry...))
	}
	end := w.gapEnd + int64(len(w.tail))
	return w.file.Change(text, end+int64(len(entry)+len(ending)), func() error {
		// The image comes last, so that none is ever listed without its objects.
		if _, err := w.file.WriteAt(text, w.gap); err != nil {
			return err
		}
		if _, err := w.file.WriteAt(slices.Concat(entry, []byte(ending)), end); err != nil {
			return err
		}
		w.gap, w.tail = w.gap+int64(len(text)), append(w.tail, entry...)
		return nil
	})
}

// Close removes the gap. It leaves the File open.
func (w *Writer) Close() error { return w.moveTail(nil, 0, w.tail) }

// moveTail writes text where the gap begins, and then a new gap and the rest of the file.
func (w *Writer) moveTail(text []byte, gap int, tail []byte) error {
	data := slices.Concat(text, bytes.Repeat([]byte{' '}, gap), tail, []byte(ending))
	size := w.gap + int64(len(data))
	// Spaces cover what lies beyond the new end, until it is cut off.
	data = append(data, bytes.Repeat([]byte{' '}, int(max(0, w.gapEnd+int64(len(w.tail)+len(ending))-size)))...)
	return w.file.Change(text, size, func() error {
		if _, err := w.file.WriteAt(data, w.gap); err != nil {
			return err
		}
		w.gap += int64(len(text))
		w.gapEnd, w.tail = w.gap+int64(gap), tail
		return w.file.Truncate(size)
	})
}
