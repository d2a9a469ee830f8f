"""Files that are cut, flipped, missing, doubled or foreign: all that is intact is read."""

import json
import os
import random
import shutil
import struct
import sys

import pytest
from harness import ROOT, Workspace, tensors_variables

IDENTITY_BYTES, RECORD_HEADER = 136, struct.Struct("<IHHIIQQQQ")
BATCH, EVENTS = 3, 100003
JOB = "import tensors\ntensors.new(1 << 30)\ntensors.churn(50000)\ntensors.new(1 << 20)\n"
READERS = ["analyze", "decode", "oom", "sessions"]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("recorded"))
    work.run([sys.executable, "-c", JOB], variables=tensors_variables(STORMLOG_MAX_SIZE="1M"))
    assert len(work.segments()) >= 4 and work.segments()[0].name == "000001.slog"
    return work.out


@pytest.fixture
def segments(work, recorded):
    shutil.copytree(recorded, work.out)
    return work.segments()


def batches(segment):
    """Each batch's offset, size and count of events, by the layout that docs/format.md gives."""
    data, offset, events_before = segment.read_bytes(), IDENTITY_BYTES, 0
    while offset < len(data):
        _, kind, _, stored, _, events, *_ = RECORD_HEADER.unpack_from(data, offset)
        if kind == BATCH:
            yield offset, RECORD_HEADER.size + stored, events - events_before
        offset, events_before = offset + RECORD_HEADER.size + stored, events


def flip(path, offset, bit=0):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1 << bit
    path.write_bytes(data)


def analyzed(work, *arguments):
    result = work.tool("analyze", "--format", "json", *arguments)
    (process,) = json.loads(result.stdout)["processes"]
    return process, result.stderr


def assert_figures_are_exact(process):
    assert (process["events"], process["exact"]) == (EVENTS, True)
    assert [site["bytes"] for site in process["pools"][0]["live_sites"]] == [1 << 30, 1 << 20]


@pytest.mark.parametrize("within", [5, -1], ids=["header", "payload"])
def test_a_flipped_bit_costs_one_batch_and_the_next_checkpoint_mends_it(work, segments, within):
    offset, size, events = next(batches(segments[1]))
    flip(segments[1], offset + within % size)
    process, said = analyzed(work)
    assert_figures_are_exact(process)
    assert process["lost_events"] == events == EVENTS - len(work.events())
    assert f"{segments[1].name}: skipped a damaged part" in said


def test_damage_in_the_last_segment_is_called_inexact(work, segments):
    offset, size, events = next(batches(segments[-2]))
    flip(segments[-2], offset + size - 1)  # some bits in the middle of a frame mean nothing
    segments[-1].unlink()
    process, said = analyzed(work)
    assert (process["lost_events"], process["exact"]) == (events, False)
    assert "are not exact" in said and "the end of the recording is not here" in said


