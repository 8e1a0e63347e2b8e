"""One element explained: what it read, its variables, and where its NaN began."""

import numpy as np

from support import elementwise

WINDOW_SUM = """#pragma signature X[..., N] -> [..., N - 1]
void main() {
  int i = getOutputCoords();
  float total = 0.0;
  for (int k = 0; k < 2; k++)
    total += getX(i + k);
  setOutput(total);
}"""


def trace(viewer):
    return viewer["tracing"]["trace"]


def test_a_selected_element_has_its_reads_and_steps(view):
    viewer = view(WINDOW_SUM, [[1, 2, 4], [8, 16, 32]])
    assert trace(viewer) is None
    viewer.ask("select", gradient=None, index=[1, 1])
    assert trace(viewer)["reads"] == {"Input X": [[1, 1], [1, 2]]}
    totals = [step for step in trace(viewer)["steps"] if step[2] == "total"]
    assert totals == [["", 4, "total", "0"], ["", 6, "total", "16"], ["", 6, "total", "48"]]
    viewer.bench.source = WINDOW_SUM.replace("+=", "-=")
    assert trace(viewer)["value"] == "-48"
    viewer.bench.source = WINDOW_SUM.replace("N - 1", "1")
    assert trace(viewer) is None


def test_the_first_nan_is_followed_to_its_line(view):
    source = (
        "void main() {\n float a = log(getXAtOutCoords());\n float b = a + 1.0;\n setOutput(b);\n}"
    )
    found = trace(view(source, [1, -1, -2]))
    assert (found["why"], found["panel"], found["index"]) == ("nan", "Output", [1])
    assert found["nan"] == {"editor": "", "line": 2, "step": 0}


def test_a_nan_in_a_gradient_is_followed_in_its_code(view):
    written = trace(view(elementwise("abs(x)", "\ndy * x / abs(x)"), [1, 0]))
    assert (written["panel"], written["index"]) == ("Gradient of X", [1])
    assert written["nan"]["editor"] == "X"

    viewer = view(elementwise("sqrt(x * x)"), [1, 0])
    nan, derived = trace(viewer)["nan"], dict(viewer["texts"]["derived"])["X"]
    assert nan["editor"] == "X"
    assert "*" in derived.splitlines()[nan["line"] - 1].split("//")[0]


def test_a_read_out_of_range_selects_the_element_that_made_it(view):
    viewer = view(WINDOW_SUM.replace("N - 1", "N"), np.ones((2, 3)))
    found = trace(viewer)
    assert (found["why"], found["panel"], found["index"]) == ("error", "Output", [0, 2])
    assert found["steps"][-1] == ["", 5, "k", "1"]
    assert viewer.tensor("Output").shape == (2, 3)


def test_so_does_one_in_a_gradient(view):
    viewer = view(WINDOW_SUM, [1, 2, 4])
    viewer.bench.gradients = {
        "X": "void main() { int i = getOutputCoords(); setOutput(getDy(i)); }"
    }
    assert (trace(viewer)["panel"], trace(viewer)["index"]) == ("Gradient of X", [2])
    viewer.bench.gradients = {
        "X": "#pragma adjoint X\nvoid main() { int i = getOutputCoords(); addGradX(i + 2, 1.0); }"
    }
    assert (trace(viewer)["panel"], trace(viewer)["index"]) == ("Output", [1])
    assert trace(viewer)["steps"] == [["X", 2, "i", "1"]]
