"""Measures stormlog's cost beside PyTorch's memory history. docs/figures.md has the method."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / os.environ.get("STORMLOG_BUILD", "build")
DEPTH, PAIRS, ROUNDS, PROCESS_SETS = 30, 50_000, 11, 3
DISK_EVENTS = 1_000_000
MOST_COST_RATIO, MOST_BYTES_PER_EVENT = 1 / 4, 1.0


class Subject:
    """A subject.py, recorded into `directory` if there is one."""

    def __init__(self, directory: str | None = None) -> None:
        environment = dict(os.environ)
        if directory:
            others = environment.get("LD_PRELOAD", "")
            environment["LD_PRELOAD"] = f"{BUILD / 'lib' / 'libstormlog.so'} {others}"
            environment["STORMLOG_DIR"] = directory
        command = [sys.executable, str(HERE / "subject.py")]
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def ask(self, *request: str | int) -> dict[str, float]:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer: dict[str, float] = json.loads(self.process.stdout.readline())
        return answer

    def close(self) -> None:
        self.process.communicate()


def recorded_process(directory: str) -> Any:
    command = [str(BUILD / "bin" / "stormlog-analyze"), "--format", "json", directory]
    (process,) = json.loads(subprocess.check_output(command))["processes"]
    if process["lost_events"]:
        raise SystemExit("the recorder lost events, so the figures would flatter it")
    return process


def time_rounds() -> list[list[dict[str, float]]]:
    """For each round, the timings with nothing on, with stormlog and with the history."""
    with tempfile.TemporaryDirectory(dir=BUILD) as directory:
        subjects = [Subject(), Subject(directory), Subject()]
        subjects[2].ask("record_history")
        for subject in subjects:  # until the history's buffer is full and no longer grows
            subject.ask("allocate_at_depth", DEPTH, 400_000)
        rounds = [
            [s.ask("allocate_at_depth", DEPTH, PAIRS) for s in subjects] for _ in range(ROUNDS)
        ]
        for subject in subjects:
            subject.close()
        (site,) = recorded_process(directory)["pools"][0]["peak_sites"]
        if len(site["stack"]) != DEPTH:
            raise SystemExit(f"the recorded stack has {len(site['stack'])} frames, not {DEPTH}")
    return rounds


def spread(values: list[float], digits: int = 0) -> str:
    low, middle, high = statistics.quantiles(values, n=4)
    return f"{middle:.{digits}f} (quartiles {low:.{digits}f} to {high:.{digits}f})"


def against(value: float, target: float) -> str:
    return f"target {target:.2f}: {'met' if value <= target else 'MISSED'}"


def measure_time() -> None:
    rounds = [one for _ in range(PROCESS_SETS) for one in time_rounds()]
    ours = [recorded["ns"] - plain["ns"] for plain, recorded, _ in rounds]
    theirs = [history["ns"] - plain["ns"] for plain, _, history in rounds]
    ratios = [own / peer for own, peer in zip(ours, theirs, strict=True)]
    print(f"Allocation and free at Python depth {DEPTH}, ns, over {len(rounds)} rounds")
    print(f"  with nothing on           {spread([one[0]['ns'] for one in rounds])}")
    print(f"  PyTorch's history adds    {spread(theirs)}")
    print(f"  stormlog adds             {spread(ours)}")
    print(f"  and on its own thread     {spread([one[1]['other_threads_ns'] for one in rounds])}")
    verdict = against(statistics.median(ratios), MOST_COST_RATIO)
    print(f"  stormlog / history        {spread(ratios, 3)}; {verdict}")


def measure_disk() -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as directory:
        subject = Subject(directory)
        steps = subject.ask("train_transformer", DISK_EVENTS)["steps"]
        subject.close()
        events = recorded_process(directory)["events"]
        size = sum(path.stat().st_size for path in Path(directory).rglob("*") if path.is_file())
    print(f"Disk, {steps} steps of a CUDA transformer: {size:,} bytes for {events:,} events")
    each = size / events
    print(f"  bytes an event            {each:.3f}; {against(each, MOST_BYTES_PER_EVENT)}")


if __name__ == "__main__":
    measure_time()
    measure_disk()
