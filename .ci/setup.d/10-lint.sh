# shellcheck shell=bash
conda_env lint golangci-lint=2.12.2
export PATH=$PATH:$TOOLS/lint/bin
