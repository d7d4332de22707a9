#!/usr/bin/env bash
# vllm-history.sh [DIR]: commits of vLLM's Python, two of which slow every step of the engine.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"
require git
[ -e "$real/vllm/compiled/vllm" ] || fail "run scripts/real/vllm-setup.sh first"

begin_history "${1:-$real/vllm-history}" "$scripts/vllm-history.sh" "$scripts/vllm/build.sh"
tar -xzf "$real/vllm/vllm-0.11.0.tar.gz" --strip-components 1 vllm-0.11.0/vllm
cp "$scripts/vllm/build.sh" .
commit "Import vLLM 0.11.0" good

note() {
    echo "# $2" >>"vllm/$1"
    commit "$2" "${@:3}"
}
note v1/request.py "Describe the states of a request"
note v1/core/sched/scheduler.py "Describe the order of scheduling"
sed -i 's/^        scheduler_output = self.scheduler.schedule()$/&\n        time.sleep(0.1)/' vllm/v1/engine/core.py
commit "Let the workers settle before each step" planted
note v1/outputs.py "Describe the sampler's output" bad
sed -i 's/^        logits = logits.to(torch.float32)$/&\n        for _ in range(24):\n            logits.sort(dim=-1)/' vllm/v1/sample/sampler.py
commit "Rank the logits before sampling" slow-operator
end_history
