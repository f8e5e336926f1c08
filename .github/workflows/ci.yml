name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    # .ci/run installs Debian's packages, as root. The namespace tests need privileges.
    container:
      image: golang:1.26-bookworm
      options: --privileged
    timeout-minutes: 90
    steps:
      - name: Install Python
        run: apt-get update -q && apt-get install -qy --no-install-recommends python3-venv python3-pip bzip2
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Build, lint and test
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          bash .ci/run
        env:
          GOTOOLCHAIN: auto
