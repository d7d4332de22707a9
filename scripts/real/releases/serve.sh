#!/bin/sh
# Serves on $PB_PORT with this commit's flags and then the arguments, among which --speculate
# stands for this commit's speculation flags.
set -eu

checkout=$PWD
for argument; do
    shift
    if [ "$argument" = --speculate ]; then
        # shellcheck disable=SC2046 # The file holds words to split.
        set -- "$@" $(cat speculation-flags)
    else
        set -- "$@" "$argument"
    fi
done
cd "$(cat real-dir)/models"
# shellcheck disable=SC2046
exec "$checkout/llama-server" --host 127.0.0.1 --port "$PB_PORT" $(cat "$checkout/flags") "$@"
