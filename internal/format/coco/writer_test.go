package coco

import (
	"bytes"
	"encoding/json"
	"errors"
	"syscall"
	"testing"
)

// A disk is a file in memory, with a greatest size.
type disk struct {
	data          []byte
	room, written int
	wrote         func()
}

func (d *disk) WriteAt(data []byte, at int64) (int, error) {
	d.data = append(d.data, make([]byte, max(0, min(int(at)+len(data), d.room)-len(d.data)))...)
	n := copy(d.data[at:], data)
	if d.written += n; n < len(data) {
		return n, syscall.ENOSPC
	}
	d.wrote()
	return n, nil
}

func (d *disk) Truncate(size int64) error {
	d.data = d.data[:size]
	return nil
}

func (d *disk) Change(_ []byte, _ int64, write func() error) error { return write() }

// load returns the number of images. Image i must have i%3 annotations.
func (d *disk) load(t *testing.T) int {
	t.Helper()
	var file struct {
		Images      []Image
		Annotations []Annotation
	}
	if err := json.Unmarshal(d.data, &file); err != nil {
		t.Fatalf("%v in %s", err, d.data)
	}
	counts := map[uint64]int{}
	for _, a := range file.Annotations {
		counts[a.Image]++
	}
	for i, picture := range file.Images {
		if picture.ID != uint64(i) || counts[picture.ID] != i%3 {
			t.Fatalf("image %d is wrong in %s", i, d.data)
		}
	}
	return len(file.Images)
}

// fill adds images until there are n or one fails, and closes the file.
func (d *disk) fill(t *testing.T, n int) (added int) {
	t.Helper()
	w, err := NewWriter(d, nil)
	for err == nil && added < n {
		if err = w.Add(Image{ID: uint64(added)}, make([]Annotation, added%3)); err == nil {
			added++
		}
	}
	if closing := w.Close(); closing != nil || err != nil && !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err, closing)
	}
	return added
}

func TestTheFileLoadsAfterEveryWrite(t *testing.T) {
	d := &disk{room: 1 << 30}
	d.wrote = func() { d.load(t) }
	if d.fill(t, 60); d.load(t) != 60 || bytes.Contains(d.data, []byte("  ")) {
		t.Errorf("the closed file is %s", d.data)
	}
}

func TestWritingIsLinear(t *testing.T) {
	d := &disk{room: 1 << 30, wrote: func() {}}
	if d.fill(t, 5000); d.written > 4*len(d.data) {
		t.Errorf("a file of %d bytes took %d", len(d.data), d.written)
	}
}

func TestAFullDiskKeepsTheEarlierImages(t *testing.T) {
	for room := 200; room < 6000; room += 37 {
		d := &disk{room: room, wrote: func() {}}
		if added := d.fill(t, 1000); d.load(t) != added {
			t.Fatalf("with room for %d bytes, %d images were added, and the file is %s", room, added, d.data)
		}
	}
}
