# shellcheck shell=bash
# shellcheck disable=SC2034 # The scripts that source this file use its variables.
set -euo pipefail

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
real=$(realpath -m "${PERFBISECT_REAL_DIR:-$HOME/.cache/perfbisect-real}")
export PERFBISECT_REAL_DIR=$real

fail() {
    echo "error: $*" >&2
    exit 1
}

require() {
    local program
    for program in "$@"; do
        command -v "$program" >/dev/null || fail "$program is not installed; see scripts/real/README.md"
    done
}
