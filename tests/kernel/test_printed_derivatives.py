"""`emit("tangent")`, and `emit("gradient")` for named outputs: each gives the derived numbers."""

import numpy as np
import pytest

import playground as pg
from gallery_inputs import gallery_inputs
from kernel.test_outputs import MOMENTS, SPLAT
from support import SQUARE_AND_ADD, noise

BINNED = """#pragma signature X[N], int Key[N] -> Total[3], Share[N]
#pragma out_of_bounds {}
#pragma output Total over [N]
void main() {{ addOutput(getKeyAtOutCoords() - 1, exp(getXAtOutCoords())); }}
#pragma output Share
void main() {{ setOutput(getXAtOutCoords() * getTotal(getKeyAtOutCoords())); }}"""

# By name: a source, and the shapes of its inputs for a length. An int input's values are under 3.
KERNELS = {
    "outputs that read one another": (MOMENTS, lambda n: [(2, n), (n,)]),
    "a scatter": (SPLAT.replace("Bins", "3"), lambda n: [(n,), (n,)]),
    "a scatter that is read, with zeros outside": (BINNED.format("zero"), lambda n: [(n,), (n,)]),
    "a scatter that is read, clamped": (BINNED.format("clamp"), lambda n: [(n,), (n,)]),
    "ints": (
        """#pragma signature X[..., C], int Label[...] -> int Best[...], Margin[...], Votes[..., C]
        #pragma output Best
        void main() {
          int best = 0;
          for (int c = 1; c < C; c++) if (getX(c) > getX(best)) best = c;
          setOutput(best);
        }
        #pragma output Margin
        uniform vec2 weights[2] = vec2[2](vec2(1, 2), vec2(3, -4));
        uniform float power = 2.0;  // range(1, 3)
        void main() { setOutput(pow(getX(getBest()) - getX(getLabel()), power) * weights[1].y); }
        #pragma output Votes over [2]
        void main() { addOutput(getOutputCoords() == 0 ? getBest() : getLabel(), getMargin()); }""",
        lambda n: [(n, n), (n,)],
    ),
    "any shapes": (
        """#pragma signature A, B -> Sum, Product
        #pragma output Sum
        void main() { setOutput(sin(getAAtOutCoords() + getBAtOutCoords())); }
        #pragma output Product
        void main() { setOutput(getSumAtOutCoords() * getAAtOutCoords() * getBAtOutCoords()); }""",
        lambda n: [(n, 1), (n,)],
    ),
    "a history in a second domain": (
        """#pragma signature X[N], int Start[2] -> First[], Product[2]
        #pragma output First
        void main() { setOutput(getX(0) * getX(1)); }
        #pragma output Product
        void main() {
          float p = getFirst();
          for (int i = getStartAtOutCoords(); i < N; i++) p = sin(p) * getX(i);
          setOutput(p);
        }""",
        lambda n: [(n,), (2,)],
    ),
    "draws and a stopped gradient": (
        """#pragma signature X[..., R, C] -> Kept[..., C, R], Sum[...]
        #pragma output Kept
        void main() {
          float x = getX(getOutputCoords().y, getOutputCoords().x);
          if (randomUniform(7, 0) < 0.6) setOutput(x * stopGradient(x) + float(batchIndex()) * x);
        }
        #pragma output Sum
        void main() { setOutput(randomUniform(7, 1) * getKept(0, 1) * getX(1, 1)); }""",
        lambda n: [(3, n, 3)],
    ),
    "a dropout": (
        """#pragma signature X[..., C] -> [..., C]
        void main() { setOutput(step(0.4, randomUniform(3, 0)) * sin(getXAtOutCoords())); }""",
        lambda n: [(3, n)],
    ),
    "names that are taken": (
        """#define HALF(n) (n + 1) / 2
        #pragma signature X[N], TangentX[N] -> Y[HALF(N)]
        uniform float times = 2.0, at = 3.0;
        float grown(float over) { return times * exp(over); }
        void main() {
          int i = getOutputCoords();
          setOutput(grown(getX(i)) / getTangentX(2 * i) * at);
        }
        """,
        lambda n: [(n,), (n,)],
    ),
}


