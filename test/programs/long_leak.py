"""Many steps that compress badly. Unless told `healthy`, every tenth keeps a block."""

import random
import sys

import tensors

chance = random.Random(0)
for step in range(int(sys.argv[1])):
    batch = tensors.new(chance.randrange(1 << 20))
    tensors.churn(20)
    tensors.free(batch)
    if step % 10 == 0 and "healthy" not in sys.argv:
        tensors.new(1 << 20)  # leaks
