"""stormlog-track, on jobs that know nothing of it."""

import csv
import json
import random
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import MIB, PROGRAMS, simgpu, tool_path, wait_until

TRACK = tool_path("track")
JOB = "from device import *; take(100); reach('small'); take(700); reach('large')"


class Machine:
    """Two simulated devices of 1,000 MiB, which a job and the tracker share."""

    def __init__(self, work, **variables):
        self.work = work
        self.variables = variables | {
            "SIMGPU_ID": random.getrandbits(62),
            "SIMGPU_DEVICES": 2,
            "SIMGPU_CAPACITY": 1000 * MIB,
            "PYTHONPATH": PROGRAMS,
        }

    def start(self, *command, **variables):
        command = simgpu(*command, env="cuda-13", devices=2, capacity="1000M", context="50M")
        return self.work.start(command, False, self.variables | variables)

    @contextmanager
    def job(self, *launcher):
        with self.start(*launcher, "python3", "-c", JOB, CUDA_VISIBLE_DEVICES=1) as job:
            assert job.stdout.readline() == "small\n"
            yield job

    def track(self, *options):
        with self.start(TRACK, *options) as tracker:
            stdout, stderr = tracker.communicate(timeout=60)
        assert tracker.returncode == 0, stderr
        return stdout, stderr


def track_without_gpu(work, *options, status=0, **variables):
    command = simgpu(TRACK, *options, env="cuda-13", devices=0)
    return work.run(command, status, False, variables)


def kib_in(path, key):
    (row,) = [row for row in Path(path).read_text().splitlines() if row.startswith(key)]
    return int(row.split()[1])


def test_it_prints_changes_live_warns_and_ends_with_the_process(work):
    machine = Machine(work)
    with machine.job() as job, machine.start(TRACK, "--pid", job.pid, "--device", 1) as tracker:
        heading, first = (tracker.stdout.readline().split() for _ in range(2))
        print(file=job.stdin, flush=True)
        second = tracker.stdout.readline().split()
        job.stdin.close()
        assert tracker.wait(60) == 0
        assert tracker.stderr.read().splitlines() == [
            "stormlog-track: warning: cuda:1 is 85% full: 850.0 MiB of 1000.0 MiB",
            f"stormlog-track: cuda:1 peaked at 850.0 MiB of 1000.0 MiB; pid {job.pid} at 850.0 MiB",
        ]
    assert heading == ["seconds", "device", "used", "total", "full", "process"]
    assert " ".join(first[1:]) == "cuda:1 150.0 MiB 1000.0 MiB 15% 150.0 MiB"
    assert " ".join(second[1:]) == "cuda:1 850.0 MiB 1000.0 MiB 85% 850.0 MiB warning"
    assert not work.out.exists()


def test_a_launchers_children_count_and_a_neighbour_does_not(work):
    machine = Machine(work)
    with machine.job("sh", "-c", '"$@"; true', "sh") as job, machine.job():
        stdout, _ = machine.track("--pid", job.pid, "--duration", 0, "--format", "json")
    idle, busy, host = json.loads(stdout)
    assert (idle["device"], idle["device_used_bytes"], idle["process_bytes"]) == ("cuda:0", 0, None)
    assert (busy["device_used_bytes"], busy["device_free_bytes"]) == (300 * MIB, 700 * MIB)
    assert (busy["pid"], busy["process_bytes"]) == (job.pid, 150 * MIB)
    assert busy["device_uuid"].startswith("GPU-") and host["device"] == "cpu"


@pytest.mark.parametrize("pids", ["host", "none"])
def test_a_pid_that_a_container_hides_is_unknown_and_not_zero(work, pids):
    machine = Machine(work, SIMGPU_NVML_PIDS=pids)
    with machine.job() as job:
        options = ["--pid", job.pid, "--device", "cuda:1", "--duration", 0, "--format", "json"]
        stdout, stderr = machine.track(*options)
    (sample,) = json.loads(stdout)
    assert (sample["device_used_bytes"], sample["process_bytes"]) == (150 * MIB, None)
    assert f"NVML never listed pid {job.pid}" in stderr


def test_csv_has_the_labels_and_the_level(work):
    machine = Machine(work, RANK=5, LOCAL_RANK=1, WORLD_SIZE=8)
    options = "--device 1 --duration 300ms --interval 0.1 --critical-threshold 15 --rank 6".split()
    with machine.job():
        stdout, _ = machine.track(*options, "--job-id", 'a,"b"', "--output", "track.csv")
    with open(work.path / "track.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert stdout == "" and 2 <= len(rows) <= 4
    wanted = {"job_id": 'a,"b"', "rank": "6", "local_rank": "1", "world_size": "8", "pid": ""}
    wanted |= {"level": "critical", "host": socket.gethostname()}
    assert all(row.items() >= wanted.items() for row in rows)


def test_with_no_gpu_it_tracks_host_memory(work):
    code = "import sys; held = b'x' * (64 << 20); print(flush=True); sys.stdin.read()"
    with work.start([sys.executable, "-c", code], False) as job:
        job.stdout.readline()
        result = track_without_gpu(work, "--pid", job.pid, "--duration", 0, "--format", "json")
        resident_bytes = kib_in(f"/proc/{job.pid}/status", "VmRSS:") * 1024
    (sample,) = json.loads(result.stdout)
    assert "tracking host memory" in result.stderr and sample["device"] == "cpu"
    assert sample["process_bytes"] == pytest.approx(resident_bytes, abs=MIB)
    assert 64 * MIB < sample["device_used_bytes"] < sample["device_total_bytes"]
    assert sample["device_total_bytes"] <= kib_in("/proc/meminfo", "MemTotal:") * 1024


@pytest.mark.parametrize(
    "number, status", [(signal.SIGINT, 130), (signal.SIGTERM, 0), (signal.SIGKILL, -9)]
)
def test_a_stopped_or_killed_run_leaves_a_whole_file(work, number, status):
    output = work.path / "track.json"
    command = ["env", "--default-signal", TRACK, "--device", "cpu", "--interval", "20ms"]
    with work.start([*command, "-o", output], False, stdin=subprocess.DEVNULL) as tracker:
        wait_until(lambda: output.exists() and output.read_text().count("timestamp_ns") >= 3)
        tracker.send_signal(number)
        assert tracker.wait(60) == status
    times = [sample["timestamp_ns"] for sample in json.loads(output.read_text())]
    assert len(times) >= 3 and times == sorted(times)


@pytest.mark.parametrize(
    "options, status, complaint",
    [
        (["--pid", "0"], 5, "--pid 0: no such process"),
        (["--pid", "99999999999"], 2, "--pid 99999999999: too large"),
        (["--device", "3"], 5, "--device 3: no such device"),
        (["--device", "gpu"], 2, "--device gpu: not cuda:N, N or cpu"),
        (["--interval", "0"], 2, "--interval 0: not a time"),
        (["--duration", "nan"], 2, "--duration nan: not a time"),
        (["--warning-threshold", "0.8"], 2, "not a percentage"),
        (["--format", "xml"], 2, "--format xml: not one of"),
        (["--watchdog"], 2, "use stormlog-run --watchdog"),
        (["python"], 2, "python: not an option"),
        (["-o", "missing/track.csv"], 1, "missing/track.csv: cannot write"),
        (["-o", "/dev/full"], 1, "/dev/full: cannot write"),
    ],
)
def test_a_mistake_is_named(work, options, status, complaint):
    assert complaint in track_without_gpu(work, *options, status=status).stderr
