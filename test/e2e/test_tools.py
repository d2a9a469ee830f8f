"""The tools' command lines and outputs."""

import csv
import io
import json
import re
import shutil
import signal
import subprocess
import sys

import pytest
from harness import BUILD, ROOT, tensors_variables, tool_path, wait_until

TOOLS = sorted(path.stem for path in (ROOT / "tools").glob("*.c"))
PHASES = """
import tensors, time
first = tensors.new(1000)
time.sleep(0.01); print(time.time()); time.sleep(0.01)
second = tensors.new(200)
tensors.free(first)
"""


@pytest.fixture
def between(work):
    """Records PHASES, and gives the time between its two allocations."""
    return work.run([sys.executable, "-c", PHASES], variables=tensors_variables()).stdout.strip()


@pytest.mark.parametrize("name", TOOLS)
def test_help_version_and_man_page_agree(work, name):
    assert re.fullmatch(rf"stormlog-{name} \d+\.\d+\.\d+\n", work.tool(name, "--version").stdout)
    assert "unknown option --nonsense" in work.tool(name, "--nonsense", status=2).stderr
    page = ROOT / "man" / f"stormlog-{name}.1"
    rendered = re.sub(".\b", "", subprocess.check_output(["mandoc", "-Tascii", page], text=True))
    in_help = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", work.tool(name, "--help").stdout, re.M))
    assert in_help == set(re.findall(r"^ {5}(?:-\w(?: \w+)?, )?(--[\w-]+)", rendered, re.M))


def test_the_manual_names_every_variable():
    variables = set(
        re.findall(r'"(STORMLOG_\w+)"', (ROOT / "libstormlog/format/settings.c").read_text())
    )
    assert variables == set(
        re.findall(r"It Ev (STORMLOG_\w+)", (ROOT / "man/stormlog.7").read_text())
    )


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["analyze", "--format", "xml"], 2, "not one of text|json"),
        (["analyze", "--at", "noon"], 2, "--at noon: not a time"),
        (["analyze", "--rank", "1-"], 2, "not a list"),
        (["analyze", "--rank", "4"], 5, "no such rank"),
        (["analyze", "--session-id", "zzz"], 5, "no session starts with zzz"),
        (["analyze", "--top"], 2, "needs a value"),
        (["analyze", "-o", "no/such/file"], 1, "cannot write"),
        (["analyze", "-o", "/dev/full"], 1, "No space left"),
        (["decode", "--device", "tpu"], 2, "not a device"),
        (["decode", "--from", "2", "--to", "1"], 2, "is before"),
        (["run"], 2, "no command"),
        (["run", "--max-size", "big", "true"], 2, "--max-size big: not a size"),
        (["run", "no-such-command"], 127, "command not found"),
    ],
)
def test_a_mistake_is_named(work, between, arguments, status, words):
    assert words in work.tool(*arguments, status=status).stderr


def test_output_cannot_overwrite_a_recording(work, between):
    work.tool("decode", "-o", work.segments()[0], status=2)
    assert len(work.events()) == 4


def test_at_shows_that_moment(work, between):
    def live(*options):
        return [
            (site["line"], site["bytes"])
            for site in work.process(*options)["pools"][0]["live_sites"]
        ]

    offset = float(between) - work.sessions()[0]["start_time"]
    assert live("--at", between) == live("--at", f"{offset * 1000:.3f}ms") == [(3, 1000)]
    assert live() == [(5, 200)]
    assert "live 1000 B after" in work.tool("analyze", "--at", between).stdout


def test_decode_filters_and_its_formats_agree(work, between):
    def sizes(*options):
        return [(event["kind"], event["size_bytes"]) for event in work.events(*options)]

    assert sizes("--to", between) == [("alloc", 1000)]
    assert sizes("--from", between, "--device", "cpu", "--rank", "0") == [
        ("alloc", 200),
        ("free", 1000),
    ]
    assert sizes("--device", "cuda:0") == []
    rows = list(csv.DictReader(io.StringIO(work.tool("decode", "--format", "csv").stdout)))
    for row, event in zip(rows, work.events(), strict=True):
        assert float(row.pop("time")) == event.pop("time")
        assert {k: v for k, v in row.items() if v} == {
            k: str(v) for k, v in event.items() if v not in ("", None)
        }
    assert len(work.tool("decode").stdout.splitlines()) == len(rows)


