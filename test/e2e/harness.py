"""Runs programs under the recorder, and the tools over what they leave."""

import functools
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("STORMLOG_BUILD", "build")
PROGRAMS = ROOT / "test" / "programs"
SIMGPU = ROOT / "test" / "simgpu"
LIBRARY = BUILD / "lib" / "libstormlog.so"
# A library built with a sanitizer needs that sanitizer's runtime loaded before it.
PRELOAD = " ".join(filter(None, [os.environ.get("STORMLOG_TEST_RUNTIME"), str(LIBRARY)]))
SCHEMA = json.loads((ROOT / "docs" / "report.schema.json").read_text())
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

FOREIGN_VARIABLES = ("STORMLOG_", "SLURM_", "OMPI_", "TORCHELASTIC_", "PYTORCH_", "LD_PRELOAD")


def environment(preload=True, **variables):
    """This environment, with nothing in it that would steer the recorder or a framework.

    Alerts are off: many tests fill a device, and when that is noticed is a matter of timing.
    """
    kept = {
        name: value
        for name, value in os.environ.items()
        if name == "STORMLOG_TEST_CACHE" or not name.startswith(FOREIGN_VARIABLES)
    }
    kept["STORMLOG_ALERTS"] = "off"
    if preload:
        kept["LD_PRELOAD"] = PRELOAD
    return kept | {name: str(value) for name, value in variables.items()}


@functools.cache
def prefix(name):
    """Where test/setup-env has put this environment."""
    return Path(subprocess.check_output([ROOT / "test" / "setup-env", name], text=True).strip())


def python(name):
    return prefix(name) / "bin" / "python"


@functools.cache
def simulator_libraries(name):
    command = [SIMGPU, "--env", name, "--print-lib-dir"]
    return Path(subprocess.check_output(command, text=True).strip())


@functools.cache
def compiled(source, *flags, name=None, compiler="cc"):
    """Builds a file of test/programs, once for each test process."""
    output = BUILD / "test" / f"programs-{os.getpid()}" / (name or Path(source).stem)
    output.parent.mkdir(parents=True, exist_ok=True)
    command = [compiler, "-g", "-O1", "-Wall", "-Werror", "-D_GNU_SOURCE", "-pthread"]
    subprocess.run([*command, PROGRAMS / source, "-o", output, *flags], check=True)
    return output


def cuda_program(source, *flags, env="cuda-13", name=None):
    """Builds against NVIDIA's headers and the simulated libraries."""
    paths = ["-isystem", str(prefix(env) / "include"), f"-L{simulator_libraries(env)}"]
    return compiled(source, *paths, *flags, name=name or f"{Path(source).stem}-{env}")


def simgpu(*command, env="torch", **options):
    """The command line that runs `command` on the simulated GPU."""
    flags = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    return [SIMGPU, "--env", env, *flags, *command]


def line_of(program, marker):
    """The number of the one line of a test program that holds this text."""
    lines = (PROGRAMS / program).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if marker in line]
    return number


def place(site):
    return Path(site["file"]).name, site["line"]


def pool(process, allocator, device, memory=None):
    (found,) = [
        candidate
        for candidate in process["pools"]
        if (candidate["allocator"], candidate["device"]) == (allocator, device)
        and candidate["memory"] in ([memory] if memory else ["device", "host"])
    ]
    return found


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)


class Workspace:
    """A directory in which one test runs jobs and reads their recordings."""

    def __init__(self, path):
        self.path = path
        self.out = path / "stormlog-out"

    def start(self, command, preload=True, variables=None, **options):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [str(word) for word in command],
            cwd=self.path,
            env=environment(preload, **(variables or {})),
            text=True,
            errors="backslashreplace",
            **(streams | options),
        )

    def run(self, command, status=0, preload=True, variables=None, **options):
        """Runs to the end. `status` is the expected one; None takes any."""
        with self.start(command, preload, variables, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=600)
            except subprocess.TimeoutExpired:
                process.kill()
                raise
        if status is not None and process.returncode != status:
            print(stdout, stderr, file=sys.stderr)
            raise AssertionError(f"{command} ended with {process.returncode}, not {status}")
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def tool(self, name, *arguments, status=0, variables=None):
        return self.run([tool_path(name), *arguments], status, False, variables)

    def analyze(self, *arguments):
        return json.loads(self.tool("analyze", "--format", "json", *arguments).stdout)

    def process(self, *arguments):
        """The report of the session's only process."""
        (process,) = self.analyze(*arguments)["processes"]
        return process

    def events(self, *arguments):
        lines = self.tool("decode", "--format", "jsonl", *arguments).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def sessions(self, *arguments):
        return json.loads(self.tool("sessions", "--format", "json", *arguments).stdout)["sessions"]

    def segments(self):
        return sorted(
            p for p in self.out.glob("*/*/*.slog") if not p.parent.name.startswith("oom-")
        )

    def clear(self):
        shutil.rmtree(self.out, ignore_errors=True)


def tool_path(name):
    return BUILD / "bin" / f"stormlog-{name}"


def warnings(result):
    """What the preload said."""
    return [line for line in result.stderr.splitlines() if line.startswith("stormlog: ")]


def tensors_library():
    return compiled("tensors.c", "-shared", "-fPIC", name="libtensors.so")


def tensors_program(source, *flags, **options):
    """Builds a program that allocates through tensors.c."""
    return compiled(source, str(tensors_library()), *flags, **options)


def tensors_variables(**more):
    """Lets a Python program `import tensors`."""
    return {"TENSORS_LIBRARY": tensors_library(), "PYTHONPATH": PROGRAMS, **more}
