import sys

import numpy as np
import pytest

import playground as pg
from compiler.tuning import fenced
from playground.compiler.runtime import cpu
from support import module_of, noise, run_both


def reading(index, policy=None, guard="true"):
    source = (
        f"void main() {{ int i = getOutputCoords();\n  if ({guard}) setOutput(getX({index})); }}"
    )
    return pg.Kernel(source, "X[N] -> [N]", out_of_bounds=policy)


def test_the_error_names_line_index_shape_and_element():
    with pytest.raises(pg.OutOfBoundsError) as caught:
        reading("i + 2")(noise(100))
    assert (caught.value.line, caught.value.column) == (2, 23)
    assert "X[100] is outside X's shape (100,) (first at output element [98])" in str(caught.value)


def test_the_first_element_is_named_whichever_thread_or_line_fails_first():
    source = """void main() {
      int i = getOutputCoords();
      if (i >= 500005) setOutput(getX(-1));
      if (i >= 500002) setOutput(getX(N));
    }"""
    with pytest.raises(pg.OutOfBoundsError, match=r"line 4.*element \[500002\]"):
        pg.Kernel(source, "X[N] -> [N]")(noise(2**20))


def test_a_failed_read_stops_later_elements_that_would_never_end():
    source = "void main() { int i = getOutputCoords(); while (i > 999) {} setOutput(getX(i - 1)); }"
    with pg.time_limit(30), pytest.raises(pg.OutOfBoundsError):
        pg.Kernel(source)(noise(100_000))


INDICES = {
    "i - 3": lambda i: i - 3,
    "i + 20": lambda i: i + 20,
    "2 * i - 5": lambda i: 2 * i - 5,
    "-1": lambda i: 0 * i - 1,
    "i + 2147483640": lambda i: (i + 2147483640).astype(np.int32),
    "int(1e30)": lambda i: 0 * i + 2**31 - 1,
}


@pytest.mark.parametrize("size", [5, 50])
@pytest.mark.parametrize("index", INDICES)
def test_policies(index, size):
    x, at = noise(size), INDICES[index](np.arange(size))
    clamped = x[at.clip(0, size - 1)]
    np.testing.assert_array_equal(run_both(reading(index, "clamp"), x), clamped)
    zeroed = np.where((at >= 0) & (at < size), clamped, 0)
    np.testing.assert_array_equal(run_both(reading(index, "zero"), x), zeroed)
    guarded = reading(index, guard=f"{index} >= 0 && {index} < N")
    np.testing.assert_array_equal(run_both(guarded, x), zeroed)
    if size > 5 or index != "2 * i - 5":
        with pytest.raises(pg.OutOfBoundsError):
            reading(index)(x)


def test_each_axis_is_checked_by_itself():
    kernel = pg.Kernel("void main() { setOutput(getX(0, 5)); }", "X -> []")
    with pytest.raises(pg.OutOfBoundsError, match=r"X\[0, 5\]"):
        kernel(noise(4, 4))


def test_an_empty_input_has_nothing_to_clamp_to():
    source, x = "void main() { setOutput(getX(getOutputCoords())); }", noise(0)
    assert run_both(pg.Kernel(source, "X -> [2]", out_of_bounds="zero"), x).tolist() == [0, 0]
    with pytest.raises(pg.OutOfBoundsError, match=r"shape \(0,\)"):
        pg.Kernel(source, "X -> [2]", out_of_bounds="clamp")(x)


@pytest.mark.parametrize("use", ["setOutput(v[i]);", "v[i] *= 1.0; setOutput(v[min(i, 1)]);"])
def test_a_vector_indexed_out_of_range(use):
    source = f"void main() {{ vec2 v = vec2(5, 6); int i = getOutputCoords(); {use} }}"
    assert run_both(pg.Kernel(source, "-> [4]", out_of_bounds="zero")).tolist() == [5, 6, 6, 6]
    with pytest.raises(pg.OutOfBoundsError, match=r"index 2 is outside.*element \[2\]"):
        pg.Kernel(source, "-> [4]")()


def test_a_constant_index_out_of_range_does_what_a_variable_one_does():
    source = "void main() { setOutput(vec2(5, 6)[-1]); }"
    assert run_both(pg.Kernel(source, "-> []", out_of_bounds="clamp")) == 5
    with pytest.raises(pg.OutOfBoundsError, match="index -1 is outside"):
        pg.Kernel(source, "-> []")()


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("side", ["start", "end"])
@pytest.mark.parametrize("index", ["i", *INDICES])
def test_no_address_outside_an_input_is_touched(index, side):
    """The input lies against a page that cannot be read: a stray load would end the process."""
    x = fenced((37,), np.dtype(np.float32), at_end=side == "end")
    x[:] = noise(37)
    for policy in ("zero", "clamp"):
        kernel = reading(index, policy, guard="getXAtOutCoords() < 1.0")
        module, interpreted = module_of(kernel, x)
        np.testing.assert_array_equal(
            cpu.Executable(module, x.dtype).run([x], {}), interpreted(module)
        )
