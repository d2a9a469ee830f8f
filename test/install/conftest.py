import os
import shutil
from types import SimpleNamespace

import pytest
from harness import BUILD, Workspace
from installing import copy_checkout, run


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return Workspace(tmp_path / "work")


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """What `make dist` gives, with the tree that built it gone."""
    source = copy_checkout(tmp_path_factory.mktemp("source"))
    run("make", "dist", cwd=source)
    folder = shutil.move(source / "build" / "dist", tmp_path_factory.mktemp("made") / "dist")
    shutil.rmtree(source)
    (wheel,) = folder.glob("*.whl")
    (tarball,) = folder.glob("stormlog-*.tar.gz")
    (sources,) = folder.glob("libstormlog-*.tar.gz")
    return SimpleNamespace(wheel=wheel, tarball=tarball, sources=sources)


def pytest_sessionfinish():
    shutil.rmtree(BUILD / "test" / f"programs-{os.getpid()}", ignore_errors=True)
