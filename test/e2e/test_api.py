"""include/stormlog.h, and the Python module over it."""

import json
import os
import re
import subprocess
import sys

import pytest
from harness import (
    MIB,
    PROGRAMS,
    ROOT,
    python,
    simgpu,
    tensors_program,
    tensors_variables,
)

NOT_PRELOADED = "libstormlog.so is not preloaded: start the program with stormlog-run"
MODULE = ROOT / "python"


def api_user(compiler="cc", standard="c99"):
    flags = (f"-I{ROOT / 'include'}", f"-std={standard}", "-Wextra", "-pedantic", "-ldl")
    return tensors_program("api_user.c", *flags, name=f"api_user-{compiler}", compiler=compiler)


def run_python(work, code, preload=True, **variables):
    variables = tensors_variables(PYTHONPATH=f"{PROGRAMS}{os.pathsep}{MODULE}", **variables)
    code = f"import libstormlog as s\nfrom tensors import *\n{code}"
    return work.run([sys.executable, "-B", "-c", code], 0, preload, variables).stdout.splitlines()


def labels_of(events):
    kinds = ("mark", "phase_begin", "phase_end")
    return [(e["kind"], e["stack"][0]["function"]) for e in events if e["kind"] in kinds]


def labels(work):
    return labels_of(work.events("--stacks"))


@pytest.mark.parametrize("compiler, standard", [("cc", "c99"), ("c++", "c++11")])
def test_c_and_cpp_get_exact_figures_and_leave_their_labels(work, compiler, standard):
    assert work.run([api_user(compiler, standard)]).stdout.splitlines() == [
        "  0 0",
        "pytorch cpu 100 1100",
        "  0 0",
        "a device is written as cpu, cuda:N or hip:N",
        f"{100 + 7} {100 + 7 + 500} {100 + 30} 30 2",
    ]
    assert labels(work) == [
        ("mark", "before anything"),
        ("phase_begin", "load"),
        ("phase_end", "load"),
        ("phase_begin", "measured"),
        ("phase_end", "measured"),
        ("mark", ""),
    ]
    assert [event["kind"] for event in work.events()].count("step") == 1


def test_c_without_a_recording_says_why(work):
    assert set(work.run([api_user()], preload=False).stdout.splitlines()) == {NOT_PRELOADED}
    disabled = work.run([api_user()], variables={"STORMLOG_DISABLE": 1}).stdout.splitlines()
    assert disabled[0] == disabled[-1] == "recording is turned off by STORMLOG_DISABLE"
    assert not work.out.exists()


def test_python_without_the_preload_runs_the_job_and_says_why(work):
    code = """
s.mark("x"); s.step()
with s.phase("y"), s.profile("z") as measured:
    print(s.phase(abs)(-1), s.profile_call(abs, -2)[0])
print(measured)
for query in s.current_bytes, lambda: measured.peak_bytes, lambda: measured.save_timeline("t.csv"):
    try:
        query()
    except s.Unavailable as error:
        print(error)
"""
    wanted = ["1 2", f"z: not measured: {NOT_PRELOADED}", *[NOT_PRELOADED] * 3]
    assert run_python(work, code, preload=False) == wanted
    assert not os.listdir(work.path)


def test_phases_cover_blocks_functions_generators_and_coroutines(work):
    code = """
import asyncio, contextlib

@s.phase
def plain():
    "Its own words."
    s.mark("a\\0b \\udcff é")
    raise KeyError

@s.phase("generator")
def generate():
    s.mark((yield))

@s.phase("coroutine")
async def wait():
    await asyncio.sleep(0)
    s.mark("awaited")
    return 7

with contextlib.suppress(KeyError), s.phase("block"):
    plain()
generator = generate()
next(generator)
with contextlib.suppress(StopIteration):
    generator.send("sent")
print(asyncio.run(wait()), plain.__doc__)
"""
    assert run_python(work, code) == ["7 Its own words."]
    shown = {"mark": "{}", "phase_begin": "<{}", "phase_end": "{}>"}
    assert [shown[kind].format(label) for kind, label in labels(work)] == [
        *("<block", "<plain", "a\\0b \\udcff é", "plain>", "block>"),
        *("<generator", "sent", "generator>", "<coroutine", "awaited", "coroutine>"),
    ]


