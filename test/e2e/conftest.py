import os
import shutil

import pytest
from harness import BUILD, Workspace


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)


def pytest_sessionfinish():
    shutil.rmtree(BUILD / "test" / f"programs-{os.getpid()}", ignore_errors=True)
