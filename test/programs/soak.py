"""A long run. Prints, as JSON, the recorder's memory and the disk in use as it goes.

The arguments are the numbers of events, of distinct stacks, of threads and of kept blocks.
"""

import json
import sys
import threading
from pathlib import Path

import tensors

events, stacks, threads, blocks = map(int, sys.argv[1:])
ROUNDS = 20


def resident_bytes():
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["VmRSS"].split()[0]) * 1024


def disk_bytes():
    total = 0
    for path in Path("stormlog-out").rglob("*"):
        try:
            total += path.stat().st_blocks * 512
        except FileNotFoundError:
            pass
    return total


def run_round(number):
    for index in range(stacks // ROUNDS):
        exec(compile("tensors.churn(1)", f"generated-{number}-{index}.py", "exec"))
    for _ in range(threads // ROUNDS):
        thread = threading.Thread(target=tensors.churn, args=(1,))
        thread.start()
        thread.join()
    for _ in range(blocks // ROUNDS):
        tensors.new(1)
    tensors.churn(events // ROUNDS // 2)


baseline = resident_bytes()
tensors.new(1 << 30)  # the first allocation
tensors.free(tensors.new(1 << 40))  # the peak
samples = []
for number in range(ROUNDS):
    run_round(number)
    if number == 2:
        tensors.fail(1 << 50)  # the OOM
    samples.append({"memory": resident_bytes() - baseline, "disk": disk_bytes()})
print(json.dumps(samples))
