"""One launch is one session, and two runs are two."""

import os
import sys

import pytest
from harness import tensors_variables

JOB = f"{sys.executable} -c 'import tensors; tensors.new(1)'"


def shapes(work):
    """Each session's ranks, oldest session first."""
    return [
        [process["rank"] for process in session["processes"]]
        for session in reversed(work.sessions())
    ]


def shell(work, script, **variables):
    return work.run(["bash", "-c", script], None, variables=tensors_variables(**variables))


def test_two_runs_from_one_preloaded_shell_are_two_sessions(work):
    shell(work, f"{JOB}; {JOB}; env timeout 60 {JOB}; true")
    assert shapes(work) == [[None]] * 3
    result = work.tool("analyze")
    newest = work.sessions()[0]["id"]
    assert f"reading {newest}, the newest of 3 sessions" in result.stderr
    assert newest in result.stdout


def test_the_children_of_a_python_launcher_are_one_session(work):
    (work.path / "launch.py").write_text(
        f"import os\nfor rank in '01':\n    os.system(f'''RANK={{rank}} {JOB}; true''')"
    )
    shell(work, f"{sys.executable} launch.py; {sys.executable} launch.py; true")
    assert shapes(work) == [[0, 1]] * 2


def test_a_notebook_server_does_not_join_its_kernels(work):
    (work.path / "jupyter-lab").write_text(f'import os\nos.system("""{JOB}; {JOB}""")')
    shell(work, f"{sys.executable} jupyter-lab")
    assert shapes(work) == [[None]] * 2


@pytest.mark.parametrize(
    "variables",
    [
        "SLURM_JOB_ID=7 SLURM_STEP_ID={launch} SLURM_NTASKS=2 SLURM_PROCID={rank}",
        "PMIX_NAMESPACE=job-{launch} OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK={rank}",
        "TORCHELASTIC_RUN_ID=none "
        "TORCHELASTIC_ERROR_FILE=/agent{launch}/attempt_0/{rank}/e RANK={rank}",
        "STORMLOG_SESSION='my run/{launch}' RANK={rank}",
    ],
    ids=["slurm", "mpirun", "torchrun", "named"],
)
def test_a_launchers_variables_join_its_ranks(work, variables):
    runs = [
        f"{variables.format(launch=launch, rank=rank)} {JOB}"
        for launch in (1, 2)
        for rank in (0, 1)
    ]
    shell(work, "; ".join(runs))
    assert shapes(work) == [[0, 1]] * 2


def test_status_follows_the_ranks_of_the_last_attempt(work):
    def attempt(number, *endings):
        for rank, ending in enumerate(endings):
            variables = tensors_variables(
                STORMLOG_SESSION="s", RANK=rank, TORCHELASTIC_RESTART_COUNT=number
            )
            work.run(
                [sys.executable, "-c", f"import os, tensors; tensors.new(1); {ending}"],
                None,
                variables=variables,
            )
        return work.sessions()[0]["status"]

    assert attempt(0, "os._exit(0)", "os.abort()") == "interrupted"
    assert attempt(1, "os.kill(os.getpid(), 15)", "os._exit(3)") == "failed"
    assert attempt(2, "pass", "pass") == "completed"


def test_prune_removes_what_it_is_told_and_never_a_running_session(work):
    waiting = [
        sys.executable,
        "-c",
        "import sys, tensors; tensors.new(1); print(flush=True); sys.stdin.read()",
    ]
    with work.start(waiting, variables=tensors_variables(STORMLOG_SESSION="running")) as job:
        job.stdout.readline()
        for name in ("old", "b", "c", "d"):
            shell(work, JOB, STORMLOG_SESSION=name)
        for segment in (work.out / "old").glob("*/*"):
            os.utime(segment, (0, 0))

        def left_after(*options):
            work.tool("sessions", "prune", *options)
            return sorted(session["id"] for session in work.sessions())

        assert "prune needs" in work.tool("sessions", "prune", status=2).stderr
        assert left_after("--keep", "0", "--dry-run") == ["b", "c", "d", "old", "running"]
        assert left_after("--older-than", "7d") == ["b", "c", "d", "running"]
        assert left_after("--session-id", "c") == ["b", "d", "running"]
        assert left_after("--max-total", "0") == ["running"]
        job.stdin.close()
