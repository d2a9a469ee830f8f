"""Checks STORMLOG_CUPTI=1 under the PyTorch of this Python.

usage: cupti_check.py LIBRARY BIN_DIR

Fails if CUPTI did not attach, or if the recorded totals are not PyTorch's own.
"""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

MIB = 1 << 20
COUNTERS = {
    "allocations": "allocation.all.allocated",
    "peak_bytes": "allocated_bytes.all.peak",
    "reserved_bytes": "reserved_bytes.all.current",
    "peak_reserved_bytes": "reserved_bytes.all.peak",
}


def use_driver_pool():
    """Returns what the driver says that its default pool reserves for one block."""
    reserved_now = 5  # CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT
    driver = ctypes.CDLL("libcuda.so.1")
    address, reserved, pool = ctypes.c_uint64(), ctypes.c_uint64(), ctypes.c_void_p()
    if driver.cuMemAllocAsync(ctypes.byref(address), ctypes.c_size_t(40 * MIB), None):
        return None
    driver.cuDeviceGetDefaultMemPool(ctypes.byref(pool), 0)
    driver.cuMemPoolGetAttribute(pool, reserved_now, ctypes.byref(reserved))
    return reserved.value


def job():
    import torch

    layers = [torch.nn.Linear(512, 512), torch.nn.ReLU(), torch.nn.Linear(512, 1)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(5):
        optimizer.zero_grad()
        model(torch.randn(256, 512, device="cuda")).sum().backward()
        optimizer.step()
    torch.cuda.synchronize()
    stats = torch.cuda.memory_stats()
    print(json.dumps({"pid": os.getpid(), "driver_pool": use_driver_pool(), "stats": stats}))


def record(library, tools):
    """What the job printed, and the report of its process."""
    with tempfile.TemporaryDirectory() as directory:
        preload = f"{library} {os.environ.get('LD_PRELOAD', '')}".strip()
        variables = {"LD_PRELOAD": preload, "STORMLOG_CUPTI": "1", "STORMLOG_DIR": directory}
        command = [sys.executable, __file__, "--job"]
        output = subprocess.check_output(command, env=os.environ | variables, timeout=300)
        told = json.loads(output.splitlines()[-1])
        command = [tools / "stormlog-analyze", "--format", "json", directory]
        report = json.loads(subprocess.check_output(command))
    (process,) = [each for each in report["processes"] if each["pid"] == told["pid"]]
    return told, process


def check(library, tools):
    told, process = record(library, tools)
    facts = process["facts"]
    for key in sorted(facts):
        if key.startswith(("hook.", "trouble.")):
            print(f"{key}: {facts[key]}")
    recorded = {}
    for pool in process["pools"]:
        figures = ", ".join(f"{name} {pool[name]}" for name in COUNTERS)
        print(f"{pool['allocator']} {pool['device']} {pool['memory']}: {figures}")
        if (pool["allocator"], pool["memory"]) == ("pytorch", "device"):
            recorded = pool
    print(f"the driver's own figure for its pool: {told['driver_pool']}")

    problems = [
        f"{name} is {recorded.get(name)}, and PyTorch counts {told['stats'][counter]}"
        for name, counter in COUNTERS.items()
        if recorded.get(name) != told["stats"][counter]
    ]
    if facts.get("hook.cupti") != "attached":
        problems.append("CUPTI did not attach")
    for problem in problems:
        print(f"FAILED: {problem}")
    if not problems:
        print("CUPTI attached, and the totals are PyTorch's")
    return 1 if problems else 0


if __name__ == "__main__":
    if sys.argv[1:] == ["--job"]:
        job()
    elif len(sys.argv) == 3:
        sys.exit(check(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()))
    else:
        sys.exit(__doc__)
