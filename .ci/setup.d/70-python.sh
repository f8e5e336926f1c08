# shellcheck shell=bash
# Python with a PyTorch that is built for the CPU alone, and the tools that check python/.
conda_env python python=3.12 pytorch-cpu pip
export ATRIUM_PYTHON="$TOOLS/python/bin/python"
"$ATRIUM_PYTHON" -m pip install --quiet --disable-pip-version-check --root-user-action ignore \
	--requirement python/requirements-dev.txt
