"""The Workbench's Export tab."""

import pytest

from support import SQUARE_AND_ADD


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
