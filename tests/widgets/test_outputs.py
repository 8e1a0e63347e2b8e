"""Kernels with named outputs, ints and scatters, in the Workbench and the OpExplorer."""

from pathlib import Path

import numpy as np
import pytest

import playground as pg
from playground_widgets import OpExplorer

WRITTEN = (Path(__file__).parents[1] / "kernel" / "format_2.glsl").read_text("utf-8")
DERIVED = WRITTEN.split("\n#pragma gradient")[0]
X, LABEL = np.array([[1, 5, 2], [7, 0, 3]], np.float32), [2, 1]
SPLAT = """#pragma signature int At[..., N], V[..., N] -> Grid[..., Bins]
#pragma output Grid over [N]
void main() {
  float v = getVAtOutCoords();
  addOutput(getAtAtOutCoords(), v * v);
}"""
IDS = "#pragma signature int X[N] -> int Y[N]\nvoid main() { setOutput(getXAtOutCoords()); }"


def lists(tensors):
    return {name: each.numpy().tolist() for name, each in tensors.items()}


def select(viewer, kind, name, index, **more):
    viewer.ask("select", kind=kind, name=name, index=index, **more)
    return viewer["tracing"]["trace"]


def terms(found):
    return [(each["label"], each["value"]) for each in found["sum"]["terms"]]


def margins(x, label):
    best = x.argmax(1)
    return best, x.max(1) - x[range(len(x)), label]


@pytest.mark.parametrize("source", [WRITTEN, DERIVED], ids=["written", "derived"])
def test_each_output_has_a_picture_and_a_line_of_text(view, source):
    viewer = view(source, X, LABEL)
    result = viewer.bench.wait()
    assert lists(result.outputs) == {
        "Best": [1, 0],
        "Margin": [3, 7],
        "Votes": [[0, 6, 6], [14, 14, 0]],
    }
    assert result.output is result.outputs["Best"]
    assert lists(result.gradients) == {"X": [[0, 5, -5], [5, -5, 0]]}
    titles = ["Input X", "Input Label", "Output Best", "Output Margin", "Output Votes"]
    assert (viewer["status"]["forward"], viewer["status"]["verdict"]) == (titles, "right")
    assert "\n  Output Best: int32 (2,), [1, 0]\n  Output Margin: float32" in repr(viewer.bench)
    assert [axes.get_title() for axes in viewer.bench.figure().axes][:5] == titles


def test_each_float_output_has_its_own_dy(view):
    viewer = view(DERIVED, X, LABEL)
    assert [each["output"] for each in viewer["status"]["dys"]] == ["Margin", "Votes"]
    assert lists(viewer.ask("dy", output="Votes", dy="zeros").gradients)["X"][0] == [0, 1, -1]
    assert not viewer.ask("dy", output="Margin", dy="zeros").gradients["X"].numpy().any()
    viewer.ask("dy", output="Votes", dy="element")
    select(viewer, "output", "Votes", [0, 2])
    select(viewer, "output", "Margin", [1])
    assert viewer.tensor("Gradient of X").tolist() == [[0, 2, -2], [0, 0, 0]]


@pytest.mark.parametrize(
    "dy", [{"Margin": [1, 10]}, (None, [1, 10], None), [pg.tensor([1, 10]), np.zeros((2, 3))]]
)
def test_a_given_dy_is_a_dict_or_a_tuple(view, dy):
    found = view(DERIVED, X, LABEL, dy=dy).tensor("Gradient of X")
    assert found.tolist() == [[0, 1, -1], [10, -10, 0]]


@pytest.mark.parametrize(
    ("dy", "words"),
    [
        (np.ones(2), "dy needs an entry for each of Margin, Votes"),
        ({"Margn": [1, 1]}, "did you mean 'Margin'"),
        ({"Best": [1, 1]}, "'Best', which is no float output"),
        ({"Votes": [1, 1]}, "the dy of Votes has shape (2,), but Votes has (2, 3)"),
    ],
)
def test_a_dy_that_does_not_fit_is_named(view, dy, words):
    assert words in view(DERIVED, X, LABEL, dy=dy)["status"]["text"]


def test_a_reference_gives_all_outputs_or_some(view):
    viewer = view(DERIVED, X, LABEL, reference=lambda x, label: (*margins(x, label), None))
    assert viewer["status"]["text"].startswith("The outputs Best, Margin agree with the reference.")
    assert viewer["status"]["forward"][-2:] == ["Output error of Best", "Output error of Margin"]
    viewer.bench.source = DERIVED.replace("- getX(getLabel())", "- getX(2)")
    assert viewer["status"]["text"].startswith("The output Margin is wrong at 1 of 2 elements.")
    assert viewer["status"]["wrong"] == {"Output Margin": [1], "Output error of Margin": [1]}
    assert "tuple of Best, Margin, Votes" in repr(view(DERIVED, X, LABEL, reference=margins).bench)