def inputs_of(kernel, shapes):
    ints = kernel._definition.signature.ints
    return [
        np.random.default_rng(at).integers(0, 3, shape)
        if name in ints
        else noise(*shape, dtype=np.float64, seed=at)
        for at, (name, shape) in enumerate(zip(kernel.inputs, shapes, strict=True))
    ]


def listed(outputs):
    return list(outputs) if isinstance(outputs, tuple) else [outputs]


def of_floats(kernel, inputs, **named):
    """A function from the float inputs to the float outputs, and those inputs."""
    floats = [at for at, each in enumerate(inputs) if each.dtype.kind == "f"]

    def f(*own):
        given = dict(enumerate(inputs)) | dict(zip(floats, own, strict=True))
        return tuple(y for y in listed(kernel(*given.values(), **named)) if y.dtype.kind == "f")

    return f, [inputs[at] for at in floats]


def assert_tangent_is_the_derived_one(kernel, text, inputs, **named):
    f, floats = of_floats(kernel, inputs, **named)
    tangents = [noise(*x.shape, dtype=x.dtype, seed=9 + at) for at, x in enumerate(floats)]
    expected = list(pg.jvp(f, tuple(floats), tuple(tangents))[1])
    if len(kernel.outputs) > 1:
        expected = [*kernel(*inputs, **named), *expected]
    found = listed(pg.Kernel(text)(*inputs, *tangents, **named))
    for got, right in zip(found, expected, strict=True):
        np.testing.assert_allclose(got, right, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("name", KERNELS)
def test_a_printed_tangent_holds_for_other_shapes(name):
    source, shapes = KERNELS[name]
    kernel = pg.Kernel(source)
    text = kernel.emit("tangent", *inputs_of(kernel, shapes(3)))
    assert_tangent_is_the_derived_one(kernel, text, inputs_of(kernel, shapes(5)))


@pytest.mark.parametrize("name", KERNELS)
def test_a_printed_gradient_holds_for_other_shapes(name):
    source, shapes = KERNELS[name]
    kernel = pg.Kernel(source)
    pasted = pg.Kernel(source + kernel.emit("gradient", *inputs_of(kernel, shapes(3))))
    assert pasted._definition.texts.gradients

    def gradients(own):
        f, floats = of_floats(own, inputs_of(kernel, shapes(5)))
        positions = tuple(range(len(floats)))
        return pg.grad(lambda *x: sum(pg.sum(pg.sin(y)) for y in f(*x)), positions)(*floats)

    for got, expected in zip(gradients(pasted), gradients(kernel), strict=True):
        assert np.any(expected)
        np.testing.assert_allclose(got, expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("name", [name for name in pg.gallery.names() if name != "mandelbrot"])
def test_the_tangent_of_each_kernel_of_the_gallery(name):
    kernel, (inputs, sizes) = pg.gallery.load(name), gallery_inputs(name, np.float64)
    text = kernel.emit("tangent", *inputs, **sizes)
    assert_tangent_is_the_derived_one(kernel, text, inputs, **sizes)


def test_a_tangent_reads_as_a_person_would_write_it():
    assert pg.Kernel(SQUARE_AND_ADD).emit("tangent", [1.0]) == (
        "#pragma signature X, TangentX\n\n"
        "void main() {\n"
        "  float x = getXAtOutCoords();\n"
        "  float d_x = getTangentXAtOutCoords();\n"
        "  setOutput(2.0 * d_x * x + d_x);\n"
        "}\n"
    )
    x = noise(2, 2)
    assert (
        "d_total += getTangentA(at.x, k) * getB(k, at.y) + getTangentB(k, at.y) * getA(at.x, k);"
        in pg.gallery.load("matmul").emit("tangent", x, x)
    )
    assert "d_largest" not in pg.gallery.load("softmax").emit("tangent", x)


def test_a_kernel_that_gives_only_ints_has_nothing_to_print():
    kernel = pg.Kernel("void main() { setOutput(int(getXAtOutCoords())); }", "X[N] -> int [N]")
    assert kernel.emit("gradient", [1.5]) == ""
    with pytest.raises(ValueError, match="has no tangent"):
        kernel.emit("tangent", [1.5])
