import math

import numpy as np
import pytest

import playground as pg
from playground.kernel import inspection
from support import ENDLESS

WEIGHTED = """#pragma signature X[..., C], W[C] -> [...]
float twice(float v) { return 2.0 * v; }
void main() {
  float total = 0.0;
  for (int c = 0; c < C; c++)
    total += getX(c) * getW(c);
  vec2 p = vec2(total, 1); float a[2]; a[1] = twice(p.x);
  setOutput(a[1]);
}"""


def test_steps_reads_and_output():
    trace = pg.Kernel(WEIGHTED).trace((1,), [[1, 2], [3, 4]], [10, 1])
    assert trace.steps == (
        *((4, "total", 0), (5, "c", 0), (6, "total", 30), (5, "c", 1), (6, "total", 34)),
        *((5, "c", 2), (7, "p.x", 34), (7, "p.y", 1), (7, "v", 34), (7, "a[1]", 68)),
    )
    assert trace.reads == (("X", (1, 0)), ("W", (0,)), ("X", (1, 1)), ("W", (1,)))
    assert (trace.output, trace.steps[2].line, trace.reads[0].index) == (68, 6, (1, 0))


@pytest.mark.parametrize(
    ("element", "error"), [((2,), IndexError), ((0, 0), IndexError), (0.5, TypeError)]
)
def test_an_element_that_is_not_there(element, error):
    with pytest.raises(error, match="element"):
        pg.Kernel(WEIGHTED).trace(element, [[1], [3]], [10])


def test_an_endless_loop_ends_at_the_limit(monkeypatch):
    monkeypatch.setattr("playground.language.limits.TRACED_STATEMENTS", 500)
    with pytest.raises(pg.KernelError, match="limit of 500 statements"):
        pg.Kernel(ENDLESS).trace(0, [1])
    assert inspection.trace_forward(pg.Kernel(ENDLESS), (0,), [[1]], {}).truncated


def test_a_stray_read_is_raised_and_the_widgets_get_the_steps_before_it():
    kernel = pg.Kernel("void main() { int i = getOutputCoords() + 1; setOutput(getX(i)); }")
    with pytest.raises(pg.OutOfBoundsError, match=r"X\[2\]"):
        kernel.trace(-1, [1, 2])
    assert inspection.trace_forward(kernel, (1,), [[1, 2]], {}).steps == ((1, "i", 2),)


def test_a_nan_is_followed_back_to_where_it_began():
    source = """void main() {
      float x = getXAtOutCoords(), harmless = log(-1.0);
      float root = sqrt(x);
      float scaled = 2.0 * root;
      setOutput(scaled);
    }"""
    found = inspection.trace_forward(pg.Kernel(source), (0,), [[-1]], {})
    assert found.first_nan[:2] == (3, "root")
    assert inspection.trace_forward(pg.Kernel(source), (0,), [[1]], {}).first_nan is None


def test_a_gradient_s_nan_is_traced_in_the_output_element_that_added_it():
    source = "void main() { setOutput(sqrt(getX(0) * getY(int(getAtAtOutCoords())))); }"
    kernel = pg.Kernel(source, "X[1], Y[N], At[K] -> [K]")
    inputs = [[1], [4, -1], np.array([0, 0, 0, 1, 0])]
    found = inspection.trace_gradient(kernel, "Y", (1,), np.ones(5), inputs, {})
    line = inspection.derived_source(kernel, "Y", inputs, {}).split("\n")[found.first_nan.line - 1]
    assert math.isnan(found.output)
    assert ("At", (3,)) in found.reads
    assert "sqrt" in line
