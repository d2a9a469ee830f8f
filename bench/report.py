"""Measures the HTML report of a long run: its size, and the time to write it and to open it.

    $(test/setup-env browser)/bin/python bench/report.py [EVENTS]

No segment is dropped, so 100 million events need about 1 GB of disk.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("STORMLOG_BUILD", "build")
PROGRAMS = ROOT / "test" / "programs"
EVENTS, STACKS, THREADS, KEPT_BLOCKS = 100_000_000, 20_000, 100, 100_000
OPENINGS = 5
MOST_BYTES, MOST_SECONDS = 5_000_000, 2.0
UNTIL_DRAWN = """async () => {
    while (!document.querySelector(".chart svg")) await new Promise(requestAnimationFrame);
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
}"""


def record(directory: Path, events: int) -> None:
    library = directory / "libtensors.so"
    compiler = ["cc", "-O1", "-shared", "-fPIC", "-o", str(library)]
    subprocess.run([*compiler, str(PROGRAMS / "tensors.c")], check=True)
    variables = {
        "LD_PRELOAD": str(BUILD / "lib" / "libstormlog.so"),
        "STORMLOG_DIR": str(directory / "stormlog-out"),
        "STORMLOG_MAX_SIZE": "64G",
        "STORMLOG_QUIET": "1",
        "TENSORS_LIBRARY": str(library),
    }
    counts = map(str, (events, STACKS, THREADS, KEPT_BLOCKS))
    subprocess.run(
        [sys.executable, "-B", str(PROGRAMS / "soak.py"), *counts],
        cwd=directory,
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
        check=True,
    )


def opening_seconds(path: Path) -> list[float]:
    """From asking for the file to the first frame after the timeline is drawn, in a new browser."""
    seconds = []
    with sync_playwright() as playwright:
        for _ in range(OPENINGS):
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page()
            start = time.monotonic()
            page.goto(path.as_uri())
            page.evaluate(UNTIL_DRAWN)
            seconds.append(time.monotonic() - start)
            browser.close()
    return seconds


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        out, page = directory / "stormlog-out", directory / "report.html"
        record(directory, int(sys.argv[1]) if sys.argv[1:] else EVENTS)
        listing = [str(BUILD / "bin" / "stormlog-sessions"), "--format", "json", str(out)]
        (session,) = json.loads(subprocess.check_output(listing))["sessions"]
        start = time.monotonic()
        subprocess.run([BUILD / "bin" / "stormlog-report", out, "-o", page], check=True)
        writing_seconds = time.monotonic() - start
        size_bytes, seconds = page.stat().st_size, opening_seconds(page)
    print(f"events   {sum(process['events'] for process in session['processes']):,}")
    print(f"writing  {writing_seconds:.1f} s")
    print(f"size     {size_bytes:,} bytes (target: under {MOST_BYTES:,})")
    print(
        f"opening  {statistics.median(seconds):.2f} s, from {min(seconds):.2f} to "
        f"{max(seconds):.2f} in {OPENINGS} (target: under {MOST_SECONDS})"
    )
    print(f"load     {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return int(size_bytes >= MOST_BYTES or statistics.median(seconds) >= MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
