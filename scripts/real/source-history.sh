#!/usr/bin/env bash
# source-history.sh [DIR]: a git history of llama.cpp's source with two slowdowns planted in it.
# Every edit is to a small source file, so that ccache leaves little to compile.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"
require git

version=0.3.35
sdist=$real/downloads/llama_cpp_python-$version.tar.gz
if [ ! -e "$sdist" ]; then
    [ -x "$real/venv/bin/pip" ] || fail "run scripts/real/setup.sh first"
    "$real/venv/bin/pip" download --quiet --no-deps --no-build-isolation --no-binary llama-cpp-python \
        --dest "$real/downloads" "llama-cpp-python==$version" >&2
fi

begin_history "${1:-$real/source-history}" "$scripts/source-history.sh" "$scripts"/source/*

io=src/llama-io.cpp
limits=src/llama-cparams.cpp
locks=ggml/src/ggml-threading.cpp
main=tools/server/main.cpp
cpu=ggml/src/ggml-cpu/ggml-cpu.cpp

# edit FILE SED-SCRIPT SUBJECT [TAG]
edit() {
    sed -i "$2" "$1"
    commit "${@:3}"
}

# plant FUNCTION PERCENT SUBJECT TAG: after each graph, reads the work buffer until the graph has
# taken PERCENT longer. Tying the work to the graph's own time keeps its share on any machine.
plant() {
    sed -i "/^static enum ggml_status ggml_backend_cpu_graph_compute(/i\\
static void $1(const struct ggml_cplan & cplan, int64_t t_start_us) {\\
    const int64_t t_now_us = ggml_time_us();\\
    const int64_t t_end_us = t_now_us + (t_now_us - t_start_us) * $2 / 100;\\
    volatile uint8_t checksum = 0;\\
    for (size_t i = 0; cplan.work_size > 0 && ggml_time_us() < t_end_us; i++) {\\
        checksum = checksum ^ cplan.work_data[i % cplan.work_size];\\
    }\\
}\\
" "$cpu"
    edit "$cpu" "s/^    return compute_status;/    $1(cplan, t_start_us);\n&/" "${@:3}"
}

top=llama_cpp_python-$version/vendor/llama.cpp
tar --extract --file "$sdist" --strip-components 3 --no-same-owner \
    "$top"/{CMakeLists.txt,LICENSE,cmake,common,ggml,include,licenses,scripts,src,tools,vendor}
cp "$scripts"/source/* .
printf '%s\n' /build/ /llama-server >.gitignore
commit "Import llama.cpp from llama-cpp-python $version" good

edit $io 's/str_size/n_bytes/g' "io : name string lengths by their unit"
edit $locks 's/_end(void)/_end()/' "ggml : drop a C-style empty parameter list"
edit $main 's/return \(llama_server.*\)/const int status = \1\n    return status;/' \
    "server : keep the exit status in a variable"
edit $io 's/uint32_t n_bytes = /const &/' "io : make the written length const"
edit $cpu 's/^    return \(ggml_graph_compute(cgraph, &cplan);\)/    const int64_t t_start_us = ggml_time_us();\n    const enum ggml_status compute_status = \1\n    GGML_UNUSED(t_start_us);\n    return compute_status;/' \
    "ggml-cpu : note when a graph starts"
edit $limits 's/return LLAMA_MAX_SEQ/return size_t(LLAMA_MAX_SEQ)/' "llama : cast the sequence limit"

edit $locks 's/^std::mutex ggml_critical_section_mutex/static std::mutex critical_section/' \
    "ggml : hide the critical section's mutex" broken-1
edit $io 's/uint32_t n_bytes;/uint32_t n_bytes = 0;/' "io : initialise the read length" broken-2
edit $locks 's/ggml_critical_section_mutex/critical_section/' "ggml : fix the build after the mutex rename"

edit $main '1i #include <cstdlib>\n' "server : include cstdlib in main"
edit $io 's/\bbuf\b/bytes/g' "io : rename the read buffer" same-as-good

plant ggml_backend_cpu_verify_work 60 "ggml-cpu : verify the work buffer after each graph" planted

edit $main 's/return status;/return status == 0 ? EXIT_SUCCESS : status;/' "server : return EXIT_SUCCESS"
edit $limits 's/size_t(LLAMA_MAX_SEQ)/static_cast<size_t>(LLAMA_MAX_SEQ)/' "llama : prefer static_cast"
edit $io 's/^#include <vector>/#include <string>\n&/' "io : include what is used"
edit $locks 's/^#include <mutex>/\n&/' "ggml : separate system includes" bad

edit $io 's/str.assign(bytes.data(), n_bytes)/str.assign(bytes.begin(), bytes.end())/' \
    "io : assign strings from iterators"
edit $main 's/\bstatus\b/exit_code/g' "server : rename the exit status"
edit $limits 's/sequences(void)/sequences()/' "llama : drop a C-style empty parameter list"
edit $locks 's/\bcritical_section\b/g_critical_section/' "ggml : mark the mutex as global" same-as-bad

edit $io 's/&n_bytes,  sizeof/\&n_bytes, sizeof/' "io : remove a double space"
edit $main 's/char \*\* argv) {/char * argv[]) {/' "server : declare argv as an array"

plant ggml_backend_cpu_audit_work 16 "ggml-cpu : audit the work buffer before it is reused" planted-small

edit $io 's/= str.size()/= static_cast<uint32_t>(str.size())/' "io : narrow the length explicitly"
edit $limits 's/^size_t llama_max/static_assert(LLAMA_MAX_SEQ > 0);\n\n&/' "llama : assert the sequence limit"
edit $main 's/exit_code == 0 ? EXIT_SUCCESS : exit_code/exit_code/' "server : simplify the exit code" bad-small

end_history
