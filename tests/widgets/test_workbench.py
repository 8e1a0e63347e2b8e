"""The Workbench from Python, and what it sends to its views."""

import base64
import gc
import threading
import time

import numpy as np
import pytest

import playground as pg
from playground.kernel.runs import Run
from playground_widgets import Workbench
from playground_widgets.workbench import limits
from support import ENDLESS, ITS_GRADIENT, SQUARE_AND_ADD, elementwise, noise
from widgets.registry import count_of_widgets

WHOLE = f"{SQUARE_AND_ADD}\n#pragma gradient X\n{ITS_GRADIENT}"
PRODUCT = (
    "#pragma signature X, W\nvoid main() { setOutput(getXAtOutCoords() * getWAtOutCoords()); }"
)
ITS_ADJOINT = """#pragma adjoint X, W
void main() {
  addGradXAtOutCoords(getDyAtOutCoords() * getWAtOutCoords());
  addGradWAtOutCoords(getDyAtOutCoords() * getXAtOutCoords());
}"""


@pytest.fixture
def viewer(view):
    return view(WHOLE, [1, 2, 3, 4])


@pytest.fixture
def bench(viewer):
    return viewer.bench


def test_the_first_result(bench, viewer):
    result = bench.wait()
    assert result.output.numpy().tolist() == [2, 6, 12, 20]
    assert result.gradients["X"].numpy().tolist() == [3, 5, 7, 9]
    assert result.check.ok
    assert result.error is None
    assert (bench.source, bench.gradients) == (SQUARE_AND_ADD, {"X": ITS_GRADIENT})
    status = viewer["status"]
    assert status["forward"] == ["Input X", "Output"]
    assert status["backward"] == ["Gradient of X", "Gradient error of X"]
    assert set(viewer.pictures) == {*status["forward"], *status["backward"]}
    assert status["verdict"] == "right"
    assert list(dict(status["times"])) == ["compile", "run", "gradient", "check"]


def test_the_text_form_has_the_verdict_and_figures_and_a_picture(bench):
    bench.gradients = {"X": ITS_GRADIENT.replace("2.0 *", "2.0 * getXAtOutCoords() *")}
    data, _ = bench._repr_mimebundle_()
    verdict, *figures = data["text/plain"].split("\n  ")
    assert verdict.startswith("Workbench: The gradient of X is wrong at [3]: it is 33, but")
    assert figures == [
        "Input X: float32 (4,), [1, 2, 3, 4]",
        "Output: float32 (4,), [2, 6, 12, 20]",
        "Gradient of X: float32 (4,), [3, 9, 19, 33]",
    ]
    assert base64.b64decode(data["image/png"]).startswith(b"\x89PNG")


def test_a_figure_leaves_out_the_stale_pictures(bench):
    assert bench.figure().axes[1].lines[0].get_ydata().tolist() == [2, 6, 12, 20]
    bench.source = "broken"
    assert [each.get_title() for each in bench.figure().axes] == ["Input X"]


def test_a_wrong_gradient_is_named_with_its_element_and_mapped(bench, viewer):
    bench.gradients = {"X": ITS_GRADIENT.replace("+ 1.0", "+ float(getOutputCoords() != 2)")}
    assert bench.wait().check.failures == (("X", (2,), 6, pytest.approx(7)),)
    assert viewer["status"]["verdict"] == "wrong"
    assert viewer["status"]["wrong"] == {"Gradient of X": [2], "Gradient error of X": [2]}
    assert viewer.tensor("Gradient error of X") == pytest.approx([0, 0, 1, 0])


def test_a_gradient_is_derived_until_it_is_taken_over(view):
    viewer = view(SQUARE_AND_ADD, [1, 2])
    assert viewer.tensor("Gradient of X").tolist() == [3, 5]
    assert viewer["status"]["backward"] == ["Gradient of X"]
    viewer.type(gradients=viewer["texts"]["derived"])
    viewer.type(source=SQUARE_AND_ADD.replace("+ x", ""))
    assert (viewer["status"]["verdict"], viewer["texts"]["derived"]) == ("wrong", [])
    viewer.type(gradients=[])
    assert viewer.tensor("Gradient of X").tolist() == [2, 4]


@pytest.mark.parametrize(
    "op", [f"{PRODUCT}\n{ITS_ADJOINT}", pg.Kernel(f"{PRODUCT}\n{ITS_ADJOINT}")], ids=type
)
def test_an_adjoint_of_two_inputs_has_one_editor(view, op):
    x = pg.tensor([1, 2])
    viewer = view(op, x, x)
    assert viewer.bench.gradients == {"X": ITS_ADJOINT}
    assert [each["writtenIn"] for each in viewer["setup"]["inputs"]] == ["X", "X"]
    assert viewer.tensor("Gradient of W").tolist() == [1, 2]
    assert viewer["status"]["verdict"] == "right"


