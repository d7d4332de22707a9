#!/bin/sh
# Serves on $PB_PORT from one thread, which keeps the noise between starts low.
set -eu

exec ./llama-server --host 127.0.0.1 --port "$PB_PORT" \
    --model "$(cat real-dir)/models/smollm2-q8_0.gguf" \
    --threads 1 --ctx-size 4096 --parallel 4 --fit off --no-warmup --metrics "$@"
