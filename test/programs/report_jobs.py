"""Jobs whose every figure is known by arithmetic. The arguments are a job's name and numbers."""

import ctypes
import os
import sys
import time

import tensors

MIB = 1 << 20
HOSTILE_TEXTS = [
    "</script><script>window.hacked=1</script>",
    "<img src=x onerror=window.hacked=1>",
    "<!--<script>\"'&amp;${1}`",
]
HOSTILE_BYTES = b"bad\xff \x1b[31m \xe2\x80\xae end"


class Library(ctypes.Structure):
    """The start of `struct stormlog_library`."""

    labelled = ctypes.CFUNCTYPE(None, ctypes.c_char_p)
    _fields_ = [
        ("size_bytes", ctypes.c_size_t),
        ("mark", labelled),
        ("begin", labelled),
        ("end", labelled),
        ("step", ctypes.CFUNCTYPE(None)),
    ]


def api():
    return Library.in_dll(ctypes.CDLL(None), "stormlog_library_1")


def load(size_mib):
    return tensors.new(size_mib * MIB)  # weights


def stages(weights_mib):
    """Three plateaus of equal length: the weights, with 3 x 20 MiB more, and with 5 MiB more."""
    load(weights_mib)
    time.sleep(0.15)
    api().mark(b"warmed up")
    api().begin(b"encode")
    blocks = [tensors.new(20 * MIB) for _ in range(3)]  # scratch
    time.sleep(0.15)
    for block in blocks:
        tensors.free(block)
    api().end(b"encode")
    api().begin(b"decode")
    tensors.new(5 * MIB)  # result
    time.sleep(0.15)
    api().end(b"decode")


def spikes(pairs):
    """16 MiB throughout, and for one event each, 400, 1008 and 700 MiB more."""
    load(16)
    for size_mib in (400, 1008, 700):
        tensors.churn(pairs)
        tensors.free(tensors.new(size_mib * MIB))  # spike
    tensors.churn(pairs)


def crowd(processes, sites):
    """Processes in which the heaviest lines, all with long names, keep changing."""
    for _ in range(processes - 1):
        if not os.fork():
            break
    held = []
    for index in range(sites):
        name = f"{index}-{'x' * 200}.py"
        held.append(eval(compile(f"tensors.new({(index + 1) * MIB})", name, "eval")))
        if len(held) > 20:
            tensors.free(held.pop(0))
    try:
        while True:
            os.wait()
    except ChildProcessError:
        pass


def hostile():
    for text in [*map(str.encode, HOSTILE_TEXTS), HOSTILE_BYTES]:
        api().mark(text)
        api().begin(text)
        name = text.replace(b"/", b"_") + b".py"
        source = b"tensors.new(MIB)  # " + HOSTILE_TEXTS[0].encode()
        exec(compile(source, os.fsdecode(name), "exec"))
        time.sleep(0.02)
        api().end(text)
    tensors.new(MIB)  # </script><b>bold</b>
    tensors.fail(1 << 40)
    sys.exit(1)


def context_only(host_mib):
    """A context on the GPU, and no allocation there."""
    if host_mib:
        load(host_mib)
    driver = ctypes.CDLL("libcuda.so.1")
    context = ctypes.c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    time.sleep(1.5)


if __name__ == "__main__":
    globals()[sys.argv[1]](*(int(word) for word in sys.argv[2:] if word.isdigit()))
