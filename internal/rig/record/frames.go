package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// partial is the name of a file until it is whole.
const partial = ".partial"

// Frames writes one sensor's files into a folder that its run has claimed.
type Frames struct {
	dir, ledger string
	suffixes    []string // that the ledger lists
	next        uint64
}

// NewFrames returns the writer of the folder dir/sensor.
func NewFrames(dir, sensor string) *Frames {
	return &Frames{dir: filepath.Join(dir, sensor), ledger: filepath.Join(dir, ledgers, sensor)}
}

// Write stores the files of the next frame. Each appears whole or not at all,
// and the first only after the others.
func (f *Frames) Write(files []File) error {
	for _, file := range files {
		if err := f.enter(file.Suffix); err != nil {
			return err
		}
	}
	for _, file := range slices.Backward(files) {
		path := filepath.Join(f.dir, fileName(f.next, file.Suffix))
		if err := writeWhole(path, filepath.Join(f.dir, partial), file.Data); err != nil {
			return err
		}
	}
	f.next++
	return nil
}

func fileName(frame uint64, suffix string) string { return fmt.Sprintf("%06d%s", frame, suffix) }

// enter adds a suffix to the ledger, unless that would take over a user's files.
func (f *Frames) enter(suffix string) error {
	if slices.Contains(f.suffixes, suffix) {
		return nil
	}
	if err := os.MkdirAll(f.dir, 0o777); err != nil {
		return err
	}
	foreign, err := framesIn(f.dir, []string{suffix})
	if err != nil {
		return err
	}
	if len(foreign) > 0 {
		return foreignError(f.dir, foreign[0])
	}
	ledger, err := os.OpenFile(f.ledger, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(ledger, suffix)
	f.suffixes = append(f.suffixes, suffix)
	return errors.Join(err, ledger.Close())
}

// writeWhole writes a file under a temporary name and then renames it.
func writeWhole(path, temporary string, data []byte) error {
	if err := os.WriteFile(temporary, data, 0o666); err != nil {
		_ = os.Remove(temporary)
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			e.Path = path
		}
		return err
	}
	return os.Rename(temporary, path)
}
