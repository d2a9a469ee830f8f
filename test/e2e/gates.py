"""A small training job whose every byte is known, for the tests of diffs, checks and recipes."""

import json
import sys

from harness import MIB, simgpu, tensors_variables

JOB = """\
import tensors


def build():
    weights = tensors.new({weights})
    table = tensors.new({table})
    return weights, table


def step(history):
    batch = tensors.new({batch})
    scratch = tensors.new(4096)
    if {leak}:
        history.append(tensors.new({leak}))
    tensors.free(scratch)
    tensors.free(batch)


build()
history = []
for _ in range({steps}):
    step(history)
"""
SIZES = {"weights": 64 * MIB, "table": 16 * MIB, "batch": 20 * MIB - 4096, "leak": 0, "steps": 40}
PEAK = 100 * MIB
WEIGHTS_LINE, TABLE_LINE, BATCH_LINE, LEAK_LINE = 5, 6, 11, 14

# Takes memory straight from the driver, on its last line.
DRIVER_CALL = """
import ctypes
cuda, context, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), {device}) == 0
assert cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t({size})) == 0
"""


def job(**sizes):
    return JOB.format(**SIZES | sizes)


def record(work, source=None, name="train.py", status=0, gpu=False, **variables):
    path = work.path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(source or job())
    command = [sys.executable, name]
    command = simgpu(*command, devices=2) if gpu else command
    work.run(command, status, variables=tensors_variables(**variables))


def record_on_gpu(work, size, device=0, **variables):
    """Returns the line of the driver's allocation."""
    source = job() + DRIVER_CALL.format(size=size, device=device)
    record(work, source, gpu=True, **variables)
    return len(source.splitlines())


def as_json(work, tool, *arguments, status=0):
    return json.loads(work.tool(tool, "--format", "json", *arguments, status=status).stdout)
