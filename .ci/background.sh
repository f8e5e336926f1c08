# shellcheck shell=bash
# Sourced by checks that start servers. It gives them the folder $scratch, and
# at exit ends what "background" started.
scratch=$(mktemp -d)
pids=()
finish() {
	local status=$? i
	for ((i = ${#pids[@]} - 1; i >= 0; i--)); do
		kill "${pids[i]}" 2>/dev/null || true
		wait "${pids[i]}" || true
	done
	((status == 0)) || tail -n 30 "$scratch"/*.log >&2 || true
	rm -rf "$scratch"
}
trap finish EXIT

# background NAME COMMAND... logs to $scratch/NAME.log.
background() {
	"${@:2}" >"$scratch/$1.log" 2>&1 &
	pids+=($!)
}

# await COMMAND... retries for two minutes, while the last background command lives.
await() {
	local deadline=$((SECONDS + 120))
	until "$@" >/dev/null 2>&1; do
		if ((SECONDS > deadline)) || ! kill -0 "${pids[-1]}"; then
			echo "gave up waiting for: $*" >&2
			return 1
		fi
		sleep 0.2
	done
}

free_port() {
	python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}
