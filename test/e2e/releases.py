"""What test/compat asks of a release beyond test_pytorch.py. The suite does not collect this."""

import os

import pytest
from harness import PROGRAMS, line_of, simgpu
from test_tensorflow import Training, run_on_gpu

RELEASE = os.environ["STORMLOG_TEST_RELEASE"]


def for_release_of(framework):
    return pytest.mark.parametrize("release", [RELEASE] * RELEASE.startswith(f"{framework}-"))


@for_release_of("torch")
def test_a_leak_ends_in_a_verdict_that_names_its_line(work, release):
    program = "sick/loss_history.py"
    result = work.run(simgpu("python", PROGRAMS / program, 1000, env=release, capacity="1G"), 1)
    traceback, _, verdict = result.stderr.partition("stormlog: out of memory")
    assert "OutOfMemoryError" in traceback
    assert f"loss_history.py:{line_of(program, '# guilty')} in main" in verdict
    (oom,) = work.analyze()["ooms"]
    assert (oom["fatal"], oom["fatal_certainty"], oom["cause"]) == (True, "certain", "leak")


@pytest.mark.parametrize("release", [RELEASE] * RELEASE.endswith("t"))
def test_the_gil_stays_off_in_a_free_threaded_release(work, release):
    code = "import sys, torch; print(sys._is_gil_enabled())"
    assert work.run(simgpu("python", "-c", code, env=release)).stdout == "False\n"


def train(work, program, release, allocator):
    result = run_on_gpu(work, program, env=release, devices=2, capacity="2G")
    # Older JAX prints that it skips its check of library versions.
    result.stdout = result.stdout[result.stdout.index("{") :]
    training = Training(work, result, allocator)
    assert training.reports
    assert (training.process["lost_events"], training.process["unmatched_frees"]) == (0, 0)
    assert training.warnings == []
    return training


@for_release_of("tf")
def test_live_and_peak_bytes_equal_tensorflows_own(work, release):
    train(work, "tf_train.py", release, "tensorflow").check_counters(resets_peak=True)


@for_release_of("jax")
def test_live_and_peak_bytes_equal_jaxs_own(work, release):
    train(work, "jax_train.py", release, "xla").check_counters(resets_peak=False)
