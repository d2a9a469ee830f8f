"""stormlog-report's command line, and its SVG and PNG plots."""

import base64
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from browser import chromium
from harness import PROGRAMS, Workspace, tensors_variables, tool_path

BLUE, SKY, GREEN, GREY, YELLOW = "0072b2", "56b4e9", "009e73", "aab2bf", "fde845"
WHITE, DARK = "ffffff", "181d26"

# For each colour, the most pixels of it in one column and in one row.
MEASURE = """async ([url, colours]) => {
    const image = new Image();
    image.src = url;
    await image.decode();
    const {width, height} = image;
    const context = new OffscreenCanvas(width, height).getContext("2d");
    context.drawImage(image, 0, 0);
    const pixels = new DataView(context.getImageData(0, 0, width, height).data.buffer);
    return Object.fromEntries(colours.map(colour => {
        const [columns, rows] = [new Array(width).fill(0), new Array(height).fill(0)];
        const wanted = parseInt(colour, 16);
        for (let index = 0; index < width * height; index++) {
            if (pixels.getUint32(4 * index) >>> 8 !== wanted) continue;
            columns[index % width]++;
            rows[Math.floor(index / width)]++;
        }
        return [colour, {height: Math.max(...columns), width: Math.max(...rows)}];
    }));
}"""


def record(work, *arguments, status=0, **variables):
    command = [sys.executable, "-B", PROGRAMS / "report_jobs.py", *arguments]
    work.run(command, status, variables=tensors_variables(**variables))


@pytest.fixture(scope="module")
def measure():
    """Draws a plot, and has Chromium decode it."""
    with chromium() as browser:
        page = browser.new_context(offline=True).new_page()

        def measure_plot(work, form, *arguments):
            work.tool("report", "--format", form, *arguments)
            data = base64.b64encode((work.path / f"stormlog-report.{form}").read_bytes()).decode()
            url = f"data:image/{'svg+xml' if form == 'svg' else form};base64,{data}"
            return page.evaluate(MEASURE, [url, [BLUE, SKY, GREEN, GREY, YELLOW, WHITE, DARK]])

        yield measure_plot


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("stages"))
    record(work, "stages", 40)
    return work


@pytest.mark.parametrize("form", ["svg", "png"])
def test_the_timelines_bands_are_as_high_as_their_sites_bytes(measure, stages, form):
    colours = measure(stages, form, "--plot", "timeline", "--stack", "site")
    assert colours[SKY]["height"] / colours[BLUE]["height"] == pytest.approx(60 / 40, rel=0.1)
    assert colours[GREEN]["height"] / colours[BLUE]["height"] == pytest.approx(5 / 40, abs=0.08)
    assert colours[YELLOW]["width"] == 0


def test_a_spike_of_one_event_is_drawn(measure, work):
    record(work, "spikes", 50_000)
    colours = measure(work, "png", "--plot", "timeline", "--stack", "site")
    highest = max(colours[band]["height"] for band in (BLUE, SKY))
    assert highest > 0.9 * 2 * 320  # the chart's height, at two pixels to the point


@pytest.mark.parametrize("form", ["svg", "png"])
def test_a_comparisons_bars_are_as_long_as_the_peaks(measure, work, stages, form):
    record(work, "stages", 90)
    colours = measure(work, form, "--plot", "comparison", "--against", stages.out)
    assert colours[BLUE]["width"] / colours[GREY]["width"] == pytest.approx(150 / 100, rel=0.02)


def test_the_heatmap_is_brightest_for_one_rank_only(measure, work):
    for rank, weights_mib in enumerate((10, 200)):
        record(work, "stages", weights_mib, STORMLOG_SESSION="job", RANK=rank)
    both = measure(work, "png", "--plot", "heatmap", "--theme", "dark")
    alone = measure(work, "png", "--plot", "heatmap", "--rank", "1")
    assert both[YELLOW]["height"] == alone[YELLOW]["height"] > 0
    assert both[YELLOW]["width"] < alone[YELLOW]["width"]
    assert both[DARK]["width"] == alone[WHITE]["width"] == 2200


def test_hostile_names_leave_the_svg_a_drawing(work):
    record(work, "hostile", status=1)
    work.tool("report", "-o", "plots.SVG")
    tags = {node.tag.split("}")[1] for node in ElementTree.parse(work.path / "plots.SVG").iter()}
    assert "path" in tags
    assert not tags & {"script", "img", "image", "foreignObject"}


def test_a_dash_is_standard_output(stages):
    command = [tool_path("report"), stages.out, "--format", "png", "-o", "-"]
    result = subprocess.run(command, capture_output=True, check=True, timeout=600)
    assert (result.stdout[:8], result.stderr) == (b"\x89PNG\r\n\x1a\n", b"")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--format", "pdf"], 2, "not one of html|svg|png"),
        (["-o", "plots.pdf"], 2, "plots.pdf: cannot write a .pdf"),
        (["--format", "svg", "--plot", "pie"], 2, "--plot pie: not one of"),
        (["--theme", "dark"], 2, "--theme is for --format svg and png"),
        (["--against", "no/such"], 5, "no/such: No such file"),
        (["--against", "nosuch"], 5, "nosuch: no such file, and no session"),
        (["-o", "no/such/report.html"], 1, "cannot write: No such file"),
        (["-o", "/dev/full", "--format", "png"], 1, "cannot write"),
    ],
)
def test_a_mistake_is_named(stages, arguments, status, message):
    assert message in stages.tool("report", *arguments, status=status).stderr
