"""Many steps that compress badly. Arguments: the steps, how often one keeps a block, and `fail`."""

import os
import random
import sys

import tensors

steps, period = map(int, sys.argv[1:3])
chance = random.Random(0)
for step in range(1, steps + 1):
    batch = tensors.new(chance.randrange(1 << 20))
    tensors.churn(20)
    tensors.free(batch)
    if step % period == 0:
        tensors.new(1 << 20)  # leaks
if "fail" in sys.argv:
    tensors.fail(1 << 20)
    os._exit(1)
