#!/usr/bin/env bash
# Builds the release archives for linux/amd64 and linux/arm64, and their checksums.
#
#   scripts/release.sh [VERSION [DIR]]
#
# VERSION defaults to what "git describe" says, and DIR to dist/. One commit and
# one Go toolchain always give the same bytes.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
version=${1:-$(git -C "$root" describe --tags --always --dirty)}
if [[ ! $version =~ ^[A-Za-z0-9][A-Za-z0-9.+_-]*$ ]]; then
	echo "release.sh: \"$version\" is not a version, such as v1.2.0" >&2
	exit 2
fi
mkdir -p "${2:-$root/dist}"
out=$(cd "${2:-$root/dist}" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cd "$root"
stamp=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}

archives=()
for arch in amd64 arm64; do
	name=atrium-$version-linux-$arch
	mkdir -p "$stage/$name/examples"
	CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -trimpath -o "$stage/$name/atrium" \
		-ldflags "-s -w -X $(go list -m)/internal/buildinfo.release=$version" ./cmd/atrium
	git ls-files -z LICENSE README.md docs deploy proto examples/rigs examples/engine |
		xargs -0 cp --parents -t "$stage/$name"
	tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+rwX,go=rX --mtime="@$stamp" -c "$name" |
		gzip -n >"$out/$name.tar.gz"
	archives+=("$name.tar.gz")
done
cd "$out"
sha256sum "${archives[@]}" | tee SHA256SUMS
