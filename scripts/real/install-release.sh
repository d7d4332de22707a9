#!/bin/sh
# install-release.sh N: installs llama.cpp release N from conda-forge, once, and prints its prefix.
set -eu

releases=${PERFBISECT_REAL_DIR:-$HOME/.cache/perfbisect-real}/releases
prefix=$releases/${1:?usage: install-release.sh RELEASE}
mkdir -p "$releases"
exec 9>"$releases/.lock"
flock 9
if [ ! -e "$prefix/.installed" ]; then
    rm -rf "$prefix"
    micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge \
        "llama.cpp=$1=cpu*" >&2
    touch "$prefix/.installed"
fi
echo "$prefix"
