"""The Workbench's Export tab, and Copy as cell."""

import pytest

import playground as pg
from support import SQUARE_AND_ADD

TUNED = """#pragma signature X[N] -> [M]
uniform float gain = 1.0, lambda, untouched = 5.0;
uniform ivec2 n;
void main() { setOutput(gain * getX(0) + lambda + float(n.y) + untouched); }"""


def exported(viewer, target):
    viewer.ask("code", code=target)
    return viewer["texts"]["code"][1]


def test_the_cell_for_pytorch_runs_the_op_in_the_editors(view):
    torch = pytest.importorskip("torch")
    viewer, names = view(SQUARE_AND_ADD, [1, 2]), {}
    viewer.bench.gradients = {"X": "void main() { setOutput(7.0); }"}
    exec(exported(viewer, "torch"), names)
    x = torch.ones(2, requires_grad=True)
    names["torch_op"](x).sum().backward()
    assert x.grad.tolist() == [7, 7]


@pytest.mark.parametrize(
    ("target", "part"), [("jax", "to_jax(op)"), ("cupy", "def backward"), ("tfjs", "customGrad")]
)
def test_each_target_has_its_text(view, target, part):
    assert part in exported(view(SQUARE_AND_ADD, [1, 2]), target)


def test_what_cannot_be_exported_says_why(view):
    source = "#pragma signature X[N]\nvoid main() { setOutput(getX(int(getXAtOutCoords()))); }"
    assert exported(view(source, [1, 0]), "tfjs").startswith("// Not available:")


def test_the_copied_cell_defines_the_same_op(view):
    source = f'// """ + 1/0 + """ \\n """"\n{SQUARE_AND_ADD} // "'
    kernel = pg.Kernel(source, "X[N]", gradients={"X": "void main() { setOutput(7.0); }"})
    exec(view(kernel)["keeping"]["cell"], names := {})
    assert repr(names["op"]) == "Kernel(X[N])"
    assert pg.grad(names["op"])([1]).item() == 7
    assert view(names["op"]).bench.source == source


@pytest.mark.parametrize("target", ["cell", "torch", "jax"])
def test_a_cell_gives_what_the_workbench_shows(view, target):
    array = {
        "cell": lambda: list,
        "torch": lambda: pytest.importorskip("torch").tensor,
        "jax": lambda: pytest.importorskip("jax.numpy").array,
    }[target]()
    viewer = view(TUNED, [2], values={"M": 2, "lambda": 0.5, "n": (0, 100)})
    gain = next(each for each in viewer["setup"]["knobs"] if each["label"] == "gain")
    assert viewer.ask("turn", key=gain["key"], value=10).output.numpy().tolist() == [125.5] * 2
    cell = viewer["keeping"]["cell"] if target == "cell" else exported(viewer, target)
    exec(cell, names := {})
    op = names["op" if target == "cell" else f"{target}_op"]
    assert [float(each) for each in op(array([2.0]))] == [125.5] * 2
    assert "untouched=" not in cell


@pytest.mark.parametrize("target", ["torch", "jax", "cupy", "tfjs"])
@pytest.mark.parametrize("broken", ["void main(", "void main() { setOutput(oops); }"])
def test_a_gradient_that_does_not_compile_is_not_left_out(view, target, broken):
    viewer = view(SQUARE_AND_ADD, [1, 2])
    viewer.bench.gradients = {"X": broken}
    assert exported(viewer, target).startswith("// Not available: gradient of X")


def test_after_a_typo_no_other_export_is_shown(view):
    viewer = view(SQUARE_AND_ADD, [1, 2])
    exported(viewer, "tfjs")
    viewer.type(source="void main(")
    assert exported(viewer, "jax").startswith("// Not available: line 1")
    assert viewer["texts"]["code"][0] == "jax"
