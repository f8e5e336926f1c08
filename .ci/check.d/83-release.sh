#!/usr/bin/env bash
# An installed binary and both release archives run the demo outside the checkout.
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
	find "$1/out" -name 000000.pcd | grep -q .
	find "$1/out" -name 000000.png | grep -q .
}

demo installed bin/atrium
tar -xzf atrium-v0.0.0-check-linux-amd64.tar.gz
atrium-v0.0.0-check-linux-amd64/atrium version | grep '^atrium v0.0.0-check .* linux/amd64$'
demo amd64 atrium-v0.0.0-check-linux-amd64/atrium

tar -xzf atrium-v0.0.0-check-linux-arm64.tar.gz
arm64=(qemu-aarch64-static -L /usr/aarch64-linux-gnu atrium-v0.0.0-check-linux-arm64/atrium)
"${arm64[@]}" version | grep '^atrium v0.0.0-check .* linux/arm64$'

# The demo starts processes of its own, so the kernel has to know the emulator.
# From Linux 6.7 a user namespace can have its own table, which ends with it.
private=(unshare --user --map-root-user --mount)
mkdir binfmt
if "${private[@]}" mount -t binfmt_misc none binfmt 2>/dev/null; then
	demo arm64 QEMU_LD_PREFIX=/usr/aarch64-linux-gnu PATH=/usr/bin:/bin "${private[@]}" sh -ec \
		'mount -t binfmt_misc none binfmt; cat /usr/lib/binfmt.d/qemu-aarch64.conf >binfmt/register; exec "$@"' \
		sh atrium-v0.0.0-check-linux-arm64/atrium
else
	echo "the arm64 demo was not run: this kernel gives a user namespace no binfmt_misc"
fi
