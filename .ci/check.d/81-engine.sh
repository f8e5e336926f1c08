#!/usr/bin/env bash
# The example engine drives a real server with gRPC's own library: in the clear,
# and with TLS and a token. The plain HTTP example of the manual runs too.
set -euo pipefail
source .ci/background.sh
export no_proxy=127.0.0.1

port=$(free_port)
background plain atrium serve --device cpu --socket "$scratch/plain/atrium.sock" --listen "$port"
await curl -f "http://127.0.0.1:$port/readyz"
"$ENGINE_PYTHON" examples/engine/engine.py "127.0.0.1:$port" | diff examples/engine/expected.txt -
# The distance is float32 2.0, in base64.
bash examples/engine/curl.sh "127.0.0.1:$port" | grep -E '"distances": *"AAAAQA=="'

openssl rand -hex 32 >"$scratch/token"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=atrium \
	-addext subjectAltName=IP:127.0.0.1 -keyout "$scratch/key" -out "$scratch/cert" 2>/dev/null
port=$(free_port)
background tls atrium serve --device emulated --socket "$scratch/tls/atrium.sock" --listen "$port" \
	--token-file "$scratch/token" --tls-cert "$scratch/cert" --tls-key "$scratch/key"
await curl -f --cacert "$scratch/cert" "https://127.0.0.1:$port/readyz"
engine=("$ENGINE_PYTHON" examples/engine/engine.py "127.0.0.1:$port" --ca-file "$scratch/cert")
"${engine[@]}" --token-file "$scratch/token" | diff examples/engine/expected.txt -
("${engine[@]}" 2>&1 || true) | grep UNAUTHENTICATED
echo "the engine example works"
