#!/usr/bin/env bash
# An installed binary and the amd64 archive run the demo outside the checkout, and the arm64 archive starts.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

GOBIN=$scratch/bin go install ./cmd/atrium
scripts/release.sh v0.0.0-check "$scratch"
cd "$scratch"
sha256sum --check SHA256SUMS

# demo NAME COMMAND... runs the demo with no toolchain on PATH and no server.
demo() {
	mkdir "$1"
	env -i HOME="$scratch/$1" ATRIUM_SOCKET="$scratch/$1/none.sock" "${@:2}" demo --device cpu --out "$1/out"
	test -s "$1/out/run.json"
	test -s "$1/out/lidar/000000.pcd"
	test -s "$1/out/camera/000000.png"
}

demo installed bin/atrium
tar -xzf atrium-v0.0.0-check-linux-amd64.tar.gz
atrium-v0.0.0-check-linux-amd64/atrium version | grep '^atrium v0.0.0-check .* linux/amd64$'
demo amd64 atrium-v0.0.0-check-linux-amd64/atrium

# No demo here: qemu 7 keeps a record of each page of the 1 TiB address space,
# which takes 6 GB in every process.
tar -xzf atrium-v0.0.0-check-linux-arm64.tar.gz
arm64=(qemu-aarch64-static -L /usr/aarch64-linux-gnu atrium-v0.0.0-check-linux-arm64/atrium)
"${arm64[@]}" version | grep '^atrium v0.0.0-check .* linux/arm64$'
