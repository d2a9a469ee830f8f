"""One rank of a job with no framework. Its argument is JSON: what each rank does wrong."""

import json
import os
import sys
import time

import tensors

MIB = 1 << 20
names = ("RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID")
rank = next(os.environ[name] for name in names if name in os.environ)
plans = json.loads(sys.argv[1])
plan = plans.get("all", {}) | plans.get(rank, {})


def step(number):
    batch = tensors.new(8 * MIB)
    if number >= plan.get("leaks_from", 1000):
        tensors.new(plan.get("leak_mib", 1) * MIB)  # leaks
    if number == plan.get("fails_in"):
        tensors.fail(MIB)
        os._exit(1)
    tensors.free(tensors.new(MIB))
    tensors.free(batch)


tensors.new(64 * MIB)
if plan.get("extra"):
    tensors.new(48 * MIB)  # extra
if plan.get("worker") and not os.fork():
    tensors.new(1)
    os._exit(0)
for number in range(1, plan.get("steps", 40) + 1):
    step(number)
time.sleep(plan.get("lingers", 0))
sys.exit(plan.get("status", 0))
