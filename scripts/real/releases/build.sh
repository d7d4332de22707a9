#!/bin/sh
# Links ./llama-server to the release that this commit pins. Fails if there is no such release.
set -eu

prefix=$(PERFBISECT_REAL_DIR=$(cat real-dir) ./install-release.sh "$(cat release)")
ln -sf "$prefix/bin/llama-server" llama-server
