"""STORMLOG_CUPTI=1, on a stand-in for libcupti that is built against NVIDIA's headers."""

import fcntl
import functools
import os
import shutil
import subprocess
import time

import pytest
from harness import (
    BUILD,
    KIB,
    LIBRARY,
    MIB,
    PRELOAD,
    PROGRAMS,
    ROOT,
    compiled,
    cuda_program,
    pool,
    prefix,
    simgpu,
    tool_path,
    wait_until,
    warnings,
)

STAND_IN = ROOT / "test" / "sim" / "cupti" / "cupti.c"
TAKEN = "stormlog: another profiler has CUPTI; recording without it"


@functools.cache
def library(headers):
    """Built with these headers or with none, whatever this machine's Toolkit."""
    build = BUILD / "test" / ("with-cupti" if headers else "without-cupti")
    build.mkdir(parents=True, exist_ok=True)
    built = build / "lib" / "libstormlog.so"
    command = ["make", "-s", "-j2", f"BUILD={build}", f"CUPTI_INCLUDE={headers}", "CFLAGS=-O1 -g"]
    clean = {"PATH": os.environ["PATH"]}
    with open(build / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run([*command, "WERROR=-Werror", built], cwd=ROOT, env=clean, check=True)
    return built


def headers():
    return prefix("torch") / "include"


def stand_in(name="libcupti.so.13"):
    return compiled(STAND_IN, "-shared", "-fPIC", "-isystem", headers(), name=name)


def job(way):
    program = cuda_program("cupti_job.c", stand_in(), "-lcuda", "-ldl", env="torch")
    return simgpu(program, way)


def wanted(**more):
    return {"LD_PRELOAD": library(headers()), "STORMLOG_CUPTI": 1} | more


def record(work, way, status=0, **variables):
    return work.run(job(way), status, variables=wanted(**variables))


def static_bytes(process):
    found = pool(process, "cuda", "cuda:0", "static")
    return found["peak_bytes"], found["live_bytes"]


def kinds_of_memory(process):
    return {each["memory"] for each in process["pools"]}


@pytest.mark.parametrize("way", ["exit", "fork"])
def test_modules_variables_and_pools_are_recorded_and_nothing_twice(work, way):
    result = record(work, way)
    assert not warnings(result)
    process = work.process()
    assert process["facts"]["hook.cupti"] == "attached"
    assert static_bytes(process) == (2 * 16 * KIB, (16 + 8) * KIB)
    pools = pool(process, "cuda", "cuda:0", "driver_pools")
    reserved = [int(word) for word in result.stdout.split()]
    assert [pools["peak_reserved_bytes"], pools["reserved_bytes"]] == reserved
    device = pool(process, "cuda", "cuda:0")
    assert (device["allocations"], device["live_bytes"]) == (1002, MIB + 1000 * KIB)
    assert process["unmatched_frees"] == 0


def test_records_come_before_an_oom(work):
    record(work, "oom", status=2)
    events = [event for event in work.events() if event["kind"] in ("driver_alloc", "oom")]
    variable, oom = events[-2:]
    assert (variable["memory"], variable["size_bytes"], oom["kind"]) == ("static", 8 * KIB, "oom")


def test_records_reach_the_ring_while_the_job_is_idle(work):
    with work.start(job("wait"), variables=wanted()) as running:
        running.stdout.readline()
        wait_until(lambda: static_bytes(work.process())[1] == 24 * KIB)
        running.kill()


def test_a_flush_that_hangs_does_not_hold_the_job(work):
    command, variables = job("exit"), wanted(SIMCUPTI="stuck")
    start = time.monotonic()
    work.run(command, variables=variables)
    assert time.monotonic() - start < 30
    assert work.process()["status"] == "completed"


def test_it_is_off_by_default(work):
    record(work, "exit", STORMLOG_CUPTI="")
    process = work.process()
    assert "hook.cupti" not in process["facts"]
    assert kinds_of_memory(process) == {"device"}


def test_a_process_without_cuda_is_left_alone(work):
    result = work.run(["cat", "/proc/self/status", "/proc/self/maps"], variables=wanted())
    assert "Threads:\t1\n" in result.stdout and "libcupti" not in result.stdout
    assert not result.stderr and not work.out.exists()


@pytest.mark.parametrize(("way", "mode"), [("exit", "taken"), ("profiler-first", "")])
def test_it_steps_aside_for_a_profiler_that_came_first(work, way, mode):
    assert warnings(record(work, way, SIMCUPTI=mode)) == [TAKEN]
    process = work.process()
    assert process["facts"]["trouble.cupti"] in TAKEN
    assert kinds_of_memory(process) == {"device"}


def test_it_hands_over_to_a_profiler_that_comes_later(work):
    assert warnings(record(work, "profiler-later")) == [TAKEN]
    assert static_bytes(work.process())[1] == 24 * KIB


def test_a_profiler_reaches_the_libcupti_that_it_was_linked_with(work):
    """The one that is loaded first refuses every subscriber."""
    source = work.path / "other.c"
    source.write_text("int cuptiSubscribe(void) { return 39; }")
    other = compiled(source, "-shared", "-fPIC", name="libcupti.so.12")
    flags = (f"-L{stand_in().parent}", "-l:libcupti.so.13", "-lcuda", "-ldl")
    program = cuda_program("cupti_job.c", *flags, env="torch", name="cupti_job-by-name")
    variables = {"LD_PRELOAD": f"{PRELOAD} {other}", "LD_LIBRARY_PATH": stand_in().parent}
    work.run(simgpu(program, "profiler-first"), variables=variables)


def test_a_refusal_is_named(work):
    (warning,) = warnings(record(work, "profiler-later", SIMCUPTI="broken"))
    assert "CUPTI_ERROR_NOT_COMPATIBLE" in warning


def test_a_build_without_the_headers_says_so(work):
    (warning,) = warnings(record(work, "exit", LD_PRELOAD=library("")))
    assert "built without CUPTI's headers" in warning
    assert pool(work.process(), "cuda", "cuda:0")["allocations"] == 1002


def test_the_flag_opens_a_libcupti_that_the_job_lacks(work):
    (work.path / "bin").mkdir()
    (work.path / "lib").symlink_to(library(headers()).parent)
    run = shutil.copy(tool_path("run"), work.path / "bin")
    script = (
        "from ctypes import *; driver = CDLL('libcuda.so.1'); driver.cuInit(0)\n"
        "driver.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0)\n"
        "assert not hasattr(CDLL(None), 'cuptiActivityEnable')"
    )
    command = [run, "--cupti", "--", *simgpu("python", "-c", script, env="cuda-13")]
    work.run(command, preload=False, variables={"LD_LIBRARY_PATH": stand_in().parent})
    assert work.process()["facts"]["hook.cupti"] == "attached"


def test_libcupti_is_never_linked():
    for each in (LIBRARY, library(headers())):
        assert "cupti" not in subprocess.check_output(["nm", "-Du", each], text=True)


@pytest.mark.parametrize(("mode", "status"), [("", 0), ("taken", 1)])
def test_the_check_for_real_gpus_tells_whether_cupti_attached(work, mode, status):
    check = [PROGRAMS / "cupti_check.py", library(headers()), tool_path("run").parent]
    variables = {"LD_PRELOAD": stand_in("libcupti-first.so"), "SIMCUPTI": mode}
    result = work.run(simgpu("python", *check), status, False, variables)
    assert result.stdout.count("FAILED") == status
