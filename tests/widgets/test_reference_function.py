"""`reference=`: the output beside a NumPy function's."""

import sys

import numpy as np
import pytest

from playground_widgets.workbench import limits
from support import SQUARE_AND_ADD, elementwise, noise


def test_an_output_that_agrees_but_for_rounding_is_right(view):
    status = view(elementwise("tanh(x)"), noise(40, 40), reference=np.tanh)["status"]
    assert status["verdict"] == "right"
    assert status["text"].startswith("The output agrees with the reference.\nThe gradient is right")


def test_a_wrong_output_is_red_though_its_gradient_is_right(view):
    viewer = view(SQUARE_AND_ADD, [0, 1, 3], reference=lambda x: x * x)
    assert viewer["status"]["verdict"] == "wrong"
    assert viewer["status"]["text"].startswith(
        "The output is wrong at 2 of 3 elements. At [2] it is 12, but the reference gives 9."
    )
    assert viewer.tensor("Output error").tolist() == [0, 1, 3]


def test_a_nan_must_be_on_both_sides(view):
    assert "agrees" in str(view(elementwise("log(x)"), [-1, 0, 2], reference=np.log).bench.wait())
    viewer = view(elementwise("sqrt(x)"), [4, -1], reference=lambda x: np.sqrt(abs(x)))
    assert viewer.tensor("Output error").tolist() == [0, np.inf]


def test_it_gets_the_uniforms_that_it_names_and_is_not_rerun_by_an_edit(view):
    calls = []
    source = "uniform float a = 2.0, b; void main() { setOutput(a * getXAtOutCoords()); }"
    viewer = view(source, [1, 2], reference=lambda x, a: calls.append(a) or a * x)
    viewer.bench.source += " "
    viewer.bench.wait()
    viewer.ask("turn", key=viewer["setup"]["knobs"][0]["key"], value=3)
    assert (calls, viewer["status"]["verdict"]) == ([2, 3], "right")


def test_it_is_not_stopped_half_way_through_an_import(view, monkeypatch, tmp_path):
    (tmp_path / "slow_to_import.py").write_text("import time\ntime.sleep(0.2)\nwhole = True")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(limits, "SECONDS_TO_CHECK", 0.1)
    viewer = view(SQUARE_AND_ADD, [1], reference=lambda x: abs(__import__("slow_to_import").whole))
    assert sys.modules.pop("slow_to_import").whole
    assert viewer["status"]["verdict"] != "right"


def endless(x):
    while True:
        pass


@pytest.mark.parametrize(
    ("reference", "text"),
    [
        (lambda x: x[:1], "has shape (2,), but the reference gives (1,)"),
        (lambda x: x.oops, "the reference failed: AttributeError"),
        (lambda x: None, "it returned None"),
        (endless, "it ran for over 0.2 s"),
    ],
)
def test_its_faults_show_in_the_widget(view, monkeypatch, reference, text):
    monkeypatch.setattr(limits, "SECONDS_TO_CHECK", 0.2)
    assert text in view(SQUARE_AND_ADD, [1, 2], reference=reference)["status"]["text"]


def test_rounding_is_no_error_in_the_map(view):
    x = np.linspace(0.1, 3, 50, dtype=np.float32)
    viewer = view(SQUARE_AND_ADD, x, reference=lambda x: (x * x + x) * (1 + 1e-6))
    assert not viewer.tensor("Output error").any()
