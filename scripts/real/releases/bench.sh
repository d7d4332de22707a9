#!/bin/sh
# Runs this commit's llama-bench on this commit's model.
set -eu

model=$(cat real-dir)/models/$(sed -n 's/^--model //p' flags)
exec "$(dirname "$(readlink llama-server)")/llama-bench" --model "$model" --threads 1 --n-prompt 0 --n-gen 8 --repetitions 1 "$@"
