package shm

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Available estimates the host memory that this process can still take: the
// least of what the machine and its control groups leave. The system would
// meet a request for more by killing something.
func Available() uint64 {
	available := uint64(math.MaxUint64)
	if kib, ok := readNumber("/proc/meminfo", "MemAvailable:"); ok {
		available = kib << 10
	}
	groups, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		group, unified := strings.CutPrefix(strings.TrimSpace(line), "0::")
		for dir := filepath.Join("/sys/fs/cgroup", group); unified && dir != "/sys/fs" && dir != "/"; dir = filepath.Dir(dir) {
			limit, limited := readNumber(dir+"/memory.max", "")
			if !limited {
				continue
			}
			used, _ := readNumber(dir+"/memory.current", "")
			idle, _ := readNumber(dir+"/memory.stat", "inactive_file ")
			active, _ := readNumber(dir+"/memory.stat", "active_file ")
			used -= min(used, idle+active)
			available = min(available, limit-min(limit, used))
		}
	}
	return available
}

// readNumber returns the number on a file's first line that begins with key.
func readNumber(path, key string) (uint64, bool) {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, key); ok {
			number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			n, err := strconv.ParseUint(number, 10, 64)
			return n, err == nil
		}
	}
	return 0, false
}
