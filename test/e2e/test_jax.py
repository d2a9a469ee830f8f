"""JAX's unmodified wheels on the simulated GPU, against their own counters."""

import json

import pytest
from harness import GIB, MIB, PROGRAMS, Workspace, line_of, place, pool, python
from test_tensorflow import CPU_ONLY, Training, run_on_gpu

CONTEXT_BYTES = 64 * MIB


@pytest.fixture(scope="module", params=["bfc", "cuda_async"])
def training(request, tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("training"))
    variables = {"XLA_PYTHON_CLIENT_ALLOCATOR": request.param}
    result = run_on_gpu(
        work, "jax_train.py", env="jax", devices=2, capacity="2G", variables=variables
    )
    training = Training(work, result, "xla")
    training.is_bfc = request.param == "bfc"
    return training


def test_live_and_peak_bytes_equal_jaxs_own(training):
    assert [report["label"] for report in training.reports] == ["one device", "two devices"]
    for report in training.reports:
        for device, counters in report["counters"].items():
            expected = counters["current"], counters["peak"]
            assert training.replay(device, 0, report["time"]) == expected, report["label"]
    assert (training.process["lost_events"], training.process["unmatched_frees"]) == (0, 0)
    assert (training.warnings, training.analysis["ooms"]) == ([], [])


def test_preallocation_is_an_idle_pool_and_counted_once(training):
    for device, counters in training.reports[-1]["counters"].items():
        arrays = pool(training.process, "xla", device)
        assert arrays["peak_bytes"] == counters["peak"] < 32 * MIB
        assert arrays["peak_reserved_bytes"] >= 2 * GIB * 3 // 4
        if training.is_bfc:
            assert arrays["peak_reserved_bytes"] == counters["reserved"]
    # All that goes past the pool is the 8 MiB of a cuBLAS handle.
    assert pool(training.process, "cuda", "cuda:0")["peak_bytes"] == 8 * MIB


def test_a_step_has_its_line_and_its_executables_name_and_sizes(training):
    sizes = " ".join(f"{key}={size}" for key, size in training.reports[0]["sizes"].items())
    blocks = training.allocations_at("jax_train.py", "# steps")
    assert len(blocks) >= 2 * 20
    assert {(block["stack"][0]["function"], block["stack"][0]["file"]) for block in blocks} == {
        ("jit_train_step", f"XLA executable {sizes}")
    }
    (upload,) = training.allocations_at("jax_train.py", "# uploads")
    assert upload["requested_bytes"] == 500 * 256 * 4


def test_each_devices_thread_borrows_the_callers_line(training):
    blocks = training.allocations_at("jax_train.py", "# runs on both")
    assert sorted((block["device"], block["stack"][0]["function"]) for block in blocks) == [
        ("cuda:0", "jit_decay"),
        ("cuda:1", "jit_decay"),
    ]


def test_sites_name_the_users_lines_and_no_leak(training):
    blocks = [event for event in training.events if event["kind"] == "alloc"]
    assert {block.get("file") for block in blocks} == {str(PROGRAMS / "jax_train.py")}
    assert "leak" not in {finding["kind"] for finding in training.analysis["findings"]}


def die_of(work, way, **variables):
    """Returns the only OOM, as it is reported and as it is stored."""
    result = run_on_gpu(
        work, "jax_oom.py", way, env="jax", status=1, devices=2, capacity="1G", variables=variables
    )
    (oom,) = work.analyze()["ooms"]
    (event,) = [event for event in work.events() if event["kind"] == "oom"]
    assert oom["fatal"]
    assert f"stormlog: out of memory on {oom['device']}" in result.stderr
    return oom, event


def test_a_library_refused_beside_the_preallocated_pool_is_idle_pool(work):
    oom, _ = die_of(work, "library")
    assert (oom["cause"], oom["requested_bytes"]) == ("idle_pool", 512 * MIB)
    assert place(oom["site"]) == ("jax_oom.py", line_of("jax_oom.py", "# asks"))


@pytest.mark.parametrize("allocator", ["bfc", "cuda_async"])
def test_only_the_refusal_that_the_pool_cannot_back_off_from_is_an_oom(work, allocator):
    oom, event = die_of(work, "crowded", XLA_PYTHON_CLIENT_ALLOCATOR=allocator)
    assert (oom["requested_bytes"], event["allocator"], event["flags"]) == (400 * MIB, "xla", "")
    assert place(oom["site"]) == ("jax_oom.py", line_of("jax_oom.py", "# allocates"))
    assert oom["ledger"]["total_bytes"] == GIB
    assert event["free_bytes"] < 400 * MIB


def test_a_first_request_over_the_pools_cap_is_limit(work):
    oom, event = die_of(work, "capped", XLA_PYTHON_CLIENT_MEM_FRACTION=0.03)
    assert (oom["cause"], oom["device"], event["flags"]) == ("limit", "cuda:1", "not_asked")
    assert (event["free_bytes"], oom["ledger"]["total_bytes"]) == (GIB - CONTEXT_BYTES, GIB)


def test_cpu_arrays_equal_live_arrays(work):
    result = work.run([python("jax"), PROGRAMS / "jax_cpu.py"], status=1, variables=CPU_ONLY)
    run = Training(work, result, "xla")
    report = json.loads(result.stdout)
    assert run.replay("cpu", 0, report["time"])[0] == report["bytes"] == 12 * MIB
    top = pool(run.process, "xla", "cpu")["peak_sites"][0]
    assert place(top) == ("jax_cpu.py", line_of("jax_cpu.py", "# doubles"))
    (oom,) = run.analysis["ooms"]
    assert (oom["cause"], oom["fatal"], oom["requested_bytes"]) == ("host_memory", True, 1 << 50)