def test_ints_are_exact_everywhere(view):
    ids = [16_777_217, *range(20)]
    viewer = view(IDS, ids, reference=lambda x: {"Y": x}, cases=[([2**31 - 1],)])
    assert (viewer["status"]["verdict"], viewer["status"]["backward"]) == ("right", [])
    assert "Output Y: int32 (21,), from 0 to 16777217" in repr(viewer.bench)
    assert select(viewer, "output", "Y", [0])["value"] == "16777217"
    viewer.bench.source = IDS.replace("getXAtOutCoords()", "int(float(getXAtOutCoords()))")
    assert "it is 16777216, but the reference gives 16777217" in viewer["status"]["text"]


@pytest.mark.parametrize(
    ("signature", "code", "ends"),
    [
        ("X[..., C], int I[...] -> [...]", "setOutput(getX(getI()));", (0, 63)),
        ("X[5], int I[N] -> [N]", "int i = getIAtOutCoords(); setOutput(getX(i + 1));", (-1, 3)),
        ("X[N, 7], int I[N] -> [N, 7]", "setOutput(float(at.y == getI(at.x)));", (0, 6)),
        ("X[12], int I[N] -> [N, 3]", "setOutput(getX(3 * getI(at.x) + at.y));", (0, 3)),
        (
            "X[..., 9], int I[...] -> [...]",
            "float s = 0.0; for (int t = 0; t < getI(); t++) s += getX(t); setOutput(s);",
            (1, 9),
        ),
        ("X[3], int I[N] -> [N]", "setOutput(getX(0) * float(getIAtOutCoords()));", (0, 9)),
        ("X[9], int I[N] -> [N]\n// example: I = range(2, 4)", "setOutput(getX(getI(0)));", (2, 4)),
    ],
)
def test_ints_that_are_made_suit_what_they_index(view, signature, code, ends):
    start = "ivec2 at = getOutputCoords();" * ("at." in code)
    viewer = view(f"#pragma signature {signature}\nvoid main() {{ {start} {code} }}")
    made = viewer.tensor("Input I")
    assert (viewer.bench.wait().error, made.dtype) == (None, np.int32)
    assert (made.min(), made.max()) == ends


def test_made_ints_follow_a_size_and_outlast_a_slip(view):
    viewer = view(SPLAT, values={"Bins": 5})
    assert viewer.tensor("Input At").max() == 4
    viewer.ask("turn", key=viewer["setup"]["knobs"][0]["key"], value=3)
    assert (viewer.bench.wait().error, viewer.tensor("Input At").max()) == (None, 2)
    viewer.bench.source = SPLAT.replace("getAtAtOutCoords()", "getAt(0, 0)")
    assert (viewer["status"]["verdict"], viewer.tensor("Input At").max()) == ("error", 2)


def test_an_element_is_traced_in_its_own_section(view):
    found = select(view(DERIVED, X, LABEL), "output", "Margin", [1])
    assert (found["panel"], found["value"]) == ("Output Margin", "7")
    assert found["reads"] == {
        "Input X": [[1, 0], [1, 1]],
        "Input Label": [[1]],
        "Output Best": [[1]],
    }


def test_a_scatter_s_element_is_the_sum_of_its_points(view):
    viewer = view(SPLAT, [[0] * 4, [2, 0, 2, 2]], [[9] * 4, [1, 2, 3, 0]], values={"Bins": 4})
    found = select(viewer, "output", "Grid", [1, 2])
    assert found["value"] == "10"
    assert terms(found) == [("[1, 2]", "9"), ("[1, 0]", "1"), ("[1, 3]", "0")]
    assert sorted(found["reads"]["Input V"]) == [[1, 0], [1, 2], [1, 3]]
    found = select(viewer, "output", "Grid", [1, 2], term={"output": "Grid", "index": [1, 0]})
    assert found["steps"] == [["", 4, "v", "1"], ["", 5, "term", "1"]]
    assert select(viewer, "output", "Grid", [1, 1])["sum"]["count"] == 0


def test_a_scatter_of_ints_has_exact_terms(view):
    source = SPLAT.replace("-> Grid", "-> int Grid").replace("v * v", "16777217")
    found = select(view(source, [1, 0, 1], [0, 0, 0], values={"Bins": 2}), "output", "Grid", [1])
    assert (found["value"], terms(found)) == (
        "33554434",
        [("[0]", "16777217"), ("[2]", "16777217")],
    )
    assert found["steps"][-1] == ["", 5, "term", "16777217"]


@pytest.mark.parametrize("source", [WRITTEN, DERIVED], ids=["written", "derived"])
def test_a_gradient_s_terms_come_from_all_outputs(view, source):
    viewer = view(source, X, LABEL, dy={"Margin": [100, 1], "Votes": [[1, 2, 3], [0, 0, 0]]})
    found = select(viewer, "gradient", "X", [0, 1], term={"output": "Votes", "index": [0, 1]})
    assert (found["value"], found["editor"], found["remarks"]) == ("110", "X", [])
    assert terms(found) == [("Margin[0]", "100"), ("Votes[0, 2]", "6"), ("Votes[0, 1]", "4")]
    assert found["reads"]["Output Votes"] == [[0, 1], [0, 2]]
    assert found["steps"]


