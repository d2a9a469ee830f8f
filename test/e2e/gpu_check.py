"""The exactness comparison on whatever GPU this Python's PyTorch finds. Run by test/gpu-check."""

import importlib.util
import os
import signal
import sys
import tempfile
from pathlib import Path

import exactness
from harness import PRELOAD, Workspace, warnings

NEED_A_REAL_GPU = ["convolutions", "nccl", "compiled"]


def default_workloads():
    names = exactness.ANYWHERE + NEED_A_REAL_GPU
    if importlib.util.find_spec("transformers") is None:
        print("NOT RUN: gpt2, since this Python has no transformers")
        names.remove("gpt2")
    return names


def check(work, workloads, setting):
    variables = {
        "PYTORCH_CUDA_ALLOC_CONF": setting,
        "LD_PRELOAD": f"{PRELOAD} {os.environ.get('LD_PRELOAD', '')}",
    }
    command = [sys.executable, exactness.WORKLOADS, *workloads, "kill"]
    result = work.run(command, -signal.SIGKILL, variables=variables)
    failures = len(warnings(result))
    print(*warnings(result), sep="\n", end="\n" if failures else "")
    for label, recorded, expected in exactness.comparisons(work, result.stdout):
        same = recorded == expected
        failures += not same
        print(f"{'ok' if same else 'DIFFERS'}: {setting}, {label}")
        if not same:
            print(f"  recorded {recorded}\n  PyTorch  {expected}")
    print(work.tool("analyze", "--top", "3").stdout)
    return failures


def main():
    workloads = sys.argv[1:] or default_workloads()
    failures = 0
    for setting in ("expandable_segments:False", "expandable_segments:True"):
        with tempfile.TemporaryDirectory() as directory:
            failures += check(Workspace(Path(directory)), workloads, setting)
    print(f"gpu-check: {failures} differences")
    return failures > 0


sys.exit(main())
