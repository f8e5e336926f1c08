#!/usr/bin/env bash
# Builds atrium and the tests that can use a GPU, for a Linux host that has no Go.
set -euo pipefail

usage() {
	cat >&2 <<'END'
usage: scripts/gpu-bundle.sh [-o DIR] [-a ARCH] [-z xz|zstd] [-d FILE]... [PACKAGE...]

  -o DIR    where the archive and run.sh go (default build/gpu)
  -a ARCH   amd64 (the default) or arm64
  -z TOOL   xz (the default), or zstd, which is quicker and which fewer hosts have
  -d FILE   take along a file of $ATRIUM_TEST_DATA, such as scenes/kitchen.glb
  PACKAGE   whose tests to build (default: all whose tests can use a GPU)

Copy the checkout, with DIR, to the host, and there run DIR/run.sh from its root.
END
	exit 2
}

out=build/gpu arch=amd64 packer=xz data=()
while getopts o:a:z:d:h flag; do
	case $flag in
	o) out=$OPTARG ;;
	a) arch=$OPTARG ;;
	z) packer=$OPTARG ;;
	d) data+=("$OPTARG") ;;
	*) usage ;;
	esac
done
shift $((OPTIND - 1))

# The binaries share most of their code, so the window must span several.
case $packer in
xz) archive=bundle.tar.xz pack=(xz "--lzma2=preset=2,dict=64MiB,nice=128") ;;
zstd) archive=bundle.tar.zst pack=(zstd -q -15 --long=27 -T0) ;;
*) usage ;;
esac

mkdir -p "$out"
out=$(cd "$out" && pwd)
cd "$(dirname "$0")/.."
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
export CGO_ENABLED=0 GOOS=linux GOARCH=$arch
status=0

go build -ldflags='-s -w' -o "$stage/bin/atrium" ./cmd/atrium || status=1
dirs=$(go list -e -f '{{if or .TestGoFiles .XTestGoFiles}}{{.Dir}}{{end}}' "${@:-./...}")
while read -r dir; do
	[[ -n $dir ]] || continue
	if (($# == 0)) && ! grep -qsE 'testenv\.(Need)?GPU|servertest\.(Each|Devices)|sensortest|ATRIUM_TEST_GPU' "$dir"/*_test.go; then
		continue
	fi
	package=.${dir#"$PWD"}
	echo "building the tests of $package" >&2
	go test -c -vet=off -ldflags='-s -w' -o "$stage/tests/$package/test" "$package" || status=1
done <<<"$dirs"
for file in "${data[@]}"; do
	install -D -m 644 "${ATRIUM_TEST_DATA:-../shared/data}/$file" "$stage/data/$file"
done

rm -f "$out"/bundle.tar.{xz,zst}
tar -C "$stage" --sort=name --owner=0 --group=0 -cf - . | "${pack[@]}" >"$out/$archive"
install -m 755 scripts/gpu-run.sh "$out/run.sh"
echo "$out/$archive: $(($(wc -c <"$out/$archive") >> 10)) KiB"
((status == 0)) || echo "some programs did not build and are left out" >&2
exit $status