def test_an_error_keeps_the_pictures_and_says_where_it_is(bench, viewer):
    viewer.pictures.clear()
    bench.source = "void main() {\n  setOutput(getXAtOutCoords() + oops);\n}"
    result = bench.wait()
    assert isinstance(result.error, pg.CompileError)
    assert result.output is None
    assert not viewer.pictures
    assert viewer["status"]["stale"] == ["Output", "Gradient of X", "Gradient error of X"]
    place = {"editor": "", "line": 2, "column": 33, "length": 4}
    assert viewer["status"]["place"].items() >= place.items()


@pytest.mark.parametrize("gradient", ["void main() { setOutput(getDy(9)); }", "void main("])
def test_the_output_follows_while_the_gradient_is_broken(bench, viewer, gradient):
    bench.gradients = {"X": gradient}
    bench.source = SQUARE_AND_ADD.replace("x * x + x", "-x")
    assert bench.wait().output.numpy().tolist() == [-1, -2, -3, -4]
    assert viewer["status"]["place"]["editor"] == "X"


def test_an_edit_runs_the_kernel_once_and_redraws_no_input(view, monkeypatch):
    viewer = view(PRODUCT, [1, 2], values={"W": np.ones(2, np.float32)})
    monkeypatch.setattr(limits, "LARGEST_CHECKED", 0)
    runs, forward = [], Run.output
    monkeypatch.setattr(Run, "output", lambda *each: runs.append(1) or forward(*each))
    viewer.pictures.clear()
    viewer.bench.source += " "
    viewer.bench.wait()
    assert viewer.pictures == ["Output", "Gradient of X", "Gradient of W"]
    viewer.ask("dy", output="Result", dy="random")
    assert len(runs) == 1


def test_a_newer_edit_cancels_an_endless_one(bench, monkeypatch):
    monkeypatch.setattr(limits, "SECONDS_TO_RUN", 1e6)
    bench.source = ENDLESS
    time.sleep(0.3)
    for n in range(30):
        bench.source = SQUARE_AND_ADD.replace("x * x + x", f"{n}.0")
    assert bench.wait().output.numpy().tolist() == [29] * 4


def test_an_endless_loop_runs_out_of_time(bench, viewer, monkeypatch):
    monkeypatch.setattr(limits, "SECONDS_TO_RUN", 0.05)
    bench.source = ENDLESS
    assert isinstance(bench.wait().error, pg.TimeLimitError)
    assert viewer["status"]["place"]["column"] == ENDLESS.index("while") + 1


def test_close_ends_the_work_and_its_thread(bench, monkeypatch):
    monkeypatch.setattr(limits, "SECONDS_TO_RUN", 1e6)
    monkeypatch.setattr(limits, "SECONDS_TO_SHOW", 0.2)
    bench.source = ENDLESS
    assert repr(bench) == "Workbench: still working"
    thread = bench._worker._thread
    assert thread in threading.enumerate()
    bench.close()
    assert thread not in threading.enumerate()
    assert repr(bench) == "Workbench: closed"
    with pytest.raises(RuntimeError, match="closed"):
        bench.wait()


def test_objects_and_widgets_stay_flat_over_500_edits(view, monkeypatch):
    """Every tenth edit is compiled and run. benchmarks/memory.py does that to all of them."""
    monkeypatch.setattr(limits, "LARGEST_CHECKED", 0)
    viewer = view(SQUARE_AND_ADD, noise(8, 8))

    def after(edits):
        for n in range(edits):
            viewer.bench.source = f"{SQUARE_AND_ADD} {'oops' if n % 10 else '//'} {n % 20}"
            viewer.bench.wait()
        viewer.pictures.clear()
        gc.collect()
        return len(gc.get_objects()), count_of_widgets()

    (objects, widgets), (objects_later, widgets_later) = after(40), after(500)
    assert widgets_later == widgets
    assert objects_later - objects < 100


def test_a_slow_check_gives_up_and_does_not_pass(bench, viewer, monkeypatch):
    monkeypatch.setattr(limits, "SECONDS_TO_CHECK", 0)
    bench.source += " "
    assert bench.wait().check is None
    assert viewer["status"]["verdict"] == "unchecked"


def test_a_huge_output_is_refused(bench):
    bench.source = "#pragma signature X -> [30000, 30000]\nvoid main() {}"
    assert "Workbench's limit" in str(bench.wait().error)


def test_a_whole_op_assigned_as_source_fills_both_editors(bench):
    bench.source = WHOLE.replace("x * x + x", "x * x").replace(" + 1.0", "")
    assert bench.wait().check.ok
    assert pg.grad(bench.kernel)([5]).item() == 10


