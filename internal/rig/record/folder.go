package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A run's folder may hold its user's files too. So that a later run removes only
// what an earlier one wrote, the folder ledgers has a file for each sensor, which
// lists the suffixes of its frames' files. It also holds the locks.
const ledgers = ".atrium"

// The names of a run's files, and the suffixes of those beside a sensor's folder.
const (
	SummaryFile     = "run.json"
	RecordingFile   = "run.mcap"
	PosesSuffix     = ".poses.csv"
	RecordingSuffix = ".sense.mcap"
)

// A Folder is an output folder that this process has claimed, whole or for one
// sensor.
type Folder struct {
	dir   string
	locks []*os.File
}

// Claim takes dir for a whole run or, if a sensor is named, for that sensor
// alone. It removes what earlier runs left in the part that it takes.
func Claim(dir, sensor string) (*Folder, error) {
	if err := os.MkdirAll(filepath.Join(dir, ledgers), 0o777); err != nil {
		return nil, fmt.Errorf("output folder: %w", err)
	}
	f := &Folder{dir: dir}
	claim := f.claimAll
	if sensor != "" {
		claim = func() error { return f.claimOne(sensor) }
	}
	if err := claim(); err != nil {
		f.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("another run is writing to %s; wait for it or choose another folder", dir)
		}
		return nil, fmt.Errorf("output folder: %w", err)
	}
	return f, nil
}

func (f *Folder) claimAll() error {
	if err := f.hold("run.lock", unix.LOCK_EX); err != nil {
		return err
	}
	entries, err := os.ReadDir(filepath.Join(f.dir, ledgers))
	if err != nil {
		return err
	}
	for _, e := range entries {
		if !strings.Contains(e.Name(), ".") {
			if err := f.clear(e.Name()); err != nil {
				return err
			}
		}
	}
	return errors.Join(remove(filepath.Join(f.dir, SummaryFile)), remove(filepath.Join(f.dir, RecordingFile)))
}

func (f *Folder) claimOne(sensor string) error {
	if err := f.hold("run.lock", unix.LOCK_SH); err != nil {
		return err
	}
	if err := f.hold(sensor+".sense.lock", unix.LOCK_EX); err != nil {
		return err
	}
	return f.clear(sensor)
}

func (f *Folder) hold(name string, how int) error {
	file, err := f.lock(name, how|unix.LOCK_NB)
	if err == nil {
		f.locks = append(f.locks, file)
	}
	return err
}

func (f *Folder) lock(name string, how int) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(f.dir, ledgers, name), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	// A file system that has no locks is used without them.
	if err := unix.Flock(int(file.Fd()), how); errors.Is(err, unix.EWOULDBLOCK) {
		file.Close()
		return nil, err
	}
	return file, nil
}

var frameName = regexp.MustCompile(`^\d{6}(\..+)$`)

// framesIn returns the names in a folder that are a frame's number and one of the suffixes.
func framesIn(dir string, suffixes []string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, e := range entries {
		if m := frameName.FindStringSubmatch(e.Name()); m != nil && slices.Contains(suffixes, m[1]) {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// clear removes what a sensor's ledger says that it wrote, and then the ledger.
func (f *Folder) clear(sensor string) error {
	ledger, dir := filepath.Join(f.dir, ledgers, sensor), filepath.Join(f.dir, sensor)
	suffixes, err := os.ReadFile(ledger)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	names, err := framesIn(dir, strings.Fields(string(suffixes)))
	if err != nil {
		return err
	}
	for _, name := range append(names, partial) {
		if err := remove(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	_ = unix.Rmdir(dir) // it stays if the user keeps files in it
	if err := errors.Join(remove(dir+PosesSuffix), remove(dir+RecordingSuffix)); err != nil {
		return err
	}
	return remove(ledger)
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Begin enters a sensor in the ledgers, before anything of it is written.
func (f *Folder) Begin(sensor string) error {
	return os.WriteFile(filepath.Join(f.dir, ledgers, sensor), nil, 0o666)
}

// End removes what a sensor that failed has left of the frame after its last,
// unless that frame has all its files.
func (f *Folder) End(sensor string, frames uint64) {
	_ = os.Remove(filepath.Join(f.dir, sensor, partial))
	ledger, _ := os.ReadFile(filepath.Join(f.dir, ledgers, sensor))
	suffixes := strings.Fields(string(ledger))
	var found []string
	for _, suffix := range suffixes {
		path := filepath.Join(f.dir, sensor, fileName(frames, suffix))
		if info, err := os.Lstat(path); err == nil && !info.IsDir() {
			found = append(found, path)
		}
	}
	if len(found) < len(suffixes) {
		for _, path := range found {
			_ = os.Remove(path)
		}
	}
}

// Path returns the path of a file in the folder.
func (f *Folder) Path(name string) string { return filepath.Join(f.dir, name) }

// Replace gives a file of the folder new contents, all at once. The function
// makes them from the old ones, while no other process can change those.
func (f *Folder) Replace(name string, contents func(old []byte) ([]byte, error)) error {
	lock, err := f.lock("replace.lock", unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer lock.Close()
	old, _ := os.ReadFile(f.Path(name))
	data, err := contents(old)
	if err != nil {
		return err
	}
	return writeWhole(f.Path(name), filepath.Join(f.dir, ledgers, partial), data)
}

// Close gives up the claim. It may be repeated.
func (f *Folder) Close() {
	for _, lock := range f.locks {
		lock.Close()
	}
	f.locks = nil
}
