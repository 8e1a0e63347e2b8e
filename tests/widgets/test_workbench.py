"""The Workbench from Python, and what it sends to its views."""

import threading

import numpy as np
import pytest

import playground as pg
from playground_widgets import Workbench, evaluation
from support import ENDLESS, ITS_GRADIENT, SQUARE_AND_ADD, elementwise, noise

WHOLE = f"{SQUARE_AND_ADD}\n#pragma gradient X\n{ITS_GRADIENT}"


@pytest.fixture
def sent(monkeypatch):
    messages = []
    monkeypatch.setattr(Workbench, "send", lambda _, content, buffers: messages.append(content))
    return messages


@pytest.fixture
def bench(sent):
    bench = Workbench(WHOLE, [1, 2, 3, 4])
    bench.wait()
    yield bench
    bench.close()


def test_the_first_result(bench, sent):
    result = bench.wait()
    assert result.output.numpy().tolist() == [2, 6, 12, 20]
    assert result.gradients["X"].numpy().tolist() == [3, 5, 7, 9]
    assert result.check.ok
    assert result.error is None
    assert (bench.source, bench.gradients) == (SQUARE_AND_ADD, {"X": ITS_GRADIENT})
    pictures = [message["panel"] for message in sent if message["type"] == "picture"]
    assert pictures == sent[-1]["panels"] == ["Input X", "Output", "Gradient of X"]
    assert sent[-1]["verdict"] == "right"


def test_a_wrong_gradient_is_named_with_its_element(bench, sent):
    bench.gradients = {"X": ITS_GRADIENT.replace("+ 1.0", "+ float(getOutputCoords() != 2)")}
    assert bench.wait().check.failures == (("X", (2,), 6, pytest.approx(7)),)
    assert sent[-1]["verdict"] == "wrong"
    assert sent[-1]["mark"] == {"panel": "Gradient of X", "index": (2,)}


def test_an_error_keeps_the_pictures_and_says_where_it_is(bench, sent):
    sent.clear()
    bench.source = "void main() {\n  setOutput(getXAtOutCoords() + oops);\n}"
    result = bench.wait()
    assert isinstance(result.error, pg.CompileError)
    assert result.output is None
    (status,) = sent
    assert status["panels"] == ["Input X", "Output", "Gradient of X"]
    assert (
        status["place"].items() >= {"gradient": None, "line": 2, "column": 33, "length": 4}.items()
    )


def test_the_output_follows_while_the_gradient_is_broken(bench, sent):
    bench.gradients = {"X": "void main() { setOutput(getDy(9)); }"}
    bench.source = SQUARE_AND_ADD.replace("x * x + x", "-x")
    result = bench.wait()
    assert result.output.numpy().tolist() == [-1, -2, -3, -4]
    assert isinstance(result.error, pg.OutOfBoundsError)
    assert sent[-1]["place"]["gradient"] == "X"


def test_a_newer_edit_cancels_an_endless_one(bench, monkeypatch):
    monkeypatch.setattr(evaluation, "SECONDS_TO_RUN", 1e6)
    running = threading.Event()
    bench._display._send = lambda *_: running.set()
    bench.source = ENDLESS
    running.wait()
    threading.Event().wait(0.2)
    for n in range(30):
        bench.source = SQUARE_AND_ADD.replace("x * x + x", f"{n}.0")
    assert bench.wait().output.numpy().tolist() == [29] * 4


def test_an_endless_loop_runs_out_of_time(bench, sent, monkeypatch):
    monkeypatch.setattr(evaluation, "SECONDS_TO_RUN", 0.05)
    bench.source = ENDLESS
    assert isinstance(bench.wait().error, pg.TimeLimitError)
    assert sent[-1]["place"]["column"] == ENDLESS.index("while") + 1


def test_close_stops_the_work(bench, monkeypatch):
    monkeypatch.setattr(evaluation, "SECONDS_TO_RUN", 1e6)
    bench.source = ENDLESS
    bench.close()
    with pytest.raises(RuntimeError, match="closed"):
        bench.wait()


def test_a_slow_check_gives_up_and_does_not_pass(bench, sent, monkeypatch):
    monkeypatch.setattr(evaluation, "SECONDS_TO_CHECK", 0)
    bench.source += " "
    assert bench.wait().check is None
    assert sent[-1]["verdict"] == "unchecked"


def test_a_huge_output_is_refused(bench):
    bench.source = "#pragma signature X -> [30000, 30000]\nvoid main() {}"
    assert "Workbench's limit" in str(bench.wait().error)


def test_a_whole_op_assigned_as_source_fills_both_editors(bench):
    bench.source = WHOLE.replace("x * x + x", "x * x").replace(" + 1.0", "")
    assert bench.wait().check.ok
    assert pg.grad(bench.kernel)([5]).item() == 10


def test_a_gradient_typed_into_two_editors_is_an_error(bench):
    bench._draft = bench._draft | {"id": "typed", "source": WHOLE}
    assert "two editors" in str(bench.wait().error)


def test_gradients_cannot_be_changed_in_place_to_no_effect(bench):
    with pytest.raises(TypeError):
        bench.gradients["X"] = ""


def test_a_kernel_keeps_its_arguments_and_takes_values_and_dy(sent):
    kernel = pg.Kernel(
        "uniform float a; void main() { setOutput(a * getX(getOutputCoords() + 1) + getB()); }",
        "X[N], B[] -> [N]",
        gradients={"X": "void main() { setOutput(a * getDy(getOutputCoords() - 1)); }"},
        out_of_bounds="zero",
    )
    result = Workbench(kernel, [1, 2, 3], values={"a": 2, "B": 1}, dy=[1, 10, 100]).wait()
    assert result.output.numpy().tolist() == [5, 7, 1]
    assert result.gradients["X"].numpy().tolist() == [0, 2, 20]
    assert sent[-1]["verdict"] == "unchecked"
    assert (
        sent[-1]["text"] == "No gradient is written for B. The rest agrees with finite differences."
    )


def test_the_verdict_does_not_rest_on_the_dy_shown():
    assert (
        Workbench(WHOLE.replace("2.0 *", "3.0 *"), noise(9), dy=np.zeros(9)).wait().check.failures
    )


def test_a_broken_source_or_a_missing_input_shows_in_the_widget():
    assert isinstance(Workbench("#pragma nonsense", [1]).wait().error, pg.CompileError)
    assert "needs a value for X" in str(Workbench(WHOLE).wait().error)
    assert "no argument 'a'" in str(Workbench(WHOLE, [1], values={"a": 1}).wait().error)


def test_a_new_view_catches_up(bench, sent):
    bench.source = "broken"
    bench.wait()
    sent.clear()
    bench._handle_custom_msg({"type": "resend"}, [])
    assert [message["type"] for message in sent] == ["picture"] * 3 + ["status"]


def test_a_gradient_that_overflows_in_float32_is_not_green(sent):
    Workbench(elementwise("x", "dy * exp(x) / exp(x)"), [1, 100]).wait()
    assert sent[-1]["verdict"] == "unchecked"
    assert "in float32 the gradient of X is nan at [1]" in sent[-1]["text"]


def test_a_failure_to_show_a_result_hangs_nothing(bench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(bench._display, "_send", lambda *_: 1 / 0)
        bench.source += " "
        with pytest.raises(ZeroDivisionError):
            bench.wait()
    bench.source += " "
    assert bench.wait().check.ok
