"""A user's test suite, which knows nothing of stormlog. It allocates through tensors.py."""

import os
import subprocess
import sys
from unittest import mock

import pytest
import tensors

cache = []


class Tensor:
    def __init__(self, size):
        self.address = tensors.new(size)  # in a Tensor

    def __del__(self):
        tensors.free(self.address)


@pytest.fixture
def model():
    return Tensor(3000)


@pytest.fixture(scope="module")
def dataset():
    return Tensor(4000)


@pytest.fixture
def restored_environment():
    with mock.patch.dict(os.environ, {"COLOUR": "red"}):
        yield


def test_nothing():
    pass


def test_first_to_allocate():
    tensors.free(tensors.new(10))


def test_leaks():
    cache.append(tensors.new(2000))  # the leak
    tensors.free(tensors.new(100))


def test_peaks():
    first = tensors.new(50000)  # the peak
    second = tensors.new(7000)
    tensors.free(first)
    tensors.free(second)


def test_with_a_fixture(model):
    pass


def test_with_a_shared_fixture(dataset):
    pass


def test_clears_the_environment(model, restored_environment):
    kept = tensors.new(600)
    with mock.patch.dict(os.environ, clear=True):
        tensors.free(tensors.new(60))
    tensors.free(kept)


@pytest.mark.parametrize("text", ["a b (call)", "é" * 100])
def test_parameters(text):
    tensors.free(tensors.new(len(text)))


def test_starts_children():
    subprocess.run([sys.executable, "-c", "import tensors; tensors.new(1)"], check=True)
    if os.fork() == 0:
        tensors.new(2)
        os._exit(0)
    os.wait()


def test_dies():
    tensors.new(900)
    os.kill(os.getpid(), 9)
