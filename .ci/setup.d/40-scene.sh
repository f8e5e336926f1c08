# shellcheck shell=bash
# The baseline of the ray benchmark on the CPU.
conda_env embree embree=4
export ATRIUM_EMBREE="$TOOLS/embree"
