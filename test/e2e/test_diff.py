"""stormlog-diff: only what changed is listed, wherever the code has moved."""

import json
import shutil

import pytest
from gates import BATCH_LINE, PEAK, TABLE_LINE, WEIGHTS_LINE, as_json, job, record, record_on_gpu
from harness import MIB, Workspace, pool
from scenarios import SCENARIOS, Recorder


def changes(diff_pool):
    return [(site["line"], site["status"], site["change_bytes"]) for site in diff_pool["sites"]]


def only_pool(work, *arguments):
    (found,) = as_json(work, "diff", *arguments)["pools"]
    return found


def test_changes_come_by_line_with_the_largest_first(work):
    record(work)
    record(work, job(weights=61 * MIB, table=17 * MIB, batch=28 * MIB - 4096))
    diff = only_pool(work)
    assert diff["peak"] == {"before_bytes": PEAK, "after_bytes": 106 * MIB, "change_bytes": 6 * MIB}
    assert changes(diff) == [
        (BATCH_LINE, "changed", 8 * MIB),
        (WEIGHTS_LINE, "changed", -3 * MIB),
        (TABLE_LINE, "changed", MIB),
    ]
    text = work.tool("diff", "--top", "1").stdout
    assert "+6.00 MiB" in text and "train.py:11 in step" in text and "2 more lines" in text
    assert "| +8.00 MiB | +40.0% |" in work.tool("diff", "--format", "markdown").stdout


GROWN = job(table=24 * MIB)
EDITS = {
    "lines above": ("# one\n# two\n" + GROWN, TABLE_LINE + 2),
    "one line above, onto its neighbour's": ("\n" + GROWN, TABLE_LINE + 1),
    "lines between": (GROWN.replace("    table =", "\n\n    table ="), TABLE_LINE + 2),
    "another function renamed": (GROWN.replace("step(", "advance("), TABLE_LINE),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("keeps_source", [True, False], ids=["old source kept", "old source gone"])
def test_sites_match_when_lines_shift_and_the_checkout_moves(work, edit, keeps_source):
    source, line = EDITS[edit]
    old, new = Workspace(work.path / "main"), Workspace(work.path / "builds" / "7")
    record(old, name="src/train.py")
    record(new, source, name="src/train.py")
    if not keeps_source:
        shutil.rmtree(old.path / "src")
    diff = only_pool(work, old.out, new.out)
    assert changes(diff) == [(line, "changed", 8 * MIB)]
    assert (diff["sites"][0]["file"], diff["sites"][0]["before_line"]) == (
        "src/train.py",
        TABLE_LINE,
    )


def test_an_inserted_line_is_new_and_the_ones_that_it_pushes_down_are_not(work):
    record(work, STORMLOG_SESSION="plain")
    extra = job().replace("    weights =", f"    tensors.new({5 * MIB})\n    weights =")
    record(work, extra, STORMLOG_SESSION="extra")
    assert changes(only_pool(work, "plain", "extra")) == [(WEIGHTS_LINE, "new", 5 * MIB)]
    assert changes(only_pool(work, "extra", "plain")) == [(WEIGHTS_LINE, "gone", -5 * MIB)]


def test_a_baseline_can_be_either_side(work):
    record(work)
    work.tool("check", "--write-baseline", "base.json")
    assert "no change (peak 100.0 MiB)" in work.tool("diff", "base.json", work.out).stdout
    record(work, GROWN)
    assert changes(only_pool(work, "base.json", work.out)) == [(TABLE_LINE, "changed", 8 * MIB)]
    assert changes(only_pool(work, work.out, "base.json")) == [(TABLE_LINE, "changed", -8 * MIB)]


def test_memory_outside_the_allocator_is_compared_even_across_devices(work):
    record_on_gpu(work, 32 * MIB)
    line = record_on_gpu(work, 96 * MIB, device=1)
    outside, host = as_json(work, "diff")["pools"]
    assert (outside["outside_allocator"], outside["device"]) == (True, "cuda:1")
    assert changes(outside) == [(line, "changed", 64 * MIB)]
    assert (host["device"], host["sites"]) == ("cpu", [])


@pytest.mark.unsanitized
def test_another_optimizer_shows_as_optimizer_state_and_as_reserved_memory(work):
    runs = {name: Workspace(work.path / name) for name in ("sgd", "adamw")}
    with Recorder() as recorder:
        told = {
            name: json.loads(recorder.record(SCENARIOS[f"state_cuda_{name}_fp32"], run).stdout)
            for name, run in runs.items()
        }
    diff = pool(as_json(work, "diff", runs["sgd"].out, runs["adamw"].out), "pytorch", "cuda:0")
    added = told["adamw"]["optimizer_state_bytes"] - told["sgd"]["optimizer_state_bytes"]
    assert diff["categories"][0]["category"] == "optimizer_state"
    assert diff["categories"][0]["change_bytes"] == pytest.approx(added, rel=0.01)
    assert "step(optimizer)" in diff["sites"][0]["source"]
    before, after = (pool(run.process(), "pytorch", "cuda:0") for run in runs.values())
    reserved = after["peak_reserved_bytes"] - before["peak_reserved_bytes"]
    assert diff["reserved"]["change_bytes"] == reserved > 0


def test_a_side_that_is_missing_is_named(work):
    record(work)
    assert "only one session" in work.tool("diff", status=5).stderr
    assert "nowhere: no such file" in work.tool("diff", work.out, "nowhere", status=5).stderr
    assert "only two runs" in work.tool("diff", "a", "b", "c", status=2).stderr
