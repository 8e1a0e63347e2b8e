"""An element of a gradient, taken apart into what each output element adds to it."""

import numpy as np
import pytest

import playground as pg
from playground import gallery
from playground.compiler.ir.tracing import Reading
from playground.kernel import inspection
from support import with_gradient_text

WINDOW = """#pragma signature X[..., N], W[K], Gain[] -> [..., N]
#pragma out_of_bounds {policy}
void main() {{
  float total = 0.0;
  for (int k = 0; k < K; k++) total += getW(k) * sin(getX(getOutputCoords() + k - 1));
  setOutput(getGain() * total);
}}"""
BROADCAST = (
    "#pragma signature A, B\nvoid main() { setOutput(getAAtOutCoords() * getBAtOutCoords()); }"
)
CASES = {
    "zero": (WINDOW.format(policy="zero"), [(5,), (3,), ()]),
    "clamp": (WINDOW.format(policy="clamp"), [(5,), (3,), ()]),
    "batch": (WINDOW.format(policy="zero"), [(2, 3, 4), (3,), ()]),
    "broadcast": (BROADCAST, [(3, 1), (2, 1, 4)]),
    "softmax": (gallery.load("softmax"), [(2, 9)]),
    "running_product": (gallery.load("running_product"), [(2, 4)]),
    "matmul": (gallery.load("matmul"), [(3, 4), (4, 2)]),
}


def element_of(kernel, inputs, name, index, dy):
    named = dict(zip(kernel.inputs, inputs, strict=True))
    dys, outputs = {"Result": dy}, {"Result": kernel(*inputs)}
    return inspection.gradient_element(kernel, Reading(name, index), named, dys, outputs)


@pytest.mark.parametrize("is_written", [False, True], ids=["derived", "written"])
@pytest.mark.parametrize("case", CASES)
def test_the_terms_are_dy_times_a_column_of_finite_differences(case, is_written):
    (op, shapes), random = CASES[case], np.random.default_rng(0)
    inputs = [random.normal(size=shape) for shape in shapes]
    kernel = pg.Kernel(op) if isinstance(op, str) else op
    if is_written:
        kernel = with_gradient_text(kernel, kernel.emit("gradient", *inputs))
    dy = random.normal(size=kernel(*inputs).shape)
    for at, name in enumerate(kernel._definition.signature.inputs):
        for index in {(0,) * len(shapes[at]), tuple(size - 1 for size in shapes[at])}:
            nudge = np.zeros(shapes[at])
            nudge[index] = 1e-6
            up, down = (
                kernel(*inputs[:at], inputs[at] + each, *inputs[at + 1 :]).numpy()
                for each in (nudge, -nudge)
            )
            element = element_of(kernel, inputs, name, index, dy)
            terms = element.terms["Result"]
            np.testing.assert_allclose(terms.values, dy * (up - down) / 2e-6, atol=1e-7)
            if name != "W":  # which also has terms of zero, from beyond the edge of X
                assert (terms.is_term == (up != down)).all()

            # The run of a term is that term, or a gather's whole sum over its item of the batch.
            term = tuple(np.argwhere(terms.is_term)[-1].tolist())
            found = element.trace(Reading("Result", term))
            batch = kernel._bind(inputs, {}).bound.batch
            own = terms.values[term[: len(batch)] if element.is_gather else term]
            assert found.output == pytest.approx(own.sum())
            assert ("Dy", term) in found.reads


def test_a_term_of_zero_is_still_a_term():
    terms = element_of(
        gallery.load("running_product"), [[2, 0, 4, 5]], "X", (1,), np.eye(4)[2]
    ).terms["Result"]
    assert terms.values.tolist() == [0, 0, 8, 0]
    assert terms.is_term.tolist() == [False, True, True, True]


@pytest.mark.parametrize(
    ("code", "is_linear"),
    [
        ("setOutput(getDy(0) * getDy(1));", False),
        ("setOutput(getW());", False),
        ("push(getDy(0) + getDy(1)); setOutput(3.0 * popFloat());", True),
    ],
)
def test_a_gather_that_cannot_be_taken_apart_has_a_term_for_each_run(code, is_linear):
    kernel = pg.Kernel(
        "void main() { setOutput(getXAtOutCoords() * getW()); }",
        "X[..., N], W[] -> [..., N]",
        gradients={"W": f"void main() {{ {code} }}"},
    )
    terms = element_of(kernel, [np.ones((3, 2)), 3.0], "W", (), np.full((3, 2), 0.5)).terms[
        "Result"
    ]
    assert terms.values.tolist() == [0.25 if "* getDy" in code else 3] * 3
    assert terms.is_linear == is_linear


@pytest.mark.parametrize(
    ("lines", "x", "line", "primitive"),
    [
        (["float s = x * x;", "float y = sqrt(s);"], 0, 4, "sqrt"),
        (["float r = sqrt(x);", "float y = r * r + r;"], 0, 3, "sqrt"),
        (["float harmless = sqrt(x - x), r = log(x);", "float y = r * r;"], -1, 3, "log"),
        (["float r = 0.0 * sqrt(x);", "float y = pow(x, 0.5) + r;"], 0, 4, "pow"),
        (["float e = exp(x);", "float y = e / (1.0 + e);"], 100, 3, "exp"),
    ],
)
def test_the_operation_that_spoils_a_derivative(lines, x, line, primitive):
    source = "\n".join(["void main() {", "float x = getX(0);", *lines, "setOutput(y); }"])
    origin = element_of(pg.Kernel(source), [[x]], "X", (0,), [1]).steep_operation(
        Reading("Result", (0,))
    )
    assert (origin.place.line, origin.cause.primitive) == (line, primitive)