def test_a_gradient_typed_into_two_editors_is_an_error(bench, viewer):
    viewer.type(source=WHOLE)
    assert "two editors" in str(bench.wait().error)


def test_gradients_cannot_be_changed_in_place_to_no_effect(bench):
    with pytest.raises(TypeError):
        bench.gradients["X"] = ""


def test_a_kernel_keeps_its_arguments_and_takes_values_and_dy(view):
    kernel = pg.Kernel(
        "uniform float a; void main() { setOutput(a * getX(getOutputCoords() + 1) + getB()); }",
        "X[N], B[] -> [N]",
        gradients={"X": "void main() { setOutput(a * getDy(getOutputCoords() - 1)); }"},
        out_of_bounds="zero",
    )
    viewer = view(kernel, [1, 2, 3], values={"a": 2, "B": 1}, dy=[1, 10, 100])
    assert viewer.tensor("Output").tolist() == [5, 7, 1]
    assert viewer.tensor("Gradient of X").tolist() == [0, 2, 20]
    assert viewer.tensor("Gradient of B") == 111
    assert viewer["status"]["verdict"] == "right"


def test_dy_is_ones_or_random_or_one_element_and_the_verdict_rests_on_none(view):
    forgetful = view(elementwise("x * x", "2.0 * x"), [1, 2, 3], dy=np.zeros(3))
    assert forgetful["status"]["verdict"] == "wrong"
    viewer = view(SQUARE_AND_ADD, [1, 2, 3])
    assert (
        len({*viewer.ask("dy", output="Result", dy="random").gradients["X"].numpy() / [3, 5, 7]})
        == 3
    )
    assert viewer.ask("dy", output="Result", dy="element").gradients["X"].numpy().tolist() == [
        0,
        5,
        0,
    ]
    assert viewer.ask("select", kind="output", name="Result", index=[2]).gradients[
        "X"
    ].numpy().tolist() == [
        0,
        0,
        7,
    ]
    assert viewer.ask("dy", output="Result", dy="ones").gradients["X"].numpy().tolist() == [3, 5, 7]


def test_a_slider_sets_a_uniform_until_its_default_is_edited(view):
    source = """uniform float a = 2.0;  // range(-1, 4)
        uniform ivec2 n;
        void main() { setOutput(a * getXAtOutCoords() + float(n.y)); }"""
    viewer = view(source, [1], values={"n": (0, 10)})
    a, _, y = knobs = viewer["setup"]["knobs"]
    assert [(k["label"], k["value"], k["low"], k["high"]) for k in knobs] == [
        ("a", 2, -1, 4),
        ("n.x", 0, -8, 8),
        ("n.y", 10, 0, 20),
    ]
    assert viewer.ask("turn", key=a["key"], value=0.5).output.item() == 10.5
    assert viewer.ask("turn", key=y["key"], value=3).output.item() == 3.5
    viewer.bench.source = source.replace("2.0", "4.0")
    assert viewer.bench.wait().output.item() == 7
    viewer.bench.source = SQUARE_AND_ADD
    assert viewer.bench.wait().error is None


def test_generated_code_is_made_while_its_tab_is_open(viewer):
    assert viewer["texts"]["code"] is None
    viewer.ask("code", code="llvm")
    assert "fmul" in viewer["texts"]["code"][1]


def test_completions_have_the_accessors_and_builtins(view):
    words = view("#pragma signature Img[H, W] -> [H]\nvoid main() {}")["words"]
    assert dict(words["anywhere"]).items() >= {"getImg": "(h, w)", "mix": "(x, y, a)"}.items()
    assert dict(words["inGradients"])["addGradImg"] == "(h, w, value)"


def test_advice_of_several_lines_is_shown_whole_and_works(viewer):
    shader = (
        "void mainImage(out vec4 color, in vec2 at) { color = vec4(at / iResolution.xy, 0, 1); }"
    )
    viewer.type(source=shader, gradients=[])
    _, advice = viewer["status"]["text"].split("\n\n")
    viewer.type(source=f"{advice}\n{shader}")
    assert viewer.bench.wait().output.shape == (180, 320, 3)


def test_faults_in_the_arguments_show_in_the_widget(view):
    assert "unknown pragma" in view("#pragma signatur X", [1])["status"]["text"]
    assert "takes 1 input, but got 2" in view(WHOLE, [1], [2])["status"]["text"]
    assert "no argument 'a'" in view(WHOLE, [1], values={"a": 1})["status"]["text"]
    assert "dy has shape (2,)" in view(WHOLE, [1], dy=[1, 2])["status"]["text"]
    with pytest.raises(ValueError, match=r"pathlib\.Path"):
        Workbench("blur.glsl")


