# shellcheck shell=bash
# For the network service, its page, the deployment files and the release.

# A browser for the page, the C library for the arm64 archive, and systemd-analyze.
service_packages=(chromium fonts-dejavu-core libc6-arm64-cross systemd curl openssl)
if [[ $(dpkg-query -Wf '${db:Status-Status}\n' "${service_packages[@]}" 2>/dev/null | grep -cx installed) != "${#service_packages[@]}" ]]; then
	apt-get update -q
	DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${service_packages[@]}"
fi

conda_env deploy kubernetes-server=1.34 kubernetes-client=1.34 etcd actionlint shellcheck buf
export PATH=$PATH:$TOOLS/deploy/bin

conda_env qemu qemu-execve-aarch64=10
export QEMU_ARM64=$TOOLS/qemu/bin/qemu-execve-aarch64

export ENGINE_PYTHON=$TOOLS/engine/bin/python
[[ -x $ENGINE_PYTHON ]] || python3 -m venv "$TOOLS/engine"
"$ENGINE_PYTHON" -m pip install -q --disable-pip-version-check -r examples/engine/requirements.txt
