#!/bin/sh
# Makes this checkout's Python runnable as .venv/bin/vllm. No commit changes the C++, so all share one compiled copy.
set -eu

base=$(cat real-dir)/vllm
uv venv --quiet --system-site-packages --python "$base/env/bin/python" .venv
site=$(echo .venv/lib/python3*/site-packages)
echo "$PWD" >"$site/checkout.pth"
cp -r "$base"/compiled/vllm-*.dist-info "$site"
cp "$base"/compiled/vllm/*.so "$base/compiled/vllm/_version.py" vllm/
printf '#!/bin/sh\nexec "%s/.venv/bin/python" -m vllm.entrypoints.cli.main "$@"\n' "$PWD" >.venv/bin/vllm
chmod +x .venv/bin/vllm
