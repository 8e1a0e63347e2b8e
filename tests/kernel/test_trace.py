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
    monkeypatch.setattr("playground.compiler.limits.TRACED_STATEMENTS", 500)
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
    assert (found.origin.place.line, found.origin.cause) == (3, ("sqrt", (-1,)))
    assert inspection.trace_forward(pg.Kernel(source), (0,), [[1]], {}).origin is None


@pytest.mark.parametrize(
    ("code", "counts"),
    [
        ("for (int i = 0; i < 3; i++) n++;", [1, 2, 3]),
        ("for (int i = 0; i < 2; i++) for (int j = 0; j < 2; j++) n++;", [1, 2, 3, 4]),
        ("for (int i = 0; i < 2; i++) { for (int j = 0; j < 2; j++) n++; n += 5; }", [1, 7, 8, 14]),
        ("for (int i = 0; i < 3; i++) for (int j = 0; j < i; j++) n++;", [0, 1, 2, 3]),
        ("for (int i = 0; i < 2; i++) n++; for (int i = 0; i < 2; i++) n++;", [1, 2, 3, 4]),
        ("for (int i = 0, j = 0; i < 3; i++, j++) n++;", [1, 2, 3]),
        ("for (int i = 0; less(i, 3); i++) n++;", [1, 2, 3]),
        ("for (int i = 0; i < 3; i += int(less(0, 1))) n++;", [1, 2, 3]),
        ("for (int i = 0; i < 3; i++) { if (i == 1) continue; n++; }", [1, 1, 2]),
        ("for (int i = 0; i < 9; i++) { n++; if (i == 1) break; }", [1, 2]),
        ("for (int i = 0; i < 9; i++) { n++; if (i == 1) return; }", [1, 2]),
        ("for (int i = 0; i < 2; i++) { n++; n++; less(0, 1); less(0, 1); }", [2, 4]),
        ("for (int i = 0; i < 2; i++) { switch (i) { case 0: n++; break; } n++; }", [2, 3]),
        ("while (n < 3) n++;", [1, 2, 3]),
        ("do n++; while (n < 3);", [1, 2, 3]),
        ("float a[4], b[4]; a = b; n++; less(0, 1); less(0, 1);", [1]),
    ],
)
def test_the_trips_are_those_that_ran(code, counts):
    source = f"bool less(int a, int b) {{ return a < b; }} void main() {{ int n = 0; {code} }}"
    found = inspection.trace_forward(pg.Kernel(source, "-> []"), (), [], {})
    shown = [
        {
            step.variable: step.value
            for at, step in enumerate(found.steps[:end])
            if at not in found.overshoots
        }
        for end in found.trip_ends
    ]
    assert [each["n"] for each in shown] == counts
    assert shown[-1].get("i", 0) < 3
    assert shown[-1].get("j", 0) < 3
