#!/usr/bin/env bash
# Installs the last commit in each way that the manual names, outside the checkout. With each install
# it runs the demo and bisects real llama.cpp. Run scripts/real/setup.sh first.
# It makes two release builds, which share CARGO_TARGET_DIR if that is set.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/real/common.sh"
export PATH=$PATH:$real/venv/bin
require cargo git python3 uvx

checkout=$(git -C "$scripts" rev-parse --show-toplevel)
commit=$(git -C "$checkout" rev-parse HEAD)
history=$("$scripts/releases-history.sh")
planted=$(git -C "$history" rev-parse 'planted^{commit}')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$work/target}

# found NAME [COMMIT]: the report on stdin names one culprit, and that commit if one is given.
found() {
    python3 -c '
import json, sys
name, *expected = sys.argv[1:]
report = json.load(sys.stdin)
suspects = [version for culprit in report.get("culprits", []) for version in culprit["suspects"]]
if report.get("outcome") != "found" or len(suspects) != 1 or expected not in ([], suspects):
    sys.exit(f"{name}: not the planted commit:\n{json.dumps(report, indent=2)}")
print(name + ": found {:.10} in {trials} trials and {seconds:.0f} s".format(*suspects, **report["cost"]))
' "$@"
}

# try NAME PROGRAM...: each install has a home of its own, so that it reuses no trial.
try() {
    local name=$1
    shift
    "$@" demo --home "$work/home-$name" --format json | found "$name, demo (simulated)"
    "$@" run --home "$work/home-$name" --format json --repo "$history" --good good --bad bad \
        --build ./build.sh --serve ./serve.sh \
        --concurrency 1 --input-len 8 --output-len 16 --requests 1 --min-effect 50% |
        found "$name, llama.cpp" "$planted"
}

mkdir source
# New times, so that cargo takes nothing in a shared target folder for this commit's.
git -C "$checkout" archive "$commit" | tar -x --touch -C source
(cd source && uvx maturin build --release --out "$work/wheels")
rm -rf source
wheel=$(echo "$work"/wheels/*.whl)

python3 -m venv venv
venv/bin/pip install --quiet --no-index "$wheel"
try pip "$work/venv/bin/perfbisect"
try uvx uvx --no-cache --from "$wheel" perfbisect

cargo install --locked --git "file://$checkout" --rev "$commit" --root "$work/cargo" perfbisect
try cargo "$work/cargo/bin/perfbisect"
echo "every install works"
