import numpy as np
import pytest

from playground_widgets.workbench import limits, marks

SUFFIX_SUM = """#pragma signature X[N]
void main() {
  int i = getOutputCoords();
  float s = 0.0;
  for (int j = i; j < N; j++)
    s += getX(j);
  setOutput(s);
}"""
AS_A_SCAN = SUFFIX_SUM.replace("int j = i; j < N; j++", "int j = N - 1; j >= i; j--")
X = np.linspace(-1, 1, 64, dtype=np.float32)


def test_the_marks_follow_the_typing_and_stay_out_of_the_text_form(view):
    viewer = view(SUFFIX_SUM, X)
    (warning,) = viewer["costs"]["warnings"]
    assert (warning["editor"], warning["line"]) == ("", 5)
    assert [(each["line"], each["share"]) for each in viewer["costs"]["lines"]] == [(6, 1)]
    assert "loop" not in repr(viewer.bench)

    viewer.type(source=AS_A_SCAN)
    assert viewer["costs"]["draft"] == viewer["status"]["draft"]
    assert (viewer["costs"]["warnings"], viewer["costs"]["isAsIfLarge"]) == ([], True)
    large = view(AS_A_SCAN, np.zeros(2**15, np.float32))["costs"]
    assert (large["isSplit"], large["isAsIfLarge"]) == (True, False)

    viewer.type(source="void main() {")
    assert viewer["costs"]["draft"] != viewer["status"]["draft"]


@pytest.mark.parametrize(
    ("kind", "gives"), [("gradient", "setOutput("), ("adjoint", "addGradX(i, ")]
)
def test_a_hand_written_gradient_is_marked_in_its_own_editor(view, kind, gives):
    gradient = SUFFIX_SUM.split("\n", 1)[1].replace("getX", "getDy").replace("setOutput(", gives)
    viewer = view(f"{AS_A_SCAN}\n#pragma {kind} X\n{gradient}", X)
    costs, lines = viewer["costs"], viewer.bench.gradients["X"].splitlines()
    (warning,) = costs["warnings"]
    assert warning["editor"] == "X"
    assert lines[warning["line"] - 1].strip().startswith("for")
    assert {each["editor"] for each in costs["lines"]} == {"", "X"}


def test_the_pictures_are_sent_before_the_costs_are_sought(view, monkeypatch):
    viewer, find, sent = view(SUFFIX_SUM, X), marks.marks, []
    viewer.pictures.clear()
    monkeypatch.setattr(marks, "marks", lambda *given: sent.extend(viewer.pictures) or find(*given))
    viewer.type(source=SUFFIX_SUM.replace("getX(j)", "2.0 * getX(j)"))
    viewer.bench.wait()
    assert {"Output", "Gradient of X"} <= set(sent)


def test_slow_costs_come_after_the_verdict_or_not_at_all(view, monkeypatch):
    viewer = view(SUFFIX_SUM, X)
    monkeypatch.setattr(limits, "SECONDS_FOR_EARLY_COSTS", -1)
    find, had_checked = marks.marks, []

    def noting(run, seconds):
        had_checked.append(run.has_checked())
        return find(run, seconds)

    monkeypatch.setattr(marks, "marks", noting)
    viewer.type(source=SUFFIX_SUM.replace("getX(j)", "2.0 * getX(j)"))
    assert viewer["costs"]["warnings"]
    assert viewer["costs"]["draft"] == viewer["status"]["draft"]
    assert had_checked == [False, True]

    monkeypatch.setattr(limits, "SECONDS_FOR_COSTS", -1)
    viewer.type(source=SUFFIX_SUM.replace("getX(j)", "3.0 * getX(j)"))
    assert (viewer["costs"]["lines"], viewer["costs"]["warnings"]) == ([], [])
    assert viewer.bench.wait().check.ok


def test_a_run_past_the_time_limit_still_gets_its_warning(view, monkeypatch):
    monkeypatch.setattr(limits, "SECONDS_TO_RUN", 0.01)
    viewer = view(SUFFIX_SUM, np.zeros(2**20, np.float32))
    assert "it would end, but takes up to" in viewer["status"]["text"]
    assert "since it starts at `i`" in viewer["costs"]["warnings"][0]["text"]
