"""The widgets, given tensors on "cuda"."""

import numpy as np
import pytest

import playground as pg
from playground_widgets import TensorView, Workbench
from playground_widgets.workbench.devices import difference
from support import SQUARE_AND_ADD
from widgets.viewer import Viewer


@pytest.fixture
def bench(cupy, tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYGROUND_DRAFTS", str(tmp_path))
    bench = Workbench(SQUARE_AND_ADD, values={"X": pg.tensor([1, 2, 3], device="cuda")})
    yield bench
    bench.close()


def test_the_workbench_runs_where_its_inputs_are_and_compares_with_the_cpu(bench):
    viewer, result = Viewer(bench), bench.wait()
    assert result.error is None
    assert result.gradients["X"].numpy().tolist() == [3, 5, 7]
    assert result.check.ok
    assert "GPU and CPU agree" in str(result)
    assert "Gradient of X, GPU against CPU" in viewer["status"]["backward"]

    assert "GPU" not in str(viewer.ask("device", device="cpu"))
    assert viewer["status"]["device"] == "cpu"


def test_a_difference_beyond_rounding_is_named():
    found = difference({"Output": pg.tensor([1, 2.5])}, {"Output": pg.tensor([1, 2])})
    assert not found.agrees
    assert found.text == "GPU and CPU differ by more than rounding, up to 0.5: Output."
    assert found.maps["Output"].numpy().tolist() == [0, 0.5]


def test_a_tensor_view(cupy):
    on_gpu = pg.tensor(np.eye(3), device="cuda") + 1
    assert repr(TensorView(on_gpu)) == repr(TensorView(on_gpu.to("cpu")))