def test_a_gradient_that_overflows_in_float32_is_not_green(view):
    status = view(elementwise("x", "dy * exp(x) / exp(x)"), [1, 100])["status"]
    assert (status["verdict"], status["gradients"]) == ("unchecked", [["X", "unjudged"]])
    assert "in float32 the gradient of X is nan at [1]" in status["text"]


def test_a_picture_travels_with_the_status_that_marks_it_fresh(view):
    viewer = view(elementwise("x * x"), [1, 2])
    viewer.type(source=viewer.bench.source.replace("x * x", "x + x"))
    assert viewer["status"]["verdict"] == "right"
    assert list(viewer.bundles) == [["Output", "status"], ["Gradient of X", "status"], ["status"]]


def test_typing_sends_a_large_picture_s_colours_first_and_then_its_values(view):
    x = np.linspace(-1, 1, 128 * 128, dtype=np.float32).reshape(128, 128)
    viewer, sent = view(elementwise("x * x"), x), []

    def receive(content, buffers):
        first = content["parts"][0][0] if "parts" in content else content
        if first.get("panel") == "Output":
            sent.append((first["isRough"], first["scale"], buffers[0]))

    viewer.bench.send = receive
    viewer.type(source=viewer.bench.source.replace("x * x", "x + x"))
    viewer.bench.wait()
    (is_rough, scale, levels), (is_still_rough, _, values) = sent
    assert (is_rough, is_still_rough, scale) == (True, False, (-2, 2))
    assert values == (x + x).tobytes()
    np.testing.assert_array_equal(
        np.frombuffer(levels, np.uint8), np.round(127.5 * (x.ravel() + 1.0))
    )


def test_a_failure_to_show_a_result_hangs_nothing(bench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(bench, "send", lambda content, _: content["type"] == "several" and 1 / 0)
        bench.source += " "
        with pytest.raises(ZeroDivisionError):
            bench.wait()
    bench.source += " "
    assert bench.wait().check.ok


@pytest.mark.parametrize(
    ("value", "doubt"),
    [("sqrt(x)", "is NaN at 1 of 3 elements"), ("float(1 / 2) * x", "is 0 everywhere")],
)
def test_a_right_gradient_of_a_suspect_output_is_not_green(view, value, doubt):
    source = f"void main() {{ float x = getXAtOutCoords(); setOutput({value}); }}"
    status = view(source, [-1.0, 1.0, 2.0])["status"]
    assert status["verdict"] == "unchecked"
    assert doubt in status["text"]


def test_a_gradient_that_cancels_is_explained_and_reads_the_same_on_any_machine(view):
    viewer = view(pg.gallery.load("softmax"), noise(4, 50))
    assert viewer.bench.wait().gradients["X"].numpy().any()
    assert viewer["status"]["verdict"] == "right"
    assert "the gradient of X cancels" in viewer["status"]["text"]
    assert "Gradient of X: float32 (4, 50), from 0 to 0, mean 0" in repr(viewer.bench)
    assert "cancels" not in str(viewer.ask("dy", output="Result", dy="random"))


def test_a_tiny_gradient_is_not_said_to_cancel(view):
    source = "void main() { setOutput(1e-12 * getXAtOutCoords()); }"
    assert "cancels" not in view(source, noise(9))["status"]["text"]


def test_a_request_that_changes_no_value_runs_no_gradient_again(view, monkeypatch):
    viewer = view(pg.gallery.load("softmax"), noise(4, 50))
    monkeypatch.delattr(pg.Tape, "gradient")
    viewer.ask("select", kind="output", name="Result", index=[0, 0])
    assert viewer.bench.wait().error is None
    assert "the gradient of X cancels" in viewer["status"]["text"]


def test_an_emptied_gradient_is_not_called_right(viewer):
    viewer.type(gradients=[["X", " \n"]])
    status = viewer["status"]
    assert (status["verdict"], status["gradients"]) == ("unchecked", [])
    assert status["text"].startswith("The editor for the gradient of X is empty")


def test_each_request_is_acknowledged_with_the_revision_that_answers_it(viewer):
    before = viewer["status"]["revision"]
    viewer.ask("dy", output="Result", dy="random", id="a")
    assert viewer["heard"]["revision"] == viewer["status"]["revision"] > before
    viewer.ask("input", input="X", source="ramp", shape="nonsense", id="b")
    assert (viewer["heard"]["id"], viewer["heard"]["revision"]) == ("b", before + 1)


def test_only_a_fingerprint_tells_a_mirror_from_a_copy(view):
    def text_forms(**options):
        code = "void main() {{ int i = getOutputCoords(); setOutput(getX({})); }}"
        return {repr(view(code.format(at), noise(40), **options).bench) for at in ("i", "39 - i")}

    assert (len(text_forms()), len(text_forms(fingerprint=True))) == (1, 2)
