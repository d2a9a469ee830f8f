"""With and without the preload, a job prints the same and ends the same."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest
from harness import (
    LIBRARY,
    PROGRAMS,
    ROOT,
    compiled,
    line_of,
    place,
    pool,
    python,
    simgpu,
    tensors_program,
    tensors_variables,
    warnings,
)


def same_with_and_without(work, command, status=0, variables=None, preloaded=None):
    plain = work.run(command, status, False, variables)
    recorded = work.run(command, status, True, (variables or {}) | (preloaded or {}))
    assert (recorded.stdout, recorded.stderr) == (plain.stdout, plain.stderr)
    return recorded.stdout


@pytest.mark.parametrize(
    "script, status",
    [
        ("env | grep -v ^LD_PRELOAD= | sort; ls /proc/self/fd /proc/self/task | wc -l; exit 7", 7),
        ("dash -c 'echo $((6 * 7)) | cat; exec false'", 1),
        ("(kill -TERM $$)", -signal.SIGTERM),
        ("echo 'int main(){return 3;}' | gcc -x c - -o a && sha256sum a && ./a", 3),
        ("rm -rf r; git init -qb main r && cd r && echo a > a && git add a && git write-tree", 0),
        ("rm -rf v; python3 -m venv v && v/bin/pip list --disable-pip-version-check", 0),
    ],
    ids=["bash", "dash", "signal", "gcc", "git", "pip"],
)
def test_programs_without_cuda_notice_nothing_and_leave_nothing(work, script, status):
    same_with_and_without(work, ["bash", "-c", script], status, {"STORMLOG_MAX_SIZE": "nonsense"})
    assert not work.out.exists()


def test_a_probe_finds_no_cuda_where_there_is_none(work):
    output = same_with_and_without(work, [compiled("probe.c")])
    assert re.findall(r"(\w+): found 1", output) == ["puts"] * 9
    assert not work.out.exists()


def test_lookups_in_a_driver_give_only_what_it_has_again_and_again(work):
    driver = compiled("old_driver.c", "-shared", "-fPIC", name="libold.so")
    output = same_with_and_without(work, [compiled("probe.c"), driver])
    assert output.count("library cuMemAllocAsync: found 0, error 1\n") == 3
    assert output.count("0 42 1\nunloaded: 1\n") == 3
    assert work.process()["pools"][0]["allocations"] == 3


def test_an_unknown_abi_is_left_unwrapped_with_one_line(work):
    driver = compiled("future_driver.c", "-shared", "-fPIC", "-DAS_LIBRARY", name="libfuture.so")
    result = work.run([compiled("future_driver.c", str(driver))])
    assert result.stdout.split() == ["libfuture.so", "libfuture.so", "libstormlog.so"]
    (warning,) = warnings(result)
    assert "cuMemAlloc of CUDA 99.0" in warning


@pytest.mark.parametrize(
    "habit, status, statuses",
    [
        ("keep_errors", 0, ["completed"]),
        ("close_descriptors", 0, ["completed"]),
        ("change_directory", 0, ["completed"]),
        ("take_signals", 0, ["completed"]),
        ("exit_in_handler", signal.SIGALRM, ["failed"]),
        ("exit_main_thread", 0, ["completed"]),
        ("fork_among_threads", 0, ["completed"] * 51),
        ("use_vfork", 0, ["completed"]),
        ("become_another", 0, ["completed"]),
        ("start_child", 0, ["completed"] * 2),
    ],
)
def test_a_programs_habits_work_and_are_recorded(work, habit, status, statuses):
    same_with_and_without(work, [tensors_program("habits.c"), habit], status)
    processes = [
        p
        for session in work.sessions()
        for p in work.analyze("--session-id", session["id"])["processes"]
    ]
    assert [process["status"] for process in processes] == statuses
    assert all(process["exact"] and not process["notes"] for process in processes)
    expected_events = {"keep_errors": 200000, "close_descriptors": 200001, "use_vfork": 2}
    assert processes[0]["events"] == expected_events.get(habit, processes[0]["events"]) > 0


def test_a_program_built_with_asan_starts(work):
    program = tensors_program("habits.c", "-fsanitize=address", name="habits-asan", compiler="gcc")
    same_with_and_without(work, [program, "keep_errors"])
    assert work.process()["events"] == 200000


def unwinding_program():
    library = compiled(
        "unwinding.cpp", "-shared", "-fPIC", "-DAS_LIBRARY", name="libunwinding.so", compiler="g++"
    )
    return compiled("unwinding.cpp", str(library), compiler="g++")


def test_exceptions_and_pthread_exit_pass_through_the_hooks(work):
    output = same_with_and_without(work, [unwinding_program()])
    assert output == "unwound\nunwound\nthrown through the hook\nunwound\n"
    (site,) = work.process()["pools"][0]["peak_sites"]
    assert site["function"] == "allocate(void*)"


def test_an_unknown_allocator_layout_degrades_with_one_line(work):
    (warning,) = warnings(work.run([unwinding_program(), "cuda"]))
    assert "has a layout that stormlog does not know" in warning
    recorded = pool(work.process(), "pytorch", "cuda:0")
    assert (recorded["live_bytes"], recorded["reserved_bytes"]) == (512, 2048)


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
@pytest.mark.parametrize("order", ["{allocator} {ours}", "{ours} {allocator}"])
def test_another_malloc_can_be_preloaded_before_or_after(work, allocator, order):
    both = {"LD_PRELOAD": order.format(allocator=allocator, ours=LIBRARY)}
    for command in (
        [tensors_program("habits.c"), "fork_among_threads"],
        [python("torch"), PROGRAMS / "host_training.py", "train"],
    ):
        same_with_and_without(work, command, 0, {"LD_PRELOAD": allocator}, both)
    assert [session["status"] for session in work.sessions()] == ["completed"] * 2


@pytest.mark.parametrize("wheel", ["torch", "torch-old"])
def test_training_profiling_and_loading_on_the_host_are_unchanged(work, wheel):
    command = [python(wheel), PROGRAMS / "host_training.py", "train", "profiled", "loaders"]
    variables = {
        "OMP_NUM_THREADS": 2,
        "KINETO_LOG_LEVEL": 6,
        "PYTHONWARNINGS": "ignore::UserWarning",
    }
    assert int(same_with_and_without(work, command, variables=variables).split()[0]) > 0
    (session,) = work.sessions()
    main, *workers = work.analyze()["processes"]
    assert session["status"] == "completed"
    assert [(worker["role"], worker["parent"]) for worker in workers] == [
        ("worker", main["id"])
    ] * 4
    in_a_worker = "host_training.py", line_of("host_training.py", "in a worker")
    for worker in workers:
        assert in_a_worker in map(place, worker["pools"][0]["peak_sites"])
    assert "4 workers used only the host" in work.tool("analyze").stdout


def test_torch_compile_on_the_host_is_unchanged(work):
    command = [python("torch"), PROGRAMS / "host_training.py", "compiled"]
    variables = {
        "TORCHINDUCTOR_CACHE_DIR": work.path / "torchinductor_cache",
        "TORCHINDUCTOR_COMPILE_THREADS": 1,
    }
    recorded = work.run(command, variables=variables)  # first, so that it is the one that compiles
    assert recorded.stdout == work.run(command, preload=False, variables=variables).stdout
    assert warnings(recorded) == []
    sites = work.analyze()["processes"][0]["pools"][0]["peak_sites"]
    assert {place(site)[0] for site in sites} == {"host_training.py"}


def test_pytorchs_own_history_is_unchanged(work):
    def history(preload):
        snapshot = json.loads(
            work.run(simgpu("python", PROGRAMS / "blocks.py"), preload=preload).stdout
        )
        return [
            (e["action"], e.get("addr"), e["size"], e["frames"])
            for e in snapshot["device_traces"][0]
        ]

    assert history(True) == history(False)


def test_a_closed_stderr_does_not_turn_a_warning_into_sigpipe(work):
    reading, writing = os.pipe()
    os.close(reading)
    command = [tensors_program("habits.c"), "keep_errors"]
    work.run(command, variables={"STORMLOG_STACKS": "nonsense"}, stderr=writing)
    os.close(writing)
    assert work.process()["events"] == 200000


@pytest.mark.parametrize(
    "variable, value",
    [
        ("STORMLOG_MAX_SIZE", "lots"),
        ("STORMLOG_MAX_SIZE", "5"),
        ("STORMLOG_MAX_TOTAL", "-1"),
        ("STORMLOG_STACKS", "all\x1b[2J"),
        ("STORMLOG_QUIET", "maybe"),
        ("STORMLOG_DISABLE", "2"),
        ("STORMLOG_DIR", "x" * 5000),
        ("STORMLOG_RING_DIR", "relative"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_setting_gets_a_warning_and_the_default(work, variable, value):
    result = work.run(
        [sys.executable, "-c", "import tensors; tensors.new(1)"],
        variables=tensors_variables(**{variable: value}),
    )
    (warning,) = warnings(result)
    assert warning.startswith(f"stormlog: {variable}=") and "\x1b" not in warning
    assert work.process()["pools"][0]["peak_sites"][0]["function"] == "<module>"


def test_disabled_it_records_nothing(work):
    work.run([tensors_program("habits.c"), "keep_errors"], variables={"STORMLOG_DISABLE": "True\r"})
    assert not work.out.exists()


def test_the_library_needs_only_libc_and_exports_only_its_list():
    def read(*command):
        return subprocess.check_output([*command, LIBRARY], text=True)

    needed = set(re.findall(r"NEEDED.*\[(.*?)\.so", read("readelf", "-d")))
    assert needed <= {"libc", "libdl", "libpthread", "ld-linux-x86-64", "ld-linux-aarch64"}
    listed = re.sub(
        r"/\*.*?\*/", "", (ROOT / "preload" / "libstormlog.map").read_text(), flags=re.DOTALL
    )
    exported = {line.split()[-1] for line in read("nm", "-D", "--defined-only").splitlines()}
    assert exported == set(re.findall(r"(\w+);", listed))

    # Later versions of these are the same functions, moved or renamed inside glibc.
    moved = re.compile(r"pthread_|dl|[fl]?stat(64)?$|__isoc23_|posix_spawn")
    for name, version in re.findall(r"(\w+)@GLIBC_(\S+)", read("nm", "-D", "--undefined-only")):
        assert version != "PRIVATE"
        assert int(version.split(".")[1]) <= 28 or moved.match(name), name