def test_a_truncated_segment_gives_the_batches_before_the_cut(work, segments):
    *_, (offset, size, events) = batches(segments[1])
    os.truncate(segments[1], offset + size // 2)
    process, said = analyzed(work)
    assert_figures_are_exact(process)
    assert process["lost_events"] == events
    assert f"{segments[1].name}: it is cut short" in said


@pytest.mark.parametrize("index", [0, 1])
def test_a_missing_segment_is_named_and_spoils_no_figure(work, segments, index):
    events = sum(count for _, _, count in batches(segments[index]))
    segments[index].unlink()
    process, said = analyzed(work)
    assert_figures_are_exact(process)
    assert f"{events} events are in segments that" in said


@pytest.mark.parametrize("offset", [0, 20, 130], ids=["magic", "session", "check"])
def test_a_damaged_header_loses_nothing(work, segments, offset):
    flip(segments[1], offset)
    assert "its header is damaged" in analyzed(work)[1]
    assert len(work.events()) == EVENTS


def test_copies_and_foreign_files_are_skipped_and_named(work, segments):
    folder = segments[0].parent
    shutil.copy(segments[1], folder / "000002 (copy).slog")
    with segments[2].open("ab") as doubled:
        doubled.write(segments[2].read_bytes())
    (folder / "holiday.slog").write_bytes(random.Random(0).randbytes(5000))
    (folder / "empty.slog").touch()
    os.mkfifo(folder / "pipe.slog")
    (folder / "loop").symlink_to(work.out)
    process, said = analyzed(work, work.out, segments[0])
    assert_figures_are_exact(process)
    assert len(work.events()) == EVENTS
    for name in ("holiday.slog", "empty.slog", "pipe.slog"):
        assert f"{name}: not a stormlog recording" in said
    assert "a second copy of segment 2" in said


@pytest.mark.parametrize("reader", READERS)
def test_a_newer_format_is_refused_by_name(work, segments, reader):
    for segment in segments:
        data = segment.read_bytes()
        segment.write_bytes(data[:8] + struct.pack("<I", 7) + data[12:])
    assert "format version 7 is newer" in work.tool(reader, status=5).stderr


@pytest.mark.parametrize("reader", READERS)
def test_only_when_nothing_is_usable_is_the_exit_code_5(work, reader):
    assert "No such file" in work.tool(reader, status=5).stderr
    work.out.mkdir()
    assert "no sessions here" in work.tool(reader, status=5).stderr
    (work.path / "notes.txt").write_text("not a recording")
    assert "notes.txt: not a stormlog recording" in work.tool(reader, "notes.txt", status=5).stderr


def test_random_damage_never_crashes_and_never_passes_for_exact(work, segments):
    chance = random.Random(1)
    originals = {segment: segment.read_bytes() for segment in segments}
    for _ in range(150):
        victim = chance.choice(segments)
        offset = int(len(originals[victim]) * chance.random() ** 4)
        if chance.random() < 0.7:
            flip(victim, offset, chance.randrange(8))
        else:
            os.truncate(victim, offset)
        process, said = analyzed(work)
        if process["exact"] and process["status"] == "completed":
            assert_figures_are_exact(process)
        else:
            assert said
        victim.write_bytes(originals[victim])


def test_a_damaged_ring_gives_its_other_slots(work):
    killed = "import os, tensors\ntensors.churn(500)\nos.kill(os.getpid(), 9)"
    work.run(
        [sys.executable, "-c", killed], -9, variables=tensors_variables(STORMLOG_MAX_SIZE="1M")
    )
    (ring,) = work.out.glob("*/*/ring")
    flip(ring, 8192 + 64 * 500 + 17)
    process, said = analyzed(work)
    assert (process["events"], process["lost_events"], process["exact"]) == (1000, 1, False)
    assert "ring: skipped a damaged part" in said

    os.truncate(ring, 8192 + 64 * 400)
    assert 300 < len(work.events()) < 400
    os.truncate(ring, 4000)
    assert "the end of the recording is not here" in analyzed(work)[1]


@pytest.mark.parametrize(
    "fixture", sorted((ROOT / "test" / "fixtures").glob("format-*")), ids=lambda path: path.name
)
def test_a_recording_of_each_format_version_opens_whole(work, fixture):
    expected = json.loads((fixture / "expected.json").read_text())
    report = work.analyze(fixture)
    (process,) = report["processes"]
    assert (process["exact"], process["notes"], process["status"]) == (True, [], "interrupted")
    for device, counters in enumerate(expected["devices"]):
        (pool,) = [
            p
            for p in process["pools"]
            if (p["allocator"], p["device"]) == ("pytorch", f"cuda:{device}")
        ]
        assert {name: pool[name] for name in counters} == counters
        assert {site["file"] for site in pool["peak_sites"]} == {"/srv/job/workloads.py"}
    assert len(report["ooms"]) == 2
    assert len(work.events(fixture)) == process["events"]