def test_an_adjoint_is_stepped_through_in_the_run_that_reads_the_term_s_dy(view):
    adjoint = """#pragma adjoint V
    void main() {
      int i = getOutputCoords();
      addGradV(i, 2.0 * getV(i) * getDyGrid(getAt(i)));
    }"""
    viewer = view(f"{SPLAT}\n{adjoint}", [2, 0, 2], [1, 2, 3], values={"Bins": 4})
    found = select(viewer, "gradient", "V", [1])
    assert terms(found) == [("[0]", "4")]
    assert [step[2:] for step in found["steps"]] == [["i", "1"], ["term", "4"]]


def test_a_failure_is_traced_in_the_section_that_had_it(view):
    found = view(DERIVED, X, [2, 3])["tracing"]["trace"]
    assert (found["why"], found["panel"], found["index"]) == ("error", "Output Margin", [1])
    viewer = view(SPLAT, [0, 7], [1, 2], values={"Bins": 4})
    found = viewer["tracing"]["trace"]
    assert (found["panel"], found["index"], found["point"]) == ("Output Grid", None, [1])
    assert (viewer["status"]["place"]["line"], found["steps"]) == (5, [["", 4, "v", "2"]])


def test_completions_listings_and_costs_cover_all_sections(view):
    viewer = view(DERIVED, X, LABEL)
    anywhere, in_gradients = (dict(viewer["words"][each]) for each in ("anywhere", "inGradients"))
    assert {"getBest", "addOutput"} <= anywhere.keys()
    assert (in_gradients["getDyMargin"], in_gradients["getDyVotes"]) == ("()", "(c)")
    assert not {"getDy", "getDyBest", "addGradLabel"} & in_gradients.keys()
    shares = {each["line"]: each["share"] for each in viewer["costs"]["lines"]}
    assert {8, 16, 19} <= shares.keys()
    assert sum(shares.values()) == pytest.approx(1)
    for code in ("gradient", "tangent", "plan", "torch"):
        viewer.ask("code", code=code)
        assert "Not available" not in viewer["texts"]["code"][1]
    viewer.bench.gradients = dict(viewer["texts"]["derived"])
    assert viewer["status"]["verdict"] == "right"


def test_a_pin_compares_output_with_output(view, monkeypatch):
    monkeypatch.setattr("playground_widgets.workbench.pin._SECONDS_TO_WARM_UP", 0)
    monkeypatch.setattr("playground_widgets.workbench.pin._SECONDS_TO_MEASURE", 0)
    viewer = view(DERIVED, X, LABEL)
    viewer.ask("pin", action="pin")
    viewer.bench.source = DERIVED.replace("Best", "Top").replace("weight * get", "get")
    assert {each["title"]: each["agrees"] for each in viewer["pinned"]["distances"]} == {
        "Output Top": True,
        "Output Margin": True,
        "Output Votes": False,
        "Gradient of X": False,
    }


def test_an_argument_overrides_a_pragma_that_is_typed_later(view):
    viewer = view(pg.Kernel("void main() { setOutput(getX(0)); }", out_of_bounds="raise"), [1])
    viewer.bench.source = "#pragma out_of_bounds zero\nvoid main() { setOutput(getX(1)); }"
    assert (viewer["status"]["overrides"], viewer["status"]["verdict"]) == ("raise", "error")


def test_a_bound_file_says_its_format_once_it_needs_to(view, tmp_path):
    path, plain = tmp_path / "op.glsl", "void main() { setOutput(getXAtOutCoords()); }"
    path.write_text(plain)
    viewer = view(path, [1])
    for source, line in [
        (IDS, "#pragma format 2\n"),
        (IDS + "?", "#pragma format 2\n"),
        (plain, ""),
    ]:
        viewer.type(source=source)
        assert path.read_text() == f"{line}{source}\n"
        assert (viewer["keeping"]["isSaved"], viewer["keeping"]["conflict"]) == (True, None)


def test_the_explorer_has_a_jacobian_s_rows_for_each_float_output():
    explorer = OpExplorer(pg.Kernel(DERIVED), X, LABEL)
    found, scenes = explorer.wait(), []
    assert (list(found.outputs), found.check.ok) == (["Best", "Margin", "Votes"], True)
    assert found.jacobians["x0"][0].shape == (2 + 6, 6)
    assert "\n  output Best: int32 (2,), [1, 0]\n" in repr(explorer)
    explorer.send = lambda content, *_: scenes.append(content)
    explorer._handle_custom_msg({"type": "pick", "panel": "Output Votes", "index": [1, 1]}, [])
    scene = next(each for each in scenes if each["type"] == "scene")
    assert scene["groups"]["gradients"]["note"] == "of Votes[1, 1] alone"
    assert dict(scene["marks"])["Input x0"] == {"lit": [[1, 0], [1, 1]]}
    explorer.close()


def test_the_explorer_makes_ints_that_follow_the_shapes():
    explorer = OpExplorer(pg.Kernel(DERIVED))
    assert explorer.wait().check.ok
    explorer.shapes = [(20, 2), (20,)]
    assert set(explorer.wait().inputs["x1"].numpy().tolist()) == {0, 1}
    explorer.close()
