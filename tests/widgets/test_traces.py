"""One element explained: what it read, its variables, and where its NaN began."""

import numpy as np
import pytest

import playground as pg
from playground import gallery
from playground_widgets.workbench.traces.regions import regions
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


def select(viewer, gradient, index, term=None, **more):
    kind, term = "gradient" if gradient else "output", term and {"output": "Result", "index": term}
    viewer.ask("select", kind=kind, name=gradient or "Result", index=index, term=term, **more)
    return trace(viewer)


def terms(found):
    return [(each["label"], each["value"]) for each in found["sum"]["terms"]]


def values_at(found, trip):
    """What the editors' notes say at a trip."""
    end = next(end for each, _, end in found["trips"] if each == trip)
    return {variable: value for _, _, variable, value in found["steps"][:end]}


def mask_of(boxes, shape):
    mask = np.zeros(shape, bool)
    for box in boxes:
        mask[tuple(at if isinstance(at, int) else slice(*at) for at in box)] = True
    return mask


def test_a_selected_element_has_its_reads_and_steps(view):
    viewer = view(WINDOW_SUM, [[1, 2, 4], [8, 16, 32]])
    assert trace(viewer) is None
    viewer.ask("select", kind="output", name="Result", index=[1, 1])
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
    assert found["nan"] == {"editor": "", "line": 2, "trip": 0, "cause": "log(-1) gives NaN"}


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


def test_a_gradient_s_element_is_the_sum_of_its_terms(view):
    viewer = view(gallery.load("running_product"), [2, 3, 4, 5])
    found = select(viewer, "X", [0])
    assert (found["value"], found["sum"]["count"], found["term"]["index"]) == ("76", 4, [3])
    assert terms(found) == [("[3]", "60"), ("[2]", "12"), ("[1]", "3"), ("[0]", "1")]
    assert found["reads"]["Output"] == [[0], [1], [2], [3]]
    assert values_at(found, found["trip"])["term"] == "60"

    found = select(viewer, "X", [0], term=[1])
    assert (found["value"], found["term"]["index"]) == ("76", [1])
    assert values_at(found, found["trip"])["term"] == "3"
    assert (found["reads"]["Input X"], len(found["reads"]["Output"])) == ([[0], [1]], 4)
    assert select(viewer, "X", [2], term=[1])["term"]["index"] == [
        3
    ]  # Output [1] adds nothing to it


def test_a_gather_turns_to_the_trip_of_the_term(view):
    viewer = view(WINDOW_SUM, [1, 2, 4], dy=[10, -30])
    viewer.bench.gradients = {
        "X": """void main() {
          float sum = 0.0;
          for (int o = 0; o < N - 1; o++) sum += getDy(o);
          setOutput(sum);
        }"""
    }
    found = select(viewer, "X", [1])
    assert (found["value"], terms(found)) == ("-20", [("[1]", "-30"), ("[0]", "10")])
    assert values_at(found, found["trip"]) == {"sum": "-20", "o": "1"}
    found = select(viewer, "X", [1], term=[0])
    assert values_at(found, found["trip"]) == {"sum": "10", "o": "0"}


@pytest.mark.parametrize("limit", [100, 300], ids=["by its count", "by its trace"])
def test_a_term_beyond_the_end_of_a_gather_s_trace_is_stepped_through_in_the_kernel(
    view, monkeypatch, limit
):
    monkeypatch.setattr("playground.compiler.limits.TRACED_STATEMENTS", limit)
    source = """#pragma signature X[N], W[1] -> [N]
    void main() { int i = getOutputCoords(); setOutput(getX(i) * getW(0)); }"""
    gather = """void main() {
      float sum = 0.0;
      for (int i = 0; i < N; i++) { float x = getX(i), dy = getDy(i); sum += x * dy; }
      setOutput(sum);
    }"""
    found = select(
        view(pg.Kernel(source, gradients={"W": gather}), np.arange(1.0, 71), [1]), "W", [0]
    )
    assert (found["value"], found["term"]["index"], found["editor"]) == ("2485", [69], "")
    assert (values_at(found, 0), found["reads"]["Input X"]) == ({"i": "69"}, [[69]])
    assert len(found["reads"]["Output"]) == 70


def test_a_gather_that_ignores_dy_is_summed_over_the_batch(view):
    source = "#pragma signature X[..., N], W[] -> [..., N]\nvoid main() { setOutput(getW()); }"
    kernel = pg.Kernel(source, gradients={"W": "void main() { setOutput(getX(0)); }"})
    found = select(view(kernel, [[1, 0], [5, 0]], 2.0), "W", [])
    assert (found["value"], terms(found)) == ("6", [("[1, :]", "5"), ("[0, :]", "1")])
    assert found["reads"] == {"Input X": [[1, 0]], "Input W": []}
    assert "not linear in dy" in found["remarks"][0]


def test_a_large_sum_lists_its_largest_terms_and_lights_all_its_dy(view):
    x = np.ones((200, 200, 3), np.float32)
    x[7, 9, 1] = -50
    source = (
        "#pragma signature X, W\nvoid main() { setOutput(getXAtOutCoords() * getWAtOutCoords()); }"
    )
    found = select(view(source, x, [1, 2, 3]), "W", [1])
    assert (found["value"], found["sum"]["count"]) == ("39949", 40_000)
    assert terms(found)[:2] == [("[7, 9, 1]", "-50"), ("[0, 0, 1]", "1")]
    assert (len(terms(found)), found["sum"]["rest"]) == (100, "39900")
    assert found["reads"]["Output"] == [[[0, 200], [0, 200], 1]]


