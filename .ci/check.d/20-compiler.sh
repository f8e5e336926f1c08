#!/usr/bin/env bash
# The generated kernels are current, and the assembler takes their PTX.
set -euo pipefail

atrium gen --check ./...

git ls-files -z '*atrium_gen.ptx' | xargs -0 -n 1 -P 2 ptxas -O1 -arch=sm_90 -o /dev/null
