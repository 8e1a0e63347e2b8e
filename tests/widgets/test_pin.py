"""Comparing edits with a pinned version."""

import pytest

from playground_widgets.workbench import pin
from support import noise


def elementwise(value, gradient=None):
    main = "void main() {{ float x = getXAtOutCoords(); setOutput({}); }}"
    return main.format(value) + (f"\n#pragma gradient X\n{main.format(gradient)}" * bool(gradient))


@pytest.fixture
def viewer(view, monkeypatch):
    monkeypatch.setattr(pin, "_SECONDS_TO_WARM_UP", 0)
    monkeypatch.setattr(pin, "_SECONDS_TO_MEASURE", 0)
    viewer = view(elementwise("x * x * 0.3"), noise(50))
    viewer.ask("pin", action="pin")
    return viewer


def distances(viewer):
    assert viewer["pinned"]["revision"] == viewer["status"]["revision"]
    return [(each["text"].split()[0], each["agrees"]) for each in viewer["pinned"]["distances"]]


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (elementwise("x * x * 0.3 + 0.0"), [("identical", True)] * 2),
        (elementwise("x * x * 0.300001"), [("within", True)] * 2),
        (elementwise("x * x * 0.3 + 1.0"), [("differs", False), ("identical", True)]),
        (elementwise("x * x * 0.3", "0.6 * x"), [("identical", True), ("differs", False)]),
        (elementwise("sqrt(x)"), [("NaN", False)] * 2),
        (elementwise("x * x * 0.3").replace("X", "Renamed"), [("identical", True)] * 2),
    ],
)
def test_it_says_how_far_the_results_are(viewer, op, expected):
    viewer.bench.source = op
    assert distances(viewer) == expected


def test_the_ratio_is_of_this_version_s_time_to_the_pinned_one_s(monkeypatch):
    times = iter([3, 1, 1, 3] * 2 + [90, 1])  # they take turns to go first; one repeat is disturbed
    monkeypatch.setattr(pin, "_SECONDS_TO_MEASURE", 0)
    monkeypatch.setattr(pin, "_seconds", lambda work: next(times))
    found = pin._timed("Forward", print, repr)
    assert [found[each] for each in ("seconds", "pinnedSeconds", "ratio")] == [3, 1, 3]


def test_a_click_measures_nothing_again(viewer, monkeypatch):
    before = viewer["pinned"]["times"]
    assert [each["what"] for each in before] == ["Forward", "Backward"]
    monkeypatch.delattr(pin, "_timed")
    viewer.ask("select", kind="output", name="Result", index=[0])
    assert viewer["pinned"]["times"] == before


def test_what_cannot_be_compared_says_why(viewer):
    viewer.bench.source = "#pragma signature X[N] -> [2]\nvoid main() { setOutput(getX(0)); }"
    assert viewer["pinned"]["note"].endswith("its output has shape (50,).")
    assert distances(viewer) == []


def test_going_back_keeps_the_edits(viewer):
    pinned = viewer.bench.source
    viewer.type(source="void main(")
    viewer.ask("pin", action="pin")
    assert viewer["notice"]["isError"]
    viewer.ask("pin", action="revert")
    assert (viewer.bench.source, viewer.bench.drafts) == (pinned, ("void main(\n",))
    viewer.ask("pin", action="unpin")
    assert not viewer["status"]["isPinned"]
