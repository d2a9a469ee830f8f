"""TensorFlow's unmodified wheel on the simulated GPU, against its own counters."""

import json
import subprocess

import pytest
from harness import MIB, PROGRAMS, Workspace, line_of, place, pool, python, simgpu, warnings

# Neither framework may look for a cloud's metadata server.
OFFLINE = {"NO_GCE_CHECK": "true", "TPU_SKIP_MDS_QUERY": 1, "JAX_PLATFORMS": "cuda,cpu"}
CPU_ONLY = OFFLINE | {"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu"}


def run_on_gpu(work, program, *arguments, env="tf", status=0, variables=None, **machine):
    command = simgpu("python", PROGRAMS / program, *arguments, env=env, **machine)
    result = work.run(command, status, variables=OFFLINE | (variables or {}))
    assert "is not modelled" not in result.stderr
    return result


class Training:
    """One recorded run of a program that prints its framework's counters now and then."""

    def __init__(self, work, result, allocator):
        self.warnings = warnings(result)
        self.reports = [json.loads(line) for line in result.stdout.splitlines()]
        self.analysis = work.analyze()
        (self.process,) = self.analysis["processes"]
        self.all_events = work.events("--stacks")
        self.events = [
            event
            for event in self.all_events
            if event.get("allocator") == allocator and event["memory"] != "pinned"
        ]

    def replay(self, device, start, end):
        """The live bytes at the end, and their peak since the start."""
        sizes, live, peak = {}, 0, 0
        for event in self.events:
            if event["device"] != device or event["time"] > end:
                continue
            if event["kind"] == "alloc":
                sizes[event["address"]] = event["size_bytes"]
                live += event["size_bytes"]
            elif event["kind"] == "free":
                live -= sizes.pop(event["address"])
            peak = max(peak, live) if event["time"] > start else live
        return live, peak

    def check_counters(self, resets_peak):
        """`resets_peak`: the program starts a new peak after each report."""
        start = 0
        for report in self.reports:
            for device, counters in report["counters"].items():
                expected = counters["current"], counters["peak"]
                assert self.replay(device, start, report["time"]) == expected, report["label"]
            start = report["time"] if resets_peak else 0

    def allocations_at(self, program, marker):
        return [
            event
            for event in self.events
            if event["kind"] == "alloc"
            and event["device"] != "cpu"
            and event.get("line")
            and place(event) == (program, line_of(program, marker))
        ]


@pytest.fixture(scope="module", params=["bfc", "cuda_malloc_async"])
def training(request, tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("training"))
    variables = {"TF_GPU_ALLOCATOR": request.param}
    result = run_on_gpu(work, "tf_train.py", devices=2, capacity="2G", variables=variables)
    training = Training(work, result, "tensorflow")
    training.is_bfc = request.param == "bfc"
    return training


def test_live_and_peak_bytes_equal_tensorflows_own(training):
    labels = [report["label"] for report in training.reports]
    assert labels == ["eager", "function", "xla", "mixed", "mirrored", "end"]
    training.check_counters(resets_peak=True)
    assert training.reports[-2]["counters"]["cuda:1"]["peak"] > MIB
    assert (training.process["lost_events"], training.process["unmatched_frees"]) == (0, 0)
    assert (training.warnings, training.analysis["ooms"]) == ([], [])


def test_the_pools_memory_is_counted_once(training):
    tensors = pool(training.process, "tensorflow", "cuda:0")
    # All that goes past the pool is the 8 MiB of a cuBLAS handle.
    assert pool(training.process, "cuda", "cuda:0")["peak_bytes"] == 8 * MIB
    assert tensors["peak_bytes"] < 32 * MIB
    assert tensors["peak_reserved_bytes"] >= (1024 if training.is_bfc else 32) * MIB


def test_a_graphs_op_has_its_name_and_the_call_that_ran_it(training):
    for marker in ["# runs the graph first", "# runs the graph again"]:
        blocks = training.allocations_at("tf_train.py", marker)
        names = {block["stack"][0]["function"] for block in blocks if block["size_bytes"] >= MIB}
        assert names == {"add", "square"}
    blocks = training.allocations_at("tf_train.py", "# runs one op")
    assert "Fill" in {block["stack"][0]["function"] for block in blocks}


def test_executor_threads_borrow_the_line_of_fit(training):
    blocks = training.allocations_at("tf_train.py", "# fits")
    lent = [block for block in blocks if block["thread"] != training.process["pid"]]
    assert "function/hidden/MatMul" in {block["stack"][0]["function"] for block in lent}
    # Only what tf.data prefetches on its own threads was started by no call.
    for event in training.events:
        if event["kind"] == "alloc" and event["device"] != "cpu" and not event.get("line"):
            assert event["stack"][0]["function"] == "SameWorkerRecvDone"


