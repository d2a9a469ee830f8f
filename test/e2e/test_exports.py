"""Each export is read by the program that it is for, and agrees with PyTorch's own counters."""

import csv
import json
import os
import pickle
import pickletools
import re
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest
from harness import (
    BUILD,
    MIB,
    PROGRAMS,
    ROOT,
    Workspace,
    compiled,
    line_of,
    prefix,
    python,
    simgpu,
    tensors_variables,
)
from peers import PEERS, peer_variables
from scenarios import EXPANDABLE, VARIABLES

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
FORMATS = ["csv", "pytorch-snapshot", "perfetto", "pprof", "folded", "telemetry"]
# The options of a window, and the steps in it. Step 3 has the peak, and step 6 a lower one.
WINDOWS = [([], range(1, 9)), (["--steps", "5-7"], range(5, 8)), (["--steps", "4"], [4])]


def record_training(path, variables):
    work = Workspace(path)
    work.run(simgpu("python", PROGRAMS / "export_job.py"), variables=VARIABLES | variables)
    work.truth = pickle.loads((path / "truth.pickle").read_bytes())
    return work


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return record_training(tmp_path_factory.mktemp("job"), {})


@pytest.fixture(scope="module")
def pprof():
    program = BUILD / "test" / "pprof"
    variables = os.environ | {"GOPATH": "/usr/share/gocode", "GO111MODULE": "off"}
    command = ["go", "build", "-o", program, "github.com/google/pprof"]
    subprocess.run(command, env=variables, check=True, timeout=600)
    return program


def record_labelled(work, peak_bytes, allocations=10, **variables):
    labels = compiled("labels.c", "-shared", "-fPIC", f"-I{ROOT / 'include'}", name="liblabels.so")
    command = [sys.executable, PROGRAMS / "labelled_job.py", peak_bytes, allocations, labels]
    work.run(command, variables=tensors_variables(**variables))


def record_ranks(work):
    for rank in range(2):
        identity = {"RANK": rank, "WORLD_SIZE": 2, "STORMLOG_SESSION": "ranks"}
        record_labelled(work, (rank + 1) * 64 * MIB, **identity)


def export(work, form, *options):
    path = work.path / f"export-{len(list(work.path.iterdir()))}.{form}"
    work.tool("decode", "--format", form, "-o", path, *options)
    return path


def consume(work, env, kind, *paths):
    command = [python(env), PROGRAMS / "consume.py", kind, *paths]
    return json.loads(work.run(command, preload=False).stdout)


def most(job, steps, counter="peak"):
    return max(job.truth["steps"][step][counter] for step in steps)


def load_snapshot(work, *options):
    return pickle.loads(export(work, "pytorch-snapshot", *options).read_bytes())


def layout(snapshot):
    """PyTorch keeps a free block's last requested size, which means nothing."""
    keys = "device address total_size allocated_size active_size requested_size stream segment_type"
    return sorted(
        (
            [segment[key] for key in (*keys.split(), "is_expandable", "segment_pool_id")],
            [
                (
                    b["address"],
                    b["size"],
                    b["state"],
                    b["state"] != "inactive" and b["requested_size"],
                )
                for b in segment["blocks"]
            ],
        )
        for segment in snapshot["segments"]
    )


def actions(snapshot):
    return [
        (entry["action"], entry.get("addr"), entry["size"], entry["stream"])
        for entry in snapshot["device_traces"][0]
        if entry["action"] != "snapshot"
    ]


def peak_of_trace(snapshot):
    """Walks back from the blocks at the end, as PyTorch's viewer does."""
    blocks = [block for segment in snapshot["segments"] for block in segment["blocks"]]
    peak = live = sum(block["requested_size"] for block in blocks)
    for action, _, size, _ in reversed(actions(snapshot)):
        live += {"alloc": -size, "free_completed": size}.get(action, 0)
        peak = max(peak, live)
    return peak


def weigh_folded(work, *options):
    """The total that flamegraph.pl draws, and the titles of its boxes."""
    drawn = work.run(["perl", FLAMEGRAPH, export(work, "folded", *options)], preload=False)
    assert not drawn.stderr
    titles = [title.text for title in ET.fromstring(drawn.stdout).findall(".//{*}title")]
    (total,) = [title for title in titles if title.startswith("all (")]
    return int(total.split()[1].strip("(").replace(",", "")), titles


def assert_snapshots_equal(job):
    for name, options in [("middle", ["--to", job.truth["middle"]["time"]]), ("end", [])]:
        ours = load_snapshot(job, *options)
        assert layout(ours) == layout(job.truth[name])
        assert actions(ours) == actions(job.truth[name])


def test_a_snapshot_equals_pytorchs_at_the_same_moment(job):
    assert "active_pending_free" in str(layout(job.truth["middle"]))
    assert_snapshots_equal(job)


def test_a_snapshot_equals_pytorchs_with_expandable_segments(tmp_path):
    assert_snapshots_equal(record_training(tmp_path, EXPANDABLE))


