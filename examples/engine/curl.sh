#!/usr/bin/env bash
# Puts a triangle 2 m along X and casts a ray at it, with nothing but curl.
set -euo pipefail
address=${1:-127.0.0.1:7654}

call() { curl -sS --fail-with-body -H 'Content-Type: application/json' -d "$2" "http://$address/atrium.sim.v1.SimService/$1" && echo; }
pack() { perl -e 'print pack shift, @ARGV' -- "$@" | base64 -w0; } # JSON carries bytes as base64

call CreateScene '{"name": "yard", "replace": true}'
call Commit '{"scene": "yard", "changes": [
  {"addMesh": {"name": "sail", "positions": "'"$(pack 'f<*' 0 -1 -1 0 1 -1 0 0 1)"'", "triangles": "'"$(pack 'L<*' 0 1 2)"'"}},
  {"addInstance": {"name": "sail", "mesh": "sail", "transform": {"position": {"x": 2}}}}]}'
call CastRays '{"scene": "yard", "origins": "'"$(pack 'd<*' 0 0 0)"'", "directions": "'"$(pack 'f<*' 1 0 0)"'"}'
