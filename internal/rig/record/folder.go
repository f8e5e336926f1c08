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
// lists the suffixes of its frames' files, and an empty namesake of each other
// file. Only the names of sensors have no dot. It also holds the locks.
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
	return errors.Join(f.discard(SummaryFile), f.discard(RecordingFile))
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
	file, err := os.OpenFile(f.ledger(name), os.O_RDWR|os.O_CREATE, 0o666)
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
	ledger, dir := f.ledger(sensor), filepath.Join(f.dir, sensor)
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
	if err := errors.Join(f.discard(sensor+PosesSuffix), f.discard(sensor+RecordingSuffix)); err != nil {
		return err
	}
	return remove(ledger)
}

// discard removes a file beside the sensors' folders, if a run has reserved it.
func (f *Folder) discard(name string) error {
	if !exists(f.ledger(name)) {
		return nil
	}
	if err := remove(filepath.Join(f.dir, name)); err != nil {
		return err
	}
	return remove(f.ledger(name))
}

func (f *Folder) ledger(name string) string { return filepath.Join(f.dir, ledgers, name) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Begin enters a sensor in the ledgers, before anything of it is written.
func (f *Folder) Begin(sensor string) error {
	return os.WriteFile(f.ledger(sensor), nil, 0o666)
}

// End removes what a sensor that failed has left of the frame after its last,
// unless that frame has all its files.
func (f *Folder) End(sensor string, frames uint64) {
	_ = os.Remove(filepath.Join(f.dir, sensor, partial))
	ledger, _ := os.ReadFile(f.ledger(sensor))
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

// Reserve enters a file beside the sensors' folders in the ledgers, unless the
// user has one of that name, and returns its path.
func (f *Folder) Reserve(name string) (string, error) {
	path := filepath.Join(f.dir, name)
	if exists(path) && !exists(f.ledger(name)) {
		return "", foreignError(f.dir, name)
	}
	return path, os.WriteFile(f.ledger(name), nil, 0o666)
}

func foreignError(dir, name string) error {
	return fmt.Errorf("%s holds %s, which no run into this folder wrote; move such files away or choose another folder", dir, name)
}

// Replace reserves a file and gives it new contents, all at once. The function
// makes them from the old ones, while no other process can change those.
func (f *Folder) Replace(name string, contents func(old []byte) ([]byte, error)) error {
	path, err := f.Reserve(name)
	if err != nil {
		return err
	}
	lock, err := f.lock("replace.lock", unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer lock.Close()
	old, _ := os.ReadFile(path)
	data, err := contents(old)
	if err != nil {
		return err
	}
	return writeWhole(path, f.ledger(partial), data)
}

// Close gives up the claim. It may be repeated.
func (f *Folder) Close() {
	for _, lock := range f.locks {
		lock.Close()
	}
	f.locks = nil
}