@pytest.mark.parametrize("shape", [(5000,), (70, 90), (3, 40, 50), (9, 8, 7, 6)])
def test_regions_cover_just_their_elements(shape):
    random = np.random.default_rng(0)
    for along in np.ndindex((2,) * len(shape)):
        mask = np.broadcast_to(random.random(np.where(along, shape, 1)) < 0.8, shape)
        assert (mask_of(regions(mask), shape) == mask).all()


def test_terms_that_take_too_long_leave_the_total(view, monkeypatch):
    viewer = view(gallery.load("softmax"), np.zeros(30_000, np.float32), dy=np.eye(1, 30_000)[0])
    monkeypatch.setattr("playground_widgets.workbench.limits.SECONDS_TO_RUN", 0.2)
    found = select(viewer, "X", [0])
    assert float(found["value"]) == pytest.approx(viewer.tensor("Gradient of X")[0], rel=1e-5)
    assert (found["sum"], found["remarks"]) == (None, ["Its terms take over 0.2 s to find."])


SIGNED_ROOTS = """#pragma signature X[N] -> [2]
void main() {
  float side = getOutputCoords() == 0 ? 1.0 : -1.0;
  float root = sqrt(getX(0));
  setOutput(side * root);
}"""


def test_a_nan_from_adding_infinities(view):
    found = trace(view(SIGNED_ROOTS, [0]))
    assert (found["why"], terms(found)) == ("nan", [("[0]", "+inf"), ("[1]", "-inf")])
    assert found["remarks"] == [
        "Adding +inf, from Output [0], and -inf, from Output [1], gives NaN."
    ]
    assert (found["inKernel"]["line"], found["inKernel"]["cause"]) == (
        4,
        "sqrt(0) has a slope of +inf",
    )

    adds = "#pragma adjoint X\nvoid main() {\naddGradX(0, INFINITY);\naddGradX(0, -INFINITY);\n}"
    found = trace(view(pg.Kernel(SIGNED_ROOTS, gradients={"X": adds}), [1]))
    assert (found["nan"]["line"], found["nan"]["cause"]) == (4, "adding +inf and -inf gives NaN")
    assert found["inKernel"] is None


def test_a_nan_in_derived_code_has_the_kernel_s_line_too(view):
    source = """void main() {
      float x = getXAtOutCoords();
      float square = x * x;
      float root = sqrt(square);
      setOutput(2.0 * root);
    }"""
    found = trace(view(source, [1, 0]))
    assert found["nan"]["editor"] == "X"
    assert (found["inKernel"]["editor"], found["inKernel"]["line"]) == ("", 4)


def test_a_nan_that_was_read_names_its_element(view):
    assert trace(view(WINDOW_SUM, [[1, 2], [3, np.nan]]))["nan"]["cause"] == "X[1, 1] is NaN"


def test_the_blur_has_25_trips(view):
    found = select(view(gallery.load("blur"), np.ones((8, 8))), None, [4, 4])
    assert [each[0] for each in found["trips"]] == list(range(25))
    assert max(int(value) for _, _, name, value in found["steps"] if name in ("i", "j")) == 2


def test_a_nan_late_in_a_long_run(view):
    source = """#pragma signature X[N] -> []
    void main() {
      float first = getX(0), total = 0.0;
      for (int i = 0; i < N; i++) total += sqrt(getX(i));
      setOutput(total);
    }"""
    x = np.ones(20_000)
    x[12_000] = -1
    found = trace(view(source, x))
    assert (found["trip"], found["nan"]["trip"], found["trips"][-1][0]) == (12_000, 12_000, 19_999)
    assert values_at(found, 11_999) == {"first": "1", "total": "12000", "i": "11999"}
    assert values_at(found, 12_000)["total"] == "NaN"
    assert len(found["steps"]) < 21_000


def test_a_trace_that_ends_at_its_limit_marks_nothing_that_it_has_not_seen(view, monkeypatch):
    monkeypatch.setattr("playground.compiler.limits.TRACED_STATEMENTS", 50)
    source = """#pragma signature X[N], Y[] -> []
    void main() {
      float total = 0.0;
      for (int i = 0; i < N; i++) total += getX(i);
      setOutput(total * sqrt(getY()));
    }"""
    found = trace(view(source, np.ones(100), -1.0))
    assert (found["value"], found["nan"], found["counts"]) == ("NaN", None, None)
    assert "Input Y" not in found["reads"]
    assert "where a trace ends" in found["remarks"][0]


def test_an_input_that_was_not_read_is_dimmed(view):
    source = "#pragma signature A, B\nvoid main() { setOutput(getA(0) > 0.0 ? 1.0 : getB(0)); }"
    assert select(view(source, [1], [2]), None, [0])["reads"] == {"Input A": [[0]], "Input B": []}


def test_a_pixel_is_traced_in_all_its_channels(view):
    source = """void main() {
      ivec3 at = getOutputCoords();
      setOutput(getX(at.x, at.z, 0) * float(at.z));
    }"""
    found = select(view(source, np.full((5, 5, 3), 0.25)), None, [4, 4, 1], channelAxis=2)
    assert found["channels"] == {"axis": 2, "values": ["0", "0.25", "0.5"]}
    assert found["reads"] == {"Input X": [[4, 0, 0], [4, 1, 0], [4, 2, 0]]}
    assert values_at(found, 0)["at.z"] == "1"
