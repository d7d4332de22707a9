#!/usr/bin/env bash
# Prepares a model and a llama.cpp release. Each step is skipped when its result is already there.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"
require python3 micromamba flock

mkdir -p "$real/models"
exec 9>"$real/.setup.lock"
flock 9

if ! cmp -s "$scripts/requirements.txt" "$real/venv/requirements.txt"; then
    python3 -m venv "$real/venv"
    "$real/venv/bin/pip" install --quiet --requirement "$scripts/requirements.txt"
    cp "$scripts/requirements.txt" "$real/venv/"
fi

release=$("$scripts/install-release.sh" 9222)

cd "$real/models"
if [ ! -e smollm2-f16.gguf ]; then
    "$real/venv/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir smollm2 \
        config.json model.safetensors tokenizer.json tokenizer_config.json >/dev/null
    "$real/venv/bin/python" "$scripts/convert_to_gguf.py" smollm2 partial.gguf
    mv partial.gguf smollm2-f16.gguf
fi
for quantisation in q8_0 q4_0; do
    if [ ! -e "smollm2-$quantisation.gguf" ]; then
        "$release/bin/llama-quantize" smollm2-f16.gguf partial.gguf "${quantisation^^}" >quantize.log 2>&1 ||
            fail "llama-quantize failed; see $PWD/quantize.log"
        mv partial.gguf "smollm2-$quantisation.gguf"
    fi
done

echo "server: $release/bin/llama-server"
echo "models: $real/models/smollm2-{f16,q8_0,q4_0}.gguf"
