# shellcheck shell=bash
conda_env lint golangci-lint=(devel)
export PATH=$PATH:$TOOLS/lint/bin
