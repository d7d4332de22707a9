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

# begin_history DIR INPUT...: enters a new repository that end_history moves to DIR. Exits at once
# if DIR was already generated from the same input files.
begin_history() {
    history=$(realpath -m "$1")
    shift
    stamp=$({ echo "$real"; cat "$scripts/common.sh" "$@"; } | sha256sum)
    if [ -e "$history/.git/generated-from" ]; then
        if [ "$(cat "$history/.git/generated-from")" = "$stamp" ]; then
            echo "$history"
            exit
        fi
    elif [ -e "$history" ] && [ -n "$(ls -A "$history")" ]; then
        fail "$history holds files that this script did not write; name another directory"
    fi

    mkdir -p "$(dirname "$history")"
    draft=$(mktemp -d "$history.XXXXXX")
    trap 'rm -rf "$draft"' EXIT
    cd "$draft"
    # With no outside settings and fixed dates, the same input gives the same hashes.
    unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
    export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
    export GIT_{AUTHOR,COMMITTER}_NAME="Simulated history"
    export GIT_{AUTHOR,COMMITTER}_EMAIL=simulated@example.invalid
    commits=0
    git init --quiet --initial-branch main
    echo "$real" >real-dir
}

# commit SUBJECT [TAG]: fails if nothing changed, so an edit that missed its line is noticed.
commit() {
    commits=$((commits + 1))
    export GIT_{AUTHOR,COMMITTER}_DATE="$((1767603600 + commits * 18000)) +0000"
    git add --all --force
    git commit --quiet --message "$1 (#$((100 + commits)))"
    if [ $# -gt 1 ]; then
        git tag "$2"
    fi
}

end_history() {
    echo "$stamp" >.git/generated-from
    rm -rf "$history"
    mv "$draft" "$history"
    echo "$history"
}
