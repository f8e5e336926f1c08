#!/usr/bin/env bash
# Follows docs/new-sensor.md word for word, in a module of its own.
set -euo pipefail

page=$PWD/docs/new-sensor.md
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ln -s "$PWD" "$work/atrium"
cd "$work"

# fenced LANGUAGE [N] prints the page's blocks in a language, or only the Nth.
fenced() {
	awk -v open="\`\`\`$1" -v only="${2:-0}" '
		$0 == open { inside = (++n == only || !only); next }
		/^```/ { inside = 0 }
		inside' "$page"
}

eval "$(fenced sh 1)"
fenced go >main.go
fenced yaml >rig.yaml
eval "$(fenced sh 2)"
test -s out/uv/000001.uv.npy
test "$(wc -l <main.go)" -lt 80
