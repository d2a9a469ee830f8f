"""ROCm, on a stand-in for the HIP runtime that is built against AMD's headers."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from harness import (
    KIB,
    LIBRARY,
    MIB,
    PRELOAD,
    PROGRAMS,
    ROOT,
    compiled,
    line_of,
    place,
    pool,
    prefix,
    python,
    simgpu,
    warnings,
)

SIM = ROOT / "test" / "sim" / "hip"
SHARED = ("-shared", "-fPIC")


def hip_library():
    flags = (*SHARED, SIM / "memory.c")
    return compiled(SIM / "device.c", *flags, name="libamdhip64.so")


def record(work, way, status=0):
    work.run([compiled("hip_calls.c", hip_library()), way], status)
    process = work.process()
    assert process["unmatched_frees"] == 0
    return process


def totals(process, device, memory=None):
    found = pool(process, "hip", device, memory)
    return found["allocations"], found["peak_bytes"], found["live_bytes"]


def backing_sizes(work):
    """HIP's allocations, which must all be behind a framework's pool."""
    events = [event for event in work.events() if event["kind"] == "driver_alloc"]
    assert {(event["allocator"], event["memory"]) for event in events} == {("hip", "backing")}
    return [event["size_bytes"] for event in events]


def test_our_types_are_amds():
    subprocess.run([compiled("hip_declarations.c", f"-I{ROOT / 'libstormlog'}")], check=True)


def test_each_hook_takes_what_amd_declares(tmp_path):
    """The compiler compares the number and the sizes of the parameters."""
    table = (ROOT / "libstormlog/abi/hip_abi.h").read_text().replace("\\\n", " ")
    rows = dict(re.findall(r"X\((hip\w+), \w+,\s*(\([^)]*\))", table))
    exported = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARY], text=True)
    assert set(rows) == set(re.findall(r" (hip\w+)", exported))
    rows["hipDeviceReset"] = "()"
    del rows["hipGetProcAddress_spt"]  # newer than the header
    as_c = subprocess.check_output(["cc", "-E", "-P", SIM / "device.h"], text=True)
    theirs = dict(re.findall(r"hipError_t (hip\w+)(\([^)]*\));", as_c))
    lines = [
        f'#include "{SIM}/device.h"',
        '#include "abi/hip_types.h"',
        "template <size_t...> struct Sizes {};",
        "template <class... Types> Sizes<sizeof(Types)...> of(void (*)(Types...));",
        *(
            f"decltype(of((void (*){ours})0)) same_{name} = of((void (*){theirs[name]})0);"
            for name, ours in rows.items()
        ),
    ]
    (tmp_path / "rows.cpp").write_text("\n".join(lines))
    command = ["g++", "-fsyntax-only", f"-I{ROOT / 'libstormlog'}"]
    subprocess.run([*command, tmp_path / "rows.cpp"], check=True)


def test_amds_own_runtime_answers_as_it_would_without_us(work):
    """It finds no device, so this shows only that calls and errors get through."""
    script = (
        "from ctypes import *; hip = CDLL('libamdhip64.so', RTLD_GLOBAL); block = c_void_p()\n"
        "for way in hip, CDLL(None):\n"
        "    print(way.hipMalloc(byref(block), c_size_t(8)), way.hipGetLastError())\n"
        "    print(way.hipFree(block), way.hipDeviceReset())"
    )
    command, hidden = [sys.executable, "-c", script], {"ROCR_VISIBLE_DEVICES": ""}
    plain = work.run(command, preload=False, variables=hidden)
    assert work.run(command, variables=hidden).stdout == plain.stdout


def test_linear_memory_counts_once_and_with_its_pitch(work):
    process = record(work, "linear")
    assert totals(process, "hip:0") == (5, 1000 + 2000 + 512 * 10 + 256 * 7 + 768 * 3 * 5, 0)
    assert totals(process, "hip:0", "managed") == (1, 3000, 0)


def test_pinned_memory_is_the_hosts(work):
    assert totals(record(work, "pinned"), "cpu", "pinned") == (5, 31 * KIB, 0)


def test_arrays_count_their_elements(work):
    plain = 100 * 8 + 2 * 3 * 5 * 8 + 10 * 20 * 16 + 64 * 2
    mipmapped = (16 + 4) * 3 * 8 + (64 + 8 + 1) * 2
    assert totals(record(work, "arrays"), "hip:0") == (6, plain + mipmapped, 0)


def test_stream_ordered_memory_is_on_its_streams_device(work):
    process = record(work, "streams")
    assert totals(process, "hip:1") == (2, 3 * MIB, 2 * MIB)
    assert totals(process, "hip:0") == (1, 4 * MIB, 4 * MIB)


def test_a_handle_lives_until_released_and_unmapped(work):
    process = record(work, "handles")
    assert totals(process, "hip:1") == (2, 6 * MIB, 2 * MIB)
    assert totals(process, "hip:0", "imported") == (1, 0, 0)


def test_a_reset_frees_its_device_alone(work):
    process = record(work, "reset")
    assert totals(process, "hip:0") == (1, MIB, MIB)
    assert totals(process, "hip:1") == (1, 2 * MIB, 0)
    assert {
        "hook.hip": "attached",
        "cuda.1.uuid": "GPU-0123456789abcde1",
        "cuda.1.name": "Simulated AMD GPU 1",
        "cuda.1.total_bytes": str(256 * MIB),
    }.items() <= process["facts"].items()
    assert "hook.cuda" not in process["facts"]


def test_an_oom_is_recorded_and_stays_the_threads_last_error(work):
    record(work, "failure", status=1)
    (oom,) = work.analyze()["ooms"]
    assert (oom["requested_bytes"], oom["ledger"]["free_bytes"]) == (100 * MIB, 56 * MIB)
    assert place(oom["site"]) == ("hip_calls.c", line_of("hip_calls.c", "does not fit"))


def test_functions_that_are_looked_up_are_recorded(work):
    work.run([compiled("hip_lookup.c", "-ldl"), hip_library()])
    assert totals(work.process(), "hip:0") == (2, 3000, 1000)


def test_a_probe_finds_no_hip_where_there_is_none(work):
    work.run([compiled("hip_lookup.c", "-ldl")])
    assert not work.out.exists()


def test_pytorchs_segments_from_hip_count_once_and_a_refusal_is_no_oom(work):
    shim = compiled(SIM / "cudart.c", *SHARED, hip_library(), name="libcudart-on-hip.so")
    command = simgpu("python", PROGRAMS / "hip_torch.py")
    stats = json.loads(work.run(command, variables={"LD_PRELOAD": f"{PRELOAD} {shim}"}).stdout)
    report = work.analyze()
    (process,) = report["processes"]
    tensors = pool(process, "pytorch", "cuda:0")
    assert tensors["peak_bytes"] == stats["allocated_bytes.all.peak"]
    assert tensors["peak_reserved_bytes"] == stats["reserved_bytes.all.peak"]
    assert sum(backing_sizes(work)) == stats["reserved_bytes.all.allocated"]
    assert len(report["ooms"]) == stats["num_ooms"] == 1 < stats["num_alloc_retries"]


@pytest.mark.parametrize("device_type", [1, 6], ids=["as-cuda", "as-hip"])
def test_a_hipified_allocator_of_unknown_layout_gives_its_blocks(work, device_type):
    flags = (*SHARED, "-O0", hip_library())
    library = compiled("hip_allocator.cpp", *flags, name="libc10_hip.so", compiler="g++")
    script = (
        f"import ctypes\nfor mib in 50, 70, 100: "
        f"ctypes.CDLL('{library}').allocate(ctypes.c_size_t(mib << 20), {device_type})"
    )
    (warning,) = warnings(work.run([sys.executable, "-c", script]))
    assert "recording blocks without streams" in warning
    report = work.analyze()
    (process,) = report["processes"]
    tensors = pool(process, "pytorch", "cuda:0")
    assert (tensors["live_bytes"], tensors["reserved_bytes"]) == (120 * MIB, 200 * MIB)
    assert backing_sizes(work) == [200 * MIB]
    assert "hook.cuda" not in process["facts"]
    (oom,) = report["ooms"]
    assert (oom["allocator"], oom["ledger"]["free_bytes"]) == ("pytorch", 56 * MIB)


def test_hipify_gives_the_names_that_we_look_for(tmp_path):
    """PyTorch 2.5's own converter, over its own headers."""
    (torch,) = prefix("torch-old").glob("lib/python3*/site-packages/torch")
    pluggable = "torch/csrc/cuda/CUDAPluggableAllocator.h"
    for header in ("c10/cuda/CUDACachingAllocator.h", "c10/cuda/CUDAFunctions.h", pluggable):
        (tmp_path / header).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(torch / "include" / header, tmp_path / header)
    shutil.copytree(torch / "utils" / "hipify", tmp_path / "hipify")
    script = (
        f"from hipify.hipify_python import hipify\n"
        f"hipify('{tmp_path}', output_directory='{tmp_path}', includes=['*.h'])"
    )
    subprocess.run([python("torch-old"), "-c", script], cwd=tmp_path, check=True)
    allocator = (tmp_path / "c10/hip/HIPCachingAllocator.h").read_text()
    assert "namespace c10::hip::HIPCachingAllocator {" in allocator
    assert "std::atomic<HIPAllocator*> allocator;" in allocator
    functions = (tmp_path / "c10/hip/HIPFunctions.h").read_text()
    assert "namespace c10::hip {" in functions
    assert "device_count_ensure_non_zero();" in functions
    sibling = (tmp_path / pluggable).read_text()
    assert "namespace torch::cuda::CUDAPluggableAllocator {" in sibling
    assert re.search(r" CUDAPluggableAllocator\s+: public c10::hip::HIPCachingAllocator", sibling)
