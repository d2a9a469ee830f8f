"""Opens reports in headless Chromium, and fails on any console message or request."""

import contextlib
import importlib
import shutil
import sys

from harness import prefix

WAIT_MS = 60_000


def playwright_api():
    """From the `browser` environment, which has the same Python as pytest's."""
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    packages = prefix("browser") / "lib" / version / "site-packages"
    assert packages.is_dir(), f"test/setup-env browser did not use {version}"
    sys.path.append(str(packages))
    return importlib.import_module("playwright.sync_api")


@contextlib.contextmanager
def chromium():
    executable = shutil.which("chromium")
    assert executable, "chromium is not installed (scripts/packages install test)"
    with playwright_api().sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        yield browser
        browser.close()


@contextlib.contextmanager
def opened(browser, path, **options):
    options = {"viewport": {"width": 1280, "height": 900}, "offline": True} | options
    context = browser.new_context(**options)
    context.set_default_timeout(WAIT_MS)
    page = context.new_page()
    complaints, requests = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("request", lambda request: requests.append(request.url))
    try:
        page.goto(path.as_uri())
        assert not complaints
        yield page
    finally:
        context.close()
    assert not complaints
    assert requests == [path.as_uri()]


def rows(page, selector):
    """The cells of a table's body, each as the first line of its text."""
    return [
        [text.strip().partition("\n")[0] for text in row.locator("td").all_inner_texts()]
        for row in page.locator(selector).locator("tbody tr").all()
    ]


def size_bytes(text):
    number, unit = text.split()
    return float(number) * 1024 ** ["B", "KiB", "MiB", "GiB", "TiB"].index(unit)


class Chart:
    """Reads the timeline as a person would: by its axes."""

    def __init__(self, page):
        self.page, self.svg = page, page.locator(".chart svg")
        self.svg.wait_for()

    def x_at(self, share):
        left, right = (
            float(self.svg.locator("line.grid").first.get_attribute(end)) for end in ("x1", "x2")
        )
        return left + share * (right - left)

    def click(self, x):
        self.page.locator(".chart").click(position={"x": x, "y": 150})

    def drag(self, start_x, end_x):
        self.page.locator(".chart").scroll_into_view_if_needed()
        box = self.svg.bounding_box()
        self.page.mouse.move(box["x"] + start_x, box["y"] + 150)
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + end_x, box["y"] + 150, steps=3)
        self.page.mouse.up()

    def seconds_shown(self):
        ticks = self.svg.locator("text.time").all()
        (x0, first), (x1, last) = (
            (float(tick.get_attribute("x")), float(tick.text_content().split()[0]))
            for tick in (ticks[0], ticks[-1])
        )
        return (last - first) / (x1 - x0) * (self.x_at(1) - self.x_at(0))

    def heights(self):
        """The bytes that are painted in each column of pixels, by its x."""
        labels = self.svg.locator("text.size").all()
        lines = self.svg.locator("line.grid")
        bottom, top = (
            float(lines.nth(index).get_attribute("y1")) for index in (0, len(labels) - 1)
        )
        bytes_per_pixel = size_bytes(labels[-1].text_content()) / (bottom - top)
        left, right = int(self.x_at(0)), int(self.x_at(1))
        pixels = self.svg.locator("path.band").first.evaluate(
            """(path, [left, right, bottom]) => Array.from({length: right - left}, (_, x) => {
                const point = new DOMPoint(left + x + 0.5, bottom - 1);
                while (path.isPointInFill(point)) point.y--;
                return bottom - 1 - point.y;
            })""",
            [left, right, bottom],
        )
        return {left + index: height * bytes_per_pixel for index, height in enumerate(pixels)}
