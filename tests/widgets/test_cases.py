"""Further inputs that the verdict covers."""

import numpy as np
import pytest

import playground as pg
from playground_widgets import Workbench
from support import elementwise, noise

MIRROR = """#pragma signature X[R, C] -> [R, C]
void main() { ivec2 at = getOutputCoords(); setOutput(getX(at.x, C - 1 - at.y)); }"""


@pytest.fixture
def viewer(view):
    cases = [(noise(2, 4),), (noise(5, 7),)]
    return view(MIRROR, noise(3, 4), reference=np.fliplr, cases=cases, dy=np.ones((3, 4)))


def test_green_means_all_of_them(viewer):
    assert (viewer["status"]["verdict"], viewer["status"]["cases"]) == ("right", ["right"] * 3)
    assert "The other 2 cases pass too." in repr(viewer.bench)


def test_it_is_not_green_before_the_last_is_judged(viewer):
    seen, receive = [], viewer._receive

    def note(content, buffers):
        receive(content, buffers)
        seen.append(viewer.latest["status"]["verdict"])

    viewer.bench.send = note
    viewer.bench.source = MIRROR.replace("C - 1 - at.y", "C == 4 ? 3 - at.y : at.y")
    assert viewer["status"]["verdict"] == "wrong"
    assert "right" not in seen[1:]


def test_a_failing_case_is_named_and_can_be_drawn(viewer):
    viewer.bench.source = MIRROR.replace("C - 1", "3")
    status = viewer["status"]
    assert status["text"].startswith("For case 2, with X (5, 7):\nline 2")
    assert (status["cases"], status["faultyCase"]) == (["right", "right", "error"], 2)
    assert (status["place"]["line"], status["stale"]) == (2, [])
    assert isinstance(viewer.bench.wait().error, pg.OutOfBoundsError)
    viewer.ask("case", case=2)
    assert viewer.tensor("Input X").shape == (5, 7)
    assert viewer["tracing"]["trace"]["why"] == "error"
    viewer.bench.source = MIRROR
    assert viewer.tensor("Gradient of X").shape == (5, 7)
    assert viewer["status"]["verdict"] == "right"
    viewer.ask("case", case=0)
    assert viewer["status"]["dys"][0]["dy"] == "given"


def test_the_result_s_check_covers_them(view):
    op = elementwise("abs(x)", "dy")
    result = view(op, [1, 2], cases=[([3],), ([4, -5, 6],)]).bench.wait()
    assert [each.index for each in result.check.failures] == [(1,)]
    assert str(result).startswith("For case 2, with X (3,):\nThe gradient of X is wrong at [1]")
    assert result.output.numpy().tolist() == [1, 2]


def test_a_case_may_give_zeros_but_not_nan(view):
    assert view(elementwise("max(x, 0.0)"), [1], cases=[([-1],)])["status"]["verdict"] == "right"
    status = view(elementwise("sqrt(x)"), [1], cases=[([4, -1],)])["status"]
    assert (status["verdict"], status["faultyCase"]) == ("unchecked", 1)


@pytest.mark.parametrize(
    ("cases", "text"),
    [([np.ones(2)], r"as in cases=\[\(x,\)\]"), ([([1],), ([1], [2])], "but case 2 has 2")],
)
def test_a_case_must_be_a_tuple_of_the_inputs(cases, text):
    with pytest.raises((TypeError, ValueError), match=text):
        Workbench(MIRROR, noise(2, 2), cases=cases)
