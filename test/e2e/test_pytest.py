"""Under pytest, memory is attributed to each test, with no plugin."""

import shutil
import sys

import jsonschema
from harness import PROGRAMS, SCHEMA, line_of, tensors_variables


def test_each_test_gets_its_peak_and_what_it_left(work):
    shutil.copy(PROGRAMS / "suite.py", work.path)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "suite.py"]
    work.run(command, -9, variables=tensors_variables())
    report = work.analyze()
    jsonschema.validate(report, SCHEMA)
    process = max(report["processes"], key=lambda process: process["events"])
    tests = {span["label"].removeprefix("suite.py::"): span for span in process["spans"]}

    def figures(name):
        (pool,) = tests[name]["pools"]
        return pool["own_peak_bytes"], pool["live_bytes"]

    assert figures("test_first_to_allocate") == (10, 0)
    assert figures("test_leaks") == (2100, 2000)
    assert figures("test_peaks") == (57000, 0)
    assert figures("test_with_a_fixture") == (3000, 0)
    assert figures("test_clears_the_environment") == (3660, 0)
    assert figures("test_parameters[a b (call)]") == (10, 0)
    assert tests["test_dies"]["unfinished"]
    (leaked,) = tests["test_leaks"]["pools"][0]["live_sites"]
    assert leaked["line"] == line_of("suite.py", "# the leak")
    text = work.tool("analyze").stdout
    assert "suite.py::test_peaks" in text
    assert "suite.py::test_leaks" in text
