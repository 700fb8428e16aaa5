#!/bin/bash
# Unpacks Debian's Python for another processor into DIR/ARCH, for qemu to run. It needs no root and installs nothing.
# usage: sysroot.sh DIR arm64|armhf|armel
set -euo pipefail
root=$(realpath -m "$1/$2")
[ -e "$root/.whole" ] && exit
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$root" "$state/lists/partial" "$state/archives/partial"
touch "$state/status"
apt=(apt-get -qq -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "APT::Sandbox::User=$(id -un)"
    -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state")
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends \
    python3-{numpy,cffi,threadpoolctl,pytest,hypothesis} libpython3-dev libblas3 liblapack3
for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
[ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
touch "$root/.whole"