def test_a_snapshots_blocks_have_pytorchs_frames(job):
    def lines(snapshot):
        return {
            block["address"]: [(frame["filename"], frame["line"]) for frame in block["frames"]]
            for segment in snapshot["segments"]
            for block in segment["blocks"]
            if block["frames"]
        }

    theirs = lines(job.truth["end"])
    assert len(theirs) >= 5
    assert theirs.items() <= lines(load_snapshot(job)).items()


@pytest.mark.parametrize(("options", "steps"), WINDOWS)
def test_a_snapshots_trace_has_the_windows_peak(job, options, steps):
    assert peak_of_trace(load_snapshot(job, *options)) == most(job, steps, "peak_requested")


def test_memory_viz_says_the_same_of_our_snapshot_as_of_pytorchs(job):
    (script,) = prefix("torch").glob("lib/python3*/site-packages/torch/cuda/_memory_viz.py")
    ours, theirs = export(job, "pytorch-snapshot"), job.path / "theirs.pickle"
    theirs.write_bytes(pickle.dumps(job.truth["end"]))

    def viz(*arguments):
        return job.run([python("torch"), "-I", script, *arguments], preload=False).stdout

    assert viz("stats", ours) == viz("stats", theirs)
    assert "raise OutOfMemoryError # 1.0TiB requested" in viz("trace", ours)
    viz("trace_plot", ours, "-o", "plot.html")
    assert (job.path / "plot.html").stat().st_size > ours.stat().st_size


def test_a_snapshot_has_only_the_opcodes_that_the_web_viewer_unpickles(job):
    known = """PROTO STOP MARK APPEND APPENDS SETITEMS EMPTY_DICT EMPTY_LIST TUPLE2 NEWTRUE NEWFALSE
        BININT BININT1 BININT2 LONG1 BINUNICODE SHORT_BINUNICODE MEMOIZE BINGET LONG_BINGET"""
    opcodes = pickletools.genops(export(job, "pytorch-snapshot").read_bytes())
    assert {opcode.name for opcode, _, _ in opcodes} <= set(known.split())


def test_a_long_trace_keeps_its_end_and_says_so(work):
    record_labelled(work, 64 * MIB, 220_000)
    result = work.tool("decode", "--format", "pytorch-snapshot", "-o", "long.pickle")
    assert "the trace has the last 1,000,000 of 1,1" in result.stderr
    (trace,) = pickle.loads((work.path / "long.pickle").read_bytes())["device_traces"]
    times = [entry["time_us"] for entry in trace]
    assert (len(times), times) == (1_000_000, sorted(times))


def slices(events):
    assert [e["type"] for e in events] == ["TYPE_SLICE_BEGIN", "TYPE_SLICE_END"] * (
        len(events) // 2
    )
    return [event["name"] for event in events[::2]]


def test_perfetto_has_the_windows_peak_steps_and_phases(job):
    paths = [export(job, "perfetto", *options) for options, _ in WINDOWS]
    traces = consume(job, "consumers", "perfetto", *paths)
    for (_, steps), trace in zip(WINDOWS, traces, strict=True):
        (tracks,) = trace.values()
        assert max(event["value"] for event in tracks["pytorch cuda:0 live"]) == most(job, steps)
        reserved = [event["value"] for event in tracks["pytorch cuda:0 reserved"]]
        assert most(job, steps, "peak_reserved") in reserved
        assert slices(tracks["steps"]) == [f"step {step}" for step in steps]
        assert slices(tracks["phases"]).count("backward") == len(steps)
        for events in tracks.values():
            assert [e["time"] for e in events] == sorted(e["time"] for e in events)
    (whole,) = traces[0].values()
    (oom,) = [event for event in whole["marks"] if event["name"] == "oom"]
    assert {"name": "requested_bytes", "uintValue": str(1 << 40)} in oom["debugAnnotations"]


def test_perfetto_has_each_ranks_counters_and_labels(work):
    record_ranks(work)
    (trace,) = consume(work, "consumers", "perfetto", export(work, "perfetto", "--interval", "1h"))
    assert [name.split(",")[0] for name in trace] == ["rank 0", "rank 1"]
    for rank, tracks in enumerate(trace.values()):
        assert len(tracks["pytorch cpu live"]) <= 4
        assert max(event["value"] for event in tracks["pytorch cpu live"]) == (rank + 1) * 64 * MIB
        assert [event["name"] for event in tracks["marks"]] == ['=cmd|"x";\n\ufffd']
        assert slices(tracks["labels"]) == ["warm-up"]


def pprof_top(work, pprof, path, *options):
    command = [pprof, "-top", "-unit=B", "-nodefraction=0", *options, path]
    result = work.run(command, preload=False)
    return int(re.search(r"accounting for (\d+)", result.stdout)[1]), result.stdout


