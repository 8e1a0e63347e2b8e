import sys

import pytest

import playground as pg
from ops.stand_in import new_cupy


def devices_present():
    try:
        pg.device("cuda")
    except RuntimeError:
        return ["cpu"]
    return ["cpu", "cuda"]


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cupy := new_cupy())
    return cupy


@pytest.fixture(params=[*devices_present(), "stand-in"])
def device(request):
    """Runs the test with each device as the default."""
    name = request.param
    if name == "stand-in":
        name = "cuda"
        request.getfixturevalue("stand_in")
    with pg.device(name):
        yield name
