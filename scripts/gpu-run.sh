#!/usr/bin/env bash
# Runs what scripts/gpu-bundle.sh built, which copies this file beside the archive.
set -euo pipefail

usage() {
	cat >&2 <<'END'
usage: run.sh [-j JOBS] [-t SECONDS] [-p PATTERN] [-l DIR] [-- TEST FLAGS]
       run.sh exec COMMAND...

Run it from the root of the checkout. The second form runs a command, such as
"atrium bench", with atrium on the PATH.

  -j JOBS      packages tested at once (default 8)
  -t SECONDS   limit for each package (default 120)
  -p PATTERN   only packages whose folders match this regular expression
  -l DIR       write the whole output to DIR/tests.log

Tests named *ToTheCard run last and alone, unless TEST FLAGS choose the tests
with -test.run or -test.skip. If those are among the chosen, give -j 1.
END
	exit 2
}

archive=$(echo "$(cd "$(dirname "$0")" && pwd)"/bundle.tar.*)
[[ -f $archive && -f go.mod ]] || usage

# Later calls find the archive unpacked. Other users may run the binaries, as some tests need.
home=${TMPDIR:-/tmp}/atrium-bundle-$(id -u)-$(cksum <"$archive" | cut -d' ' -f1)
if [[ ! -d $home ]]; then
	fresh=$(mktemp -d)
	tar -C "$fresh" -xf "$archive"
	chmod 755 "$fresh"
	mv -T "$fresh" "$home"
fi
[[ -O $home ]] || { echo "$home belongs to another user" >&2 && exit 1; }
export PATH=$home/bin:$PATH:/usr/local/cuda/bin ATRIUM_TEST_GPU=${ATRIUM_TEST_GPU:-1}
[[ ! -d $home/data ]] || export ATRIUM_TEST_DATA=$home/data
[[ ${1:-} != exec ]] || exec "${@:2}"

jobs=8 limit=120 pattern=. keep=
while getopts j:t:p:l:h flag; do
	case $flag in
	j) jobs=$OPTARG ;;
	t) limit=$OPTARG ;;
	p) pattern=$OPTARG ;;
	l) keep=$OPTARG ;;
	*) usage ;;
	esac
done
shift $((OPTIND - 1))

logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT

# check PACKAGE FLAGS... tests one package and prints a line about it.
check() {
	local package=$1 log=$logs/${1//\//_}$pass.log verdict=ok began=$SECONDS
	echo "##### $package$pass" >"$log"
	if ! (cd "$package" && timeout -k 2 $((limit + 5)) "$home/tests/$package/test" -test.v -test.timeout="${limit}s" "${@:2}") >>"$log" 2>&1 </dev/null; then
		verdict=FAIL
		touch "$log.failed"
	fi
	printf '%-4s %-36s %4d s %4d passed %3d skipped %3d failed\n' $verdict "$package$pass" $((SECONDS - began)) \
		"$(grep -ac -- '--- PASS' "$log")" "$(grep -ac -- '--- SKIP' "$log")" "$(grep -ac -- '--- FAIL' "$log")"
}

nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null || echo "nvidia-smi finds no GPU"
mapfile -t packages < <(cd "$home/tests" && find . -type f -name test -printf '%h\n' | sort | grep -E -- "$pattern")
((${#packages[@]} > 0)) || { echo "no package matches $pattern" >&2 && exit 1; }
# Tests that read the card's memory run afterwards, with the card to themselves.
alone='ToTheCard$' pass=
for package in "${packages[@]}"; do
	while (($(jobs -rp | wc -l) >= jobs)); do wait -n || true; done
	check "$package" -test.skip="$alone" "$@" &
done
wait
pass=' (alone)'
for package in "${packages[@]}"; do
	if [[ ! $* =~ -test\.(run|skip) ]] && grep -qs "^func Test.*${alone%$}(" "$package"/*_test.go; then
		check "$package" -test.run="$alone" "$@"
	fi
done

shopt -s dotglob nullglob
[[ -z $keep ]] || { mkdir -p "$keep" && cat "$logs"/*.log >"$keep/tests.log"; }
failed=("$logs"/*.failed)
for mark in "${failed[@]}"; do
	grep -avE '^ *(=== |--- (PASS|SKIP))' "${mark%.failed}" | cut -c1-200 | sed -n 1,25p
done
echo "${#packages[@]} packages, ${#failed[@]} failures"
((${#failed[@]} == 0))
