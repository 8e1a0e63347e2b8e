"""Kernels that each framework's tests export."""

import numpy as np

import playground as pg

RMS_NORM = pg.gallery.load("rms_norm")
LOOKUP = pg.Kernel(
    "void main() { setOutput(getX(round(getAtAtOutCoords()))); }", "X[N], At[K] -> [K]"
)
# Its gradient is written from the result, and so loses its digits if that is rounded to 16 bits.
TANH = pg.Kernel(
    """
    void main() { setOutput(tanh(getXAtOutCoords())); }
    #pragma gradient X
    void main() {
      float y = getResultAtOutCoords();
      setOutput(getDyAtOutCoords() * (1.0 - y * y));
    }"""
)
# Only A's gradient can be run.
HALF_BROKEN = pg.Kernel(
    """
    void main() { setOutput(getAAtOutCoords() * getBAtOutCoords()); }
    #pragma gradient B
    void main() { setOutput(getA(getOutputCoords() + N)); }""",
    "A[N], B[N]",
)
RAMP = pg.Kernel(
    """
    uniform vec2 line; uniform int skip = 1; uniform bool flip = false;
    void main() {
      float y = line.x * getX(getOutputCoords() * skip % N) + line.y;
      setOutput(flip ? -y : y);
    }""",
    "X[N] -> [M]",
)


def expected(kernel, inputs, dy, **named):
    """The library's own output, and the gradients of the float inputs."""
    floats = tuple(at for at, each in enumerate(inputs) if each.dtype.kind == "f")
    output = kernel(*inputs, **named).numpy()
    gradients = pg.grad(kernel, floats)(*map(pg.tensor, inputs), dy=dy, **named) if floats else ()
    return output, [np.asarray(each.numpy()) for each in gradients]