@pytest.mark.parametrize(("options", "steps"), WINDOWS)
def test_pprof_and_flamegraph_add_up_to_the_windows_peak(job, pprof, options, steps):
    line = line_of("export_job.py", "batch = ")
    batch_bytes = (3000 if 3 in steps else 1500 if 6 in steps else 100) * 300 * 4
    total, table = pprof_top(job, pprof, export(job, "pprof", *options), "-lines")
    assert total == most(job, steps)
    (row,) = [row for row in table.splitlines() if row.endswith(f"export_job.py:{line}")]
    assert batch_bytes <= int(row.split()[0].rstrip("B")) < batch_bytes + MIB
    total, titles = weigh_folded(job, *options)
    assert total == most(job, steps)
    assert any(f"export_job.py:{line} in " in title for title in titles)


def test_stacks_can_be_weighed_by_what_is_live_or_was_allocated(job, pprof):
    allocated = [e["size_bytes"] for e in job.events("--device", "0") if e["kind"] == "alloc"]
    for measure, expected in [("live", job.truth["live"]), ("allocated", sum(allocated))]:
        assert weigh_folded(job, "--measure", measure)[0] == expected
        assert pprof_top(job, pprof, export(job, "pprof", "--measure", measure))[0] == expected


def test_stacks_keep_ranks_apart_and_awkward_names_whole(work, pprof):
    record_ranks(work)
    assert pprof_top(work, pprof, export(work, "pprof"), "-tagfocus=rank=^1")[0] == 128 * MIB
    total, titles = weigh_folded(work)
    assert total == 192 * MIB
    assert sum(title.startswith("@odd:name\\x0a.py:") for title in titles) == 2


def test_a_peak_that_was_rotated_out_is_still_exported(work):
    record_labelled(work, 512 * MIB, 5_000_000)
    work.segments()[0].unlink()
    assert weigh_folded(work)[0] == 512 * MIB
    samples = json.loads(export(work, "telemetry").read_text())
    assert max(sample["allocator_allocated_bytes"] for sample in samples) == 512 * MIB


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_duckdb_and_pandas_find_the_windows_peak(job, form):
    paths = [export(job, form, *options) for options, _ in WINDOWS]
    tables = consume(job, "consumers", "table", *paths)
    for (options, steps), path, table in zip(WINDOWS, paths, tables, strict=True):
        assert table["peaks"] == [most(job, steps)] * 2
        assert table["rows"] == [len(path.read_text().splitlines()) - (form == "csv")] * 2
        assert table["steps"] == (list(steps) if options else [])


def test_labels_and_file_names_are_no_formulas_in_csv(work):
    record_labelled(work, MIB)
    with export(work, "csv", "--stacks").open(newline="", errors="replace") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"][:6] for row in rows if row["kind"] == "mark"] == ["'=cmd|"]
    assert any(row["file"].startswith("'@odd") for row in rows)
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@"))]


@pytest.mark.parametrize("env", PEERS)
def test_the_python_package_accepts_our_telemetry(job, work, env):
    record_ranks(work)
    paths = [export(job, "telemetry", *options) for options, _ in WINDOWS]
    *windows, ranks = consume(job, env, "telemetry", *paths, export(work, "telemetry"))
    for (_, steps), samples in zip(WINDOWS, windows, strict=True):
        assert max(sample["live"] for sample in samples) == most(job, steps)
    for rank in range(2):
        assert max(s["live"] for s in ranks if s["rank"] == rank) == (rank + 1) * 64 * MIB
    command = [python("torch"), prefix(env) / "bin" / "gpumemprof", "analyze", paths[0]]
    result = work.run(command, preload=False, variables=peer_variables(work, env))
    assert f"session selected: {job.sessions()[0]['id']}" in result.stdout


def test_a_time_window_with_no_event_in_it_has_the_state_of_that_time(job):
    moment = job.truth["middle"]["time"]
    expected = sum(segment["allocated_size"] for segment in job.truth["middle"]["segments"])
    assert weigh_folded(job, "--from", moment, "--to", moment)[0] == expected


@pytest.mark.parametrize("form", FORMATS)
def test_a_window_past_the_end_is_refused_and_spares_the_output(job, form):
    (job.path / "kept").write_text("earlier")
    result = job.tool("decode", "--format", form, "--steps", "50-", "-o", "kept", status=5)
    assert "--steps 50-: the last step is 8" in result.stderr
    assert (job.path / "kept").read_text() == "earlier"


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("--steps 7-3", 2, "not a step or a range"),
        ("--steps x", 2, "not a step or a range"),
        ("--format folded --stacks", 2, "--stacks does not apply to --format folded"),
        ("--format perfetto --interval soon", 2, "not a duration"),
        ("--format pprof --from 1h", 5, "has nothing in that window"),
        ("--format folded --device 5", 5, "no such memory"),
        ("--format folded --allocator xla", 5, "no such memory"),
        ("--format perfetto -o /dev/full", 1, "cannot write"),
    ],
)
def test_mistakes_are_named(job, options, status, cause):
    assert cause in job.tool("decode", *options.split(), status=status).stderr


def test_a_snapshot_of_several_ranks_asks_for_one(work):
    record_ranks(work)
    assert "--rank" in work.tool("decode", "--format", "pytorch-snapshot", status=2).stderr
    assert peak_of_trace(load_snapshot(work, "--rank", "1")) == 128 * MIB
