#!/usr/bin/env bash
# Builds vLLM 0.11.0 for the CPU, once, beside an environment that holds its dependencies.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"
require micromamba uv g++

base=$real/vllm
prefix=$base/env
mkdir -p "$base"
cd "$base"
if [ ! -e "$prefix/.created" ]; then
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge python=3.11 \
        'pytorch=2.8.0=cpu_mkl*' 'torchvision=0.23.0=cpu*' 'numpy<2.3' libnuma numactl 'cmake<4' ninja pip \
        'setuptools>=77,<80' setuptools-scm wheel jinja2 regex packaging
    touch "$prefix/.created"
fi
export PATH=$prefix/bin:$PATH

if [ ! -e vllm-0.11.0.tar.gz ]; then
    # pip would refuse the archive, whose metadata names another version when it is built here.
    url=$(curl -fsSL https://pypi.org/simple/vllm/ | grep -o 'href="[^"#]*vllm-0\.11\.0\.tar\.gz' | cut -d'"' -f2)
    curl -fsSL -o partial "$(python -c 'import sys, urllib.parse as u; print(u.urljoin(*sys.argv[1:]))' https://pypi.org/simple/vllm/ "$url")"
    mv partial vllm-0.11.0.tar.gz
fi
[ -e vllm-0.11.0 ] || tar -xzf vllm-0.11.0.tar.gz

if [ ! -e "$prefix/.filled" ]; then
    uv pip install --quiet --python "$prefix" --exclude-newer 2025-10-15 -r vllm-0.11.0/requirements/common.txt numba==0.61.2 torch==2.8.0 pandas
    uv pip install --quiet --python "$prefix" --no-deps intel-extension-for-pytorch==2.8.0
    uv pip uninstall --quiet --python "$prefix" triton
    touch "$prefix/.filled"
fi

if [ ! -e compiled/vllm ]; then
    # The AVX-512 build would also fetch and compile oneDNN.
    export VLLM_CPU_DISABLE_AVX512=true
    CPATH=$prefix/include LIBRARY_PATH=$prefix/lib CMAKE_PREFIX_PATH=$prefix VLLM_TARGET_DEVICE=cpu MAX_JOBS=$(nproc) \
        pip install --quiet --no-deps --no-build-isolation --target compiled ./vllm-0.11.0
fi
echo "$base"
