#!/usr/bin/env bash
# The load generator beside `vllm-rs bench serve`. Needs pip, unzip, taskset, GNU time and two idle cores.
# An argument, `peer` or `scale`, keeps only those cases.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/real/common.sh"
require pip unzip taskset

release=0.35.0
export VLLM_RS=$real/vllm-rs-$release
if [ ! -x "$VLLM_RS" ]; then
    mkdir -p "$real"
    download=$(mktemp -d)
    trap 'rm -rf "$download"' EXIT
    pip download --quiet --no-deps --only-binary :all: --dest "$download" "vllm==$release"
    unzip -q "$download"/vllm-*.whl vllm/vllm-rs -d "$download"
    install "$download/vllm/vllm-rs" "$VLLM_RS"
fi
cd "$scripts/../.."
cargo bench --quiet --locked --bench streams -- "$@"