def test_sites_name_the_users_lines_and_no_leak(training):
    files = {event["file"] for event in training.events if event.get("line")}
    assert files == {str(PROGRAMS / "tf_train.py")}
    top = pool(training.process, "tensorflow", "cuda:0")["peak_sites"][0]
    assert place(top)[0] == "tf_train.py"
    assert "leak" not in {finding["kind"] for finding in training.analysis["findings"]}


def test_an_oom_in_a_graph_is_fatal_and_missing_scratch_is_none(work):
    result = run_on_gpu(work, "tf_oom.py", status=1, capacity="1G")
    assert "The caller indicates that this is not a failure" in result.stderr
    assert "stormlog: out of memory on cuda:0" in result.stderr
    refused = [event for event in work.events() if event["kind"] == "driver_refused"]
    refused = [event for event in refused if event["allocator"] == "tensorflow"]
    assert [event["size_bytes"] for event in refused] == [512 * MIB]
    (oom,) = work.analyze()["ooms"]
    assert (oom["fatal"], oom["requested_bytes"]) == (True, 600 * MIB)
    assert place(oom["site"]) == ("tf_oom.py", line_of("tf_oom.py", "# fails"))
    assert oom["site"]["stack"][0]["function"].startswith("noise")


@pytest.mark.parametrize("onednn", [0, 1])
def test_cpu_tensors_are_recorded(work, onednn):
    variables = CPU_ONLY | {"TF_ENABLE_ONEDNN_OPTS": onednn}
    work.run([python("tf"), PROGRAMS / "tf_cpu.py"], variables=variables)
    process = work.process()
    top = pool(process, "tensorflow", "cpu")["peak_sites"]
    kept = [site for site in top if site["line"] == line_of("tf_cpu.py", "# keeps")]
    assert (kept[0]["bytes"], process["unmatched_frees"]) == (4 * MIB, 0)
    assert 4 * MIB <= pool(process, "tensorflow", "cpu")["live_bytes"] < 5 * MIB


def test_cpu_bytes_equal_tensorflows_own_where_it_counts_them(work):
    variables = CPU_ONLY | {"TF_ENABLE_ONEDNN_OPTS": 0, "TF_CPU_ALLOCATOR_USE_BFC": "true"}
    result = work.run([python("tf"), PROGRAMS / "tf_cpu.py"], variables=variables)
    training = Training(work, result, "tensorflow")
    (report,) = training.reports
    live, peak = training.replay("cpu", 0, report["time"])
    assert {"current": live, "peak": peak} == report["counters"]["cpu"]


def test_tensorflow_and_jax_share_a_process(work):
    variables = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    result = run_on_gpu(work, "tf_with_jax.py", variables=variables)
    process = work.process()
    for allocator, marker in [("tensorflow", "# TensorFlow's"), ("xla", "# JAX's")]:
        found = pool(process, allocator, "cuda:0")
        assert found["live_bytes"] == json.loads(result.stdout)[allocator]
        assert found["peak_sites"][0]["line"] == line_of("tf_with_jax.py", marker)


UNKNOWN_ALLOCATOR = """
static int answer(void) { return 42; }
static const char *const type[] = {"", "N3tsl12BFCAllocatorE"};
const void *const vtable[] = {0, type, [2 ... 31] = answer, 0};
int is_untouched(void) {
    for (int slot = 2; slot < 32; slot++)
        if (((const void *const volatile *)vtable)[slot] != answer) return 0;
    return 1;
}
"""
LOOK_TWICE = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
assert not hasattr(library, sys.argv[2]) and not hasattr(library, sys.argv[2])
assert library.is_untouched()
"""


@pytest.mark.parametrize(
    ("file", "entry", "framework"),
    [
        ("libtensorflow_framework.so.2", "PyInit_x", "TensorFlow"),
        ("xla_cuda_plugin.so", "GetPjrtApi", "JAX"),
    ],
)
def test_an_unknown_layout_is_left_alone_and_reported_once(work, file, entry, framework):
    build = ["cc", "-shared", "-fPIC", "-Wl,-z,relro", "-xc", "-", "-o", work.path / file]
    subprocess.run(build, input=UNKNOWN_ALLOCATOR, text=True, check=True)
    (line,) = warnings(work.run([python("tools"), "-c", LOOK_TWICE, work.path / file, entry]))
    assert f"this {framework}'s allocator has a layout that stormlog does not know" in line
