#!/usr/bin/env bash
# The targets of `check`, `history` and `import`. Needs Python 3 with venv, and installs Apache Otava
# in the cache folder. PERFBISECT=path uses that binary in place of a release build.
set -euo pipefail
program=${PERFBISECT:+$(realpath "$PERFBISECT")}
cd "$(dirname "$0")/.."

if [ -z "$program" ]; then
    cargo build --quiet --locked --release
    program=${CARGO_TARGET_DIR:-target}/release/perfbisect
fi

release=0.8.0
venv=${XDG_CACHE_HOME:-$HOME/.cache}/perfbisect-bench/otava-$release
if [ ! -x "$venv/bin/otava" ]; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "apache-otava==$release"
fi

# A missed target fails the script, but only after every figure is printed.
status=0
cargo bench --quiet --locked -p perfbisect-bisect --bench table -- --part check || status=$?
echo
"$venv/bin/python" scripts/bench-history.py "$program" || status=$?
exit "$status"
