"""These tests run on the GPU if there is one, and else on the shim."""

import importlib.util
import os
import shutil
import sys

import pytest

import playground as pg


def has_gpu():
    try:
        pg.device("cuda")
    except RuntimeError:
        return False
    return True


HAS_GPU = has_gpu()


@pytest.fixture(scope="session")
def nvrtc():
    if not (importlib.util.find_spec("cuda.bindings") or os.environ.get("CI")):
        pytest.skip("needs cuda-bindings and NVRTC")
    return importlib.import_module("cuda.ptx")


@pytest.fixture
def shim(request, monkeypatch, capfd):
    """The stand-in for CuPy, for tests that look inside it."""
    if HAS_GPU:
        pytest.skip("looks inside the shim")
    if not (shutil.which("g++") or os.environ.get("CI")):
        pytest.skip("needs a GPU or g++")
    request.getfixturevalue("nvrtc")
    cupy = importlib.import_module("cuda.shim").fresh_cupy()
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    yield cupy
    assert "runtime error" not in capfd.readouterr().err


@pytest.fixture
def cupy(request):
    return importlib.import_module("cupy") if HAS_GPU else request.getfixturevalue("shim")


@pytest.fixture
def real_gpu():
    if not HAS_GPU:
        pytest.skip("needs a GPU")