def test_profiles_nest_count_other_threads_and_survive_an_exception(work):
    code = """
import contextlib, threading
before = new(1000)
with contextlib.suppress(KeyError), s.profile("outer") as outer:
    free(before)
    _, inner = s.profile_call(new, 30)
    thread = threading.Thread(target=lambda: (free(new(5000)), churn(100_000)))
    thread.start(); thread.join()
    raise KeyError
for p in (outer, inner):
    print(p.start_bytes, p.peak_bytes, p.end_bytes, p.retained_bytes, p.allocations, p.device)
print(s.current_bytes(), s.peak_bytes("cpu"), s.peak_bytes(0), outer.seconds > inner.seconds > 0)
print(outer)
"""
    *figures, summary = run_python(work, code)
    assert figures == ["1000 5030 30 30 100002 cpu", "0 30 30 30 1 cpu", "30 5030 0 True"]
    assert re.fullmatch(
        r"outer: peak 4.91 KiB \(\+3.94 KiB\), retained 30 B, \d+\.\d{3} s; pytorch on cpu", summary
    )


def test_a_fork_has_figures_of_its_own(work):
    code = """
import os
new(100)
with s.profile() as measured:
    if child := os.fork():
        os.waitpid(child, 0)
    new(5)
print(s.current_bytes(), str(measured).split(": ")[-1].split(" (")[0], flush=True)
"""
    assert run_python(work, code) == [
        "5 that profile is not open in this process",
        "105 peak 105 B",
    ]


def test_a_saved_timeline_has_the_blocks_events_and_marks_only(work):
    code = """
s.mark("before"); new(1)
with s.profile("block") as measured:
    new(20); s.mark("inside")
__import__("time").sleep(0.01)
s.mark("after"); new(300)
measured.save_timeline("a timeline.jsonl")
for name in ("timeline.xyz", "missing/timeline.csv"):
    try:
        measured.save_timeline(name)
    except (ValueError, OSError) as error:
        print(error)
"""
    unknown, unwritable = run_python(work, code)
    assert "the extension must be one of" in unknown and "cannot write" in unwritable
    events = [json.loads(row) for row in (work.path / "a timeline.jsonl").read_text().splitlines()]
    assert [event["size_bytes"] for event in events if event["kind"] == "alloc"] == [20]
    assert labels_of(events) == [
        ("phase_begin", "block"),
        ("mark", "inside"),
        ("phase_end", "block"),
    ]


def test_a_timeline_is_saved_as_a_picture_and_as_a_page(work):
    code = """
import time
with s.profile("block") as measured:
    new(2000); time.sleep(0.02); s.mark("in the block"); time.sleep(0.02); new(2000)
time.sleep(0.01)
s.mark("too late"); new(1)
for name in ("t.png", "t.SVG", "t.html"):
    measured.save_timeline(name)
"""
    run_python(work, code)
    assert (work.path / "t.png").read_bytes().startswith(b"\x89PNG")
    assert "<svg" in (work.path / "t.SVG").read_text()
    page = (work.path / "t.html").read_text()
    assert "in the block" in page and "too late" not in page


def test_pttps_example_leaves_40_bytes_and_a_gpu_agrees_with_pytorch(work):
    code = """
import torch, libstormlog as s
with s.profile() as measured:
    a = torch.tensor([0.0 for _ in range(10)])
    b = torch.tensor([0.0 for _ in range(10)])
    s.mark("A and B allocated")
    c = a + b
    s.mark("C allocated")
    del a, b
    view = c[2:]
print(measured.retained_bytes, measured.peak_bytes, s.current_bytes(c.device))

kept = torch.empty(3 << 20, dtype=torch.uint8, device="cuda:1")
torch.empty(50 << 20, dtype=torch.uint8, device="cuda:1")
ours, cuda = s.usage(), torch.cuda
print(ours.device, ours.live_bytes, ours.peak_bytes, ours.reserved_bytes)
print(kept.device, cuda.memory_allocated(1), cuda.max_memory_allocated(1), cuda.memory_reserved(1))
"""
    result = work.run(
        simgpu("python", "-B", "-c", code, devices=2), variables={"PYTHONPATH": MODULE}
    )
    example, ours, pytorchs = result.stdout.splitlines()
    assert example == "40 120 40"
    assert ours == pytorchs and ours.startswith(f"cuda:1 {3 * MIB} {53 * MIB}")


def test_a_users_types_are_kept_and_checked(work):
    (work.path / "user.py").write_text("""
import libstormlog
@libstormlog.phase("load")
def load(count: int) -> str: return ""
@libstormlog.phase
def save(count: int) -> None: ...
text: str = libstormlog.profile_call(load, 1)[0]
load("many")
save("many")
libstormlog.profile_call(load, "many")
""")
    command = [python("tools"), "-m", "mypy", "--strict", "--cache-dir", os.devnull, "user.py"]
    result = work.run(command, 1, False, {"MYPYPATH": MODULE}, stdin=subprocess.DEVNULL)
    assert re.findall(r"^(\S+:\d+): error", result.stdout, re.M) == [
        f"user.py:{line}" for line in (8, 9, 10)
    ]
