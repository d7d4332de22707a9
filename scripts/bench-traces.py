#!/usr/bin/env python3
"""The peak memory and the time of `perfbisect explain` on a large generated trace.

Exits 1 if it takes 300 MB or more, or misses the planted kernel. No file is kept.
"""

import argparse
import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MOST_BYTES = 300e6
KERNELS = 200
SLOW_KERNEL = 17
OPERATOR = (
    '{"ph":"X","cat":"cpu_op","name":"aten::op%d","pid":41,"tid":41,"ts":%.3f,"dur":%.3f,'
    '"args":{"External id":%d,"Record function id":0,"Ev Idx":%d}},\n'
)
KERNEL = (
    '{"ph":"X","cat":"kernel","name":"void generated::kernel%d<float, 128>(float*, int)",'
    '"pid":0,"tid":7,"ts":%.3f,"dur":%.3f,"args":{"External id":%d,"device":0,"stream":7,'
    '"correlation":%d,"registers per thread":32,"grid":[64,1,1],"block":[128,1,1]}},\n'
)
STEP = (
    '{"ph":"X","cat":"user_annotation","name":"ProfilerStep#%d","pid":41,"tid":41,'
    '"ts":%.3f,"dur":1},\n'
)


def write(path: Path, packed_bytes: float, slowdown: float) -> tuple[int, int]:
    """Returns the events and the bytes before packing. Steps are written out of order."""
    draw = random.Random(1)
    steps = 0
    with (
        path.open("wb") as raw,
        gzip.GzipFile(fileobj=raw, mode="wb", compresslevel=1) as out,
    ):
        out.write(b'{"schemaVersion":1,"simulated":true,"traceEvents":[\n')
        while raw.tell() < packed_bytes:
            now = 6e12 + (steps ^ 1) * KERNELS * 30
            lines = [STEP % (steps, now)]
            for kernel in range(KERNELS):
                number = steps * KERNELS + kernel
                length = draw.uniform(8, 12) * (
                    slowdown if kernel == SLOW_KERNEL else 1
                )
                start = now + kernel * 30 + draw.random()
                lines.append(
                    OPERATOR % (kernel, start, draw.uniform(4, 5), number, number)
                )
                lines.append(KERNEL % (kernel, start + 5, length, number, number))
            out.write("".join(lines).encode())
            steps += 1
        out.write(b'{"ph":"M","name":"end"}]}')
        return steps * (2 * KERNELS + 1), out.tell()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--megabytes", type=float, default=1000, help="after packing")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        good, bad = Path(folder, "good.json.gz"), Path(folder, "bad.json.gz")
        write(good, 1e6, 1)
        events, size = write(bad, options.megabytes * 1e6, 2)
        command = [options.binary, "explain", good, bad, "--format", "json"]
        begun = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            assert child.stdout is not None
            report = json.load(child.stdout)
            usage = os.wait4(child.pid, 0)[2]
        seconds, peak = time.monotonic() - begun, usage.ru_maxrss * 1024
    first = report["profile"]["rows"][0]["name"]
    print(
        f"{options.megabytes:.0f} MB of gzip, {size / 1e6:.0f} MB of JSON, {events} events: "
        f"peak {peak / 1e6:.0f} MB, {seconds:.0f} s, first row {first}"
    )
    return int(peak >= MOST_BYTES or first != f"generated::kernel{SLOW_KERNEL}")


if __name__ == "__main__":
    sys.exit(main())
