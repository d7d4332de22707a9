"""Measures one server with perfbisect and with `vllm bench serve` in turn, and prints both.

Usage: agreement.py PERFBISECT VLLM llama.cpp|mock
"""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

REAL = Path(
    os.environ.get("PERFBISECT_REAL_DIR", Path.home() / ".cache/perfbisect-real")
)
METRICS = [
    "median_ttft_ms",
    "median_tpot_ms",
    "median_itl_ms",
    "median_e2el_ms",
    "output_throughput",
    "total_output_tokens",
]


@dataclass
class Case:
    server: list[str]
    streams: int
    requests: int
    output_len: int
    repeats: int


def case_of(name: str, perfbisect: str, port: int) -> Case:
    if name == "mock":
        server = [
            perfbisect,
            "sim",
            "serve",
            "--set",
            "tpot_ms=40",
            "--port",
            str(port),
        ]
        return Case(server, streams=64, requests=64, output_len=512, repeats=2)
    server = [str(REAL / "releases/9222/bin/llama-server"), "--host", "127.0.0.1"]
    server += ["--port", str(port), "-m", str(REAL / "models/smollm2-q8_0.gguf")]
    server += ["-t", "1", "-c", "4096", "-np", "2", "--no-cache-prompt"]
    return Case(server, streams=2, requests=4, output_len=32, repeats=5)


def wait_until_ready(url: str) -> None:
    for _ in range(300):
        try:
            urllib.request.urlopen(f"{url}/health", timeout=5).close()
            return
        except OSError:
            time.sleep(0.2)
    sys.exit("the server did not get ready; run scripts/real/setup.sh first")


def clients(
    perfbisect: str, vllm: str, url: str, case: Case, seed: int
) -> list[list[str]]:
    """Each command lacks only the name of its result file."""
    ours = f"""bench --url {url} --concurrency {case.streams} --requests {case.requests}
        --input-len 32 --output-len {case.output_len} --warmup 0 --save"""
    theirs = f"""bench serve --base-url {url} --model any --dataset-name random --seed {seed}
        --max-concurrency {case.streams} --num-prompts {case.requests} --random-input-len 32
        --random-output-len {case.output_len} --temperature 0 --ignore-eos --disable-tqdm
        --percentile-metrics ttft,tpot,itl,e2el --save-result"""
    tokenizer = ["--tokenizer", str(REAL / "models/smollm2")]
    return [
        [perfbisect, *ours.split()],
        [vllm, *theirs.split(), *tokenizer, "--result-filename"],
    ]


def measure(command: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "result.json"
        quiet = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1"}
        done = subprocess.run(
            [*command, result], env=os.environ | quiet, capture_output=True, check=False
        )
        if done.returncode != 0:
            sys.exit(f"{command[0]} failed:\n{done.stderr.decode()[-2000:]}")
        document = json.loads(result.read_text())
    return {metric: document[metric] for metric in METRICS}


def main() -> None:
    if len(sys.argv) != 4 or sys.argv[3] not in ("llama.cpp", "mock"):
        sys.exit(__doc__)
    perfbisect, vllm, name = sys.argv[1:]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    case, url = case_of(name, perfbisect, port), f"http://127.0.0.1:{port}"
    runs: list[list[dict[str, float]]] = [[], []]
    server = subprocess.Popen(
        case.server, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        wait_until_ready(url)
        for repeat in range(case.repeats):
            commands = clients(perfbisect, vllm, url, case, repeat)
            for side in (0, 1) if repeat % 2 == 0 else (1, 0):
                runs[side].append(measure(commands[side]))
    finally:
        server.terminate()
        server.wait()
    print(
        "| Metric | perfbisect | `vllm bench serve` | Difference |\n|---|---|---|---|"
    )
    for metric in METRICS:
        sides = [[run[metric] for run in side] for side in runs]
        cells = [
            f"{statistics.mean(side):.2f} ± {statistics.stdev(side):.2f}"
            for side in sides
        ]
        difference = statistics.mean(sides[0]) / statistics.mean(sides[1]) - 1
        print(f"| `{metric}` | {cells[0]} | {cells[1]} | {difference:+.1%} |")


if __name__ == "__main__":
    main()
