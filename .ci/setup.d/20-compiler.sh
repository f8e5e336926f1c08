# shellcheck shell=bash
# The committed PTX comes from this NVRTC. An old one makes PTX that more drivers load.
conda_env cuda cuda-version=12.0 cuda-nvrtc=12.0.76 cuda-nvcc-tools cuda-cudart-dev
export ATRIUM_NVRTC="$TOOLS/cuda/lib"
export ATRIUM_CUDA_INCLUDE="$TOOLS/cuda/targets/x86_64-linux/include"
export PATH="$PATH:$TOOLS/cuda/bin"