def test_users_text_stays_text(work):
    name = '=HYPERLINK("x"),\x1b[31m\n\u202e名前\udcff.py'
    code = f"import tensors\nexec(compile('tensors.new(1); tensors.fail(1)', {name!a}, 'exec'))"
    work.run([sys.executable, "-c", code, "\x1b]0;title\x07"], variables=tensors_variables())
    assert work.process()["pools"][0]["peak_sites"][0]["file"] == name.replace("\udcff", "\ufffd")
    for arguments in (
        ["analyze"],
        ["oom"],
        ["decode", "--stacks"],
        ["sessions"],
        ["sessions", "show"],
    ):
        output = work.tool(*arguments).stdout
        assert "\\x1b" in output and not re.search("[\x00-\x09\x0b-\x1f\u202e]", output)
    row = next(csv.DictReader(io.StringIO(work.tool("decode", "--format", "csv").stdout)))
    assert row["file"].startswith('\'=HYPERLINK("x"),') and row["line"] == "1"


def test_a_source_line_is_shown_only_while_the_file_is_unchanged(work):
    script = work.path / "job.py"
    script.write_bytes(b"\xef\xbb\xbfimport tensors\r\nif True:\r\n\tkept = tensors.new(1)\r\n")
    work.run([sys.executable, script], variables=tensors_variables())
    assert "job.py:3 in <module> | kept = tensors.new(1)\n" in work.tool("analyze").stdout
    script.write_text("one\ntwo\nthree\n")
    assert "job.py:3 in <module>\n" in work.tool("analyze").stdout


def test_a_site_in_a_library_also_names_the_users_line(work):
    package = work.path / "site-packages" / "models"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(
        "import tensors\ndef forward(_):\n    return tensors.new(7)\n"
    )
    code = "import sys, heapq; sys.path.append('site-packages'); import models\n"
    code += "heapq.nlargest(1, [1], models.forward)"
    work.run([sys.executable, "-c", code], variables=tensors_variables())
    (site,) = work.process()["pools"][0]["peak_sites"]
    assert (site["function"], site["user_frame"]["file"], site["user_frame"]["line"]) == (
        "forward",
        "<string>",
        2,
    )


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "ending, status", [("sys.exit(0)", 0), ("sys.exit(42)", 42), ("os.abort()", -signal.SIGABRT)]
)
def test_run_ends_as_its_command_does_from_a_moved_tree(work, ending, status):
    for folder in ("bin", "lib"):
        shutil.copytree(BUILD / folder, work.path / "moved" / folder)
    code = f"import os, sys, tensors; tensors.new(5); print(sys.argv[1:], flush=True); {ending}"
    command = [
        "moved/bin/stormlog-run",
        "--dir",
        "out",
        "--session",
        "mine",
        sys.executable,
        "-c",
        code,
        "--dir",
    ]
    result = work.run(command, status, False, tensors_variables())
    assert result.stdout == "['--dir']\n"
    assert ("was killed by SIGABRT" in result.stderr) == (status < 0) == bool(result.stderr)
    assert work.analyze("out")["session"]["id"] == "mine"


@pytest.mark.unsanitized
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_run_passes_signals_on(work, number):
    code = f"import signal, sys; signal.signal({int(number)}, lambda *_: sys.exit(9))\n"
    code += "print(flush=True); signal.pause()"
    with work.start([tool_path("run"), sys.executable, "-c", code], preload=False) as job:
        job.stdout.readline()
        job.send_signal(number)
    assert job.returncode == 9


@pytest.mark.unsanitized
def test_killing_run_kills_the_job(work):
    code = "import signal, tensors; tensors.new(1); print(flush=True); signal.pause()"
    with work.start(
        [tool_path("run"), sys.executable, "-c", code], False, tensors_variables()
    ) as job:
        job.stdout.readline()
        job.kill()
    wait_until(lambda: work.sessions()[0]["status"] == "interrupted")


@pytest.mark.unsanitized
def test_run_gives_the_verdict_after_sigkill(work):
    code = "import os, tensors; tensors.new(1); tensors.fail(1 << 40); os.kill(os.getpid(), 9)"
    result = work.tool("run", sys.executable, "-c", code, status=-9, variables=tensors_variables())
    assert "was killed by SIGKILL after an OOM" in result.stderr
    bundle = re.search(r"Bundle: (.*)", result.stderr)[1]
    assert json.loads(work.tool("oom", "--format", "json", bundle, status=3).stdout)["ooms"][0][
        "fatal"
    ]
