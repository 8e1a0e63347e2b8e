import numpy as np
import pytest

import playground as pg
from playground.compiler.ir.printer import print_module
from support import module_of, run_both


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("  // range(0, 4)", (0, 4)),
        ("\t// the gain, in range(-.5,1e3) or so", (-0.5, 1000)),
        ("/* range( 1.0f , 2. ) */", (1, 2)),
        ("// range(0, ", None),
        ("// orange(0, 4)", None),
        ("\n// range(0, 4)", None),
        ("uniform float other = 0.0; // range(0, 4)", None),
    ],
)
def test_a_range_comment(comment, expected):
    kernel = pg.Kernel(f"uniform float gain = 1.0;{comment}\nvoid main() {{}}", "X")
    assert kernel._definition.uniforms["gain"].range == expected


def reader(declaration, expression):
    main = f"void main() {{ int i = getOutputCoords(); setOutput({expression}); }}"
    return pg.Kernel(f"{declaration} {main}", "-> [3]")


def test_an_array_and_its_default():
    declaration = "const int N = 3; const vec2 A = normalize(vec2(0, 9));"
    declaration += "uniform vec2 u[N] = vec2[](A, vec2(2, 3), vec2(4, 5));"
    kernel = reader(declaration, "u[i].y + 10.0 * u[1].x")
    assert run_both(kernel).tolist() == [21, 23, 25]
    for value in ([[0, 1], [2, 3], [4, 7]], [0, 1, 2, 3, 4, 7], np.array([[0, 1], [2, 3], [4, 7]])):
        assert run_both(kernel, u=value).tolist() == [21, 23, 27]
    module = module_of(kernel)[0]
    assert module_of(pg.Kernel(print_module(module), "-> [3]"), u=range(6))[0] == module


def test_a_matrix_is_given_column_by_column():
    kernel = reader("uniform mat2x3 m = mat2x3(1);", "(m * vec2(1, 10))[i]")
    assert run_both(kernel).tolist() == [1, 10, 0]
    assert run_both(kernel, m=[[1, 2, 3], [4, 5, 6]]).tolist() == [41, 52, 63]
    with pytest.raises(TypeError, match="mat2x3, column by column"):
        kernel(m=np.ones((3, 2)))


@pytest.mark.parametrize("value", [[1, 2], [1, 2, 0.5], [1, 2, 2**31], [1, 2, np.nan], 1, "123"])
def test_values_that_do_not_fit(value):
    with pytest.raises(TypeError, match=r"the uniform u is int\[3\], but got"):
        reader("uniform int[3] u;", "u[i]")(u=value)
