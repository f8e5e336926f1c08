// Package buildinfo tells which build of Atrium is running.
package buildinfo

import "runtime/debug"

// release is set by scripts/release.sh.
var release string

// Version returns the release, or else the version that Go derived from the
// checkout, or else "devel".
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
