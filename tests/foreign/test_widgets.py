"""The widgets take their tensors and their functions."""

import numpy as np
import pytest

import playground as pg
from foreign.test_checking_torch import WrongCube, noise
from foreign.test_from_jax import cube, jnp, wrong_cube
from foreign.test_from_torch import Cube, function, torch
from playground.testing import assert_close
from playground_widgets import OpExplorer, TensorView, Workbench

CUBE = "void main() { float x = getXAtOutCoords(); setOutput(x * x * x); }"
OUTPUT_AGREES = "The output agrees with the reference."


def settled(widget):
    found = widget.wait()
    widget.close()
    return found


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_their_tensors_are_shown(dtype):
    x = torch.nn.Parameter(noise(3).to(dtype))
    values = x.detach().float().numpy()
    assert_close(TensorView(x).tensor, values)
    assert_close(settled(OpExplorer("square", x)).output, values**2)
    found = settled(Workbench(CUBE, x, dy=x, cases=[(2 * x,)]))
    assert_close(found.gradients["X"], 3 * values**3)
    scaled = "uniform float s; void main() { setOutput(s * getXAtOutCoords()); }"
    assert_close(settled(Workbench(scaled, values={"X": x, "s": x[0]})).output, values[0] * values)


def test_the_explorer_runs_their_backward():
    assert settled(OpExplorer(pg.from_torch(Cube))).check.ok
    assert settled(OpExplorer(pg.from_jax(wrong_cube))).check.failures
    found = settled(OpExplorer(WrongCube.apply, noise(3)))
    assert found.check.failures
    assert_close(found.jacobians["x"][0], 1.001 * found.jacobians["x"][1], rtol=1e-6)
    several = settled(OpExplorer(pg.from_torch(torch.sort), noise(4)))
    assert list(several.outputs) == ["0", "1"]
    assert several.check.ok


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (Cube, WrongCube),
        (pg.from_torch(Cube.apply), pg.from_torch(WrongCube.apply)),
        (lambda x: Cube.apply(x), lambda x: WrongCube.apply(x)),
        (lambda x: x.pow(3), lambda x: WrongCube.apply(x.clone())),
        (cube, wrong_cube),
        (lambda x: jnp.power(x, 3), lambda x: wrong_cube(x)),
    ],
)
def test_a_reference_s_gradient_is_compared(right, wrong):
    found = settled(Workbench(CUBE, [1.0, 2.0], reference=right))
    live = found._words(is_live=True)
    assert live.startswith(f"{OUTPUT_AGREES} The gradient agrees with the reference's.\n")
    assert str(found).startswith(f"{OUTPUT_AGREES}\nThe gradient is right")
    assert found._verdict() == "right"
    found = settled(Workbench(CUBE, [1.0, 2.0], reference=wrong))
    assert (
        "The gradient of X is wrong at 2 of 2 elements. "
        "At [1] it is 12, but the reference gives 12.01."
    ) in str(found)
    assert found._verdict() == "wrong"


def test_a_numpy_reference_stays_one():
    def through_torch(x):
        return torch.as_tensor(x).detach() ** 3

    for reference in (lambda x: x**3, lambda x: np.power(x, 3), through_torch):
        found = settled(Workbench(CUBE, noise(3), reference=reference))
        assert str(found).startswith(f"{OUTPUT_AGREES}\nThe gradient is right")


def test_a_choice_on_a_kink_is_no_fault_but_a_forgotten_dy_is():
    relu = "void main() { setOutput(max(getXAtOutCoords(), 0.0)); }"
    steep = function(torch.relu, lambda x, dy: dy * ((x > 0) + 7 * (x == 0)))
    found = settled(Workbench(relu, [-1.0, 0.0, 1.0], reference=steep))
    assert "except exactly on kinks" in found._words(is_live=True)
    assert found._verdict() == "right"
    forgetful = function(torch.relu, lambda x, dy: 1.0 * (x > 0))
    assert "for a random dy" in str(settled(Workbench(relu, [-1.0, 1.0], reference=forgetful)))


def test_a_reference_with_several_outputs_and_a_uniform():
    source = """
    #pragma signature X[N], int At[M] -> Picked[M], int Next[M]
    uniform float scale = 2.0;
    #pragma output Picked
    void main() { setOutput(scale * getX(getAtAtOutCoords())); }
    #pragma output Next
    void main() { setOutput(getAtAtOutCoords() + 1); }
    """

    def reference(x, at, scale):
        return scale * x.index_select(0, at), at + 1

    found = settled(Workbench(source, noise(3), [2, 2, 0], reference=reference))
    assert "The gradient agrees with the reference's." in found._words(is_live=True)


def test_a_reference_s_own_fault_is_the_one_shown():
    found = settled(Workbench(CUBE, noise(3), reference=lambda x: torch.mv(x, x)))
    assert "the reference failed: RuntimeError" in str(found)
