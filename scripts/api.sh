#!/usr/bin/env bash
# Compares the exported Go API and the .proto files with the baseline in api/,
# and fails if a change would break their users. Additions pass.
#
#   scripts/api.sh           check
#   scripts/api.sh update    make the tree's API the baseline
#
# It needs buf and apidiff (golang.org/x/exp/cmd/apidiff) on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
module=$(go list -m)

case ${1:-check} in
update)
	mkdir -p api
	# -trimpath keeps the checkout's place out of the baseline.
	GOFLAGS=-trimpath apidiff -m -w api/go.export "$module"
	buf build proto --exclude-source-info -o api/proto.binpb
	;;
check)
	buf breaking proto --against api/proto.binpb
	# Programs are not API. apidiff itself leaves out internal packages.
	breaks=$(apidiff -m -incompatible api/go.export "$module" 2>&1 |
		sed -E "/^Ignoring internal package/d; \,^- (\./|package $module/)(cmd|examples|deploy|docs)\b,d")
	if [[ -n $breaks ]]; then
		printf '%s\n' "These changes break the Go API:" "$breaks" 'If that is meant, run "scripts/api.sh update".' >&2
		exit 1
	fi
	;;
*)
	echo "usage: scripts/api.sh [check|update]" >&2
	exit 2
	;;
esac
