"""Imports PyTorch once, and forks a job for each line of JSON on stdin. See scenarios.py.

It runs as the `sitecustomize` of `python -m runpy`. A job returns from here to the interpreter's
start-up, so it has none of this file's frames and ends as any script does.
"""

import json
import os
import sys
from pathlib import Path

WAITER = "import os; print(os.waitstatus_to_exitcode(os.wait()[1]))"


def fork_under_plain_parent():
    """The recorder takes the child of a preloaded Python for a worker of that Python's job."""
    started, starting = os.pipe()
    if os.fork():
        os.execve(sys.executable, [sys.executable, "-I", "-S", "-c", WAITER], {})
    os.close(starting)
    os.read(started, 1)
    os.close(started)


def become(job):
    os.environ.pop("PYTHONPATH")
    os.environ.update(job["variables"])
    for descriptor, path in enumerate([os.devnull, "stdout", "stderr"]):
        with open(path, "w" if descriptor else "r") as file:
            os.dup2(file.fileno(), descriptor)
    program = Path(job["program"])
    sys.path[:0] = [str(program.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    sys.argv[1:] = [program.stem, *job["arguments"]]


def serve():
    import torch._dynamo  # noqa: F401  (every optimizer imports it)

    for line in sys.stdin:
        if not os.fork():
            fork_under_plain_parent()
            return become(json.loads(line))
        os.wait()
    os._exit(0)


serve()
