#!/bin/bash
# Installs the oldest Python that bitfinch supports into DIR/oldest, and the newest release into DIR/newest.
# usage: pythons.sh DIR
set -euo pipefail
command -v micromamba > /dev/null || { echo "$0 needs micromamba on the PATH" >&2; exit 1; }
folder=$(realpath -m "$1")
install() {
    [ -e "$folder/$1/.whole" ] && return
    rm -rf "${folder:?}/$1"
    micromamba create --quiet --yes --prefix "$folder/$1" --channel conda-forge "$2" pip
    touch "$folder/$1/.whole"
}
install oldest python=3.11
install newest python
