#!/bin/sh
# Compiles this checkout into ./llama-server. Checkouts share objects through ccache, so nothing
# that differs between them (their path, their commit) may reach the compiler.
set -eu

export CCACHE_BASEDIR="$PWD" CCACHE_NOHASHDIR=1
export CCACHE_SLOPPINESS=include_file_ctime,include_file_mtime,time_macros
launcher=${CMAKE_CXX_COMPILER_LAUNCHER:-ccache}

# An empty GIT_EXE stops ggml from asking git for the commit.
cmake -S . -B build -G Ninja --log-level=WARNING \
    -DCMAKE_PROJECT_llama.cpp_INCLUDE="$PWD/quick-build.cmake" \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE=-DNDEBUG -DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG \
    -DCMAKE_C_COMPILER_LAUNCHER="$launcher" -DCMAKE_CXX_COMPILER_LAUNCHER="$launcher" \
    -DCMAKE_EXE_LINKER_FLAGS=-s -DLLAMA_ALL_WARNINGS=OFF \
    -DLLAMA_BUILD_NUMBER=0 -DLLAMA_BUILD_COMMIT=unknown -DGIT_EXE= \
    -DBUILD_SHARED_LIBS=OFF -DGGML_OPENMP=OFF -DGGML_LLAMAFILE=OFF -DLLAMA_OPENSSL=OFF \
    -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_APP=OFF \
    -DLLAMA_BUILD_UI=OFF -DLLAMA_USE_PREBUILT_UI=OFF
cmake --build build --target llama-server --parallel "$(nproc)"
mv build/bin/llama-server .
rm -rf build
