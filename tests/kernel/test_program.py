import numpy as np
import pytest

import playground as pg


def program(expression, names=("X",), shape=(3,)):
    code = f"void main() {{ int i = getOutputCoords(); setOutput({expression}); }}"
    return pg.Program(names, shape, code)


def test_reads_clamp_by_default():
    assert pg.compile_and_run(program("getX(i - 1)"), [[1, 2, 3]]).numpy().tolist() == [1, 1, 2]
    with pytest.raises(pg.OutOfBoundsError):
        pg.compile_and_run(program("getX(i - 1)"), [[1, 2, 3]], out_of_bounds="raise")


def test_uniforms_and_names():
    uniforms = {"pads": ("ivec2", [1, 2]), "alpha": ("float", 0.5)}
    spare = program("getDy(i) * alpha + float(pads[1])", names=["dy", "spare"])
    assert pg.compile_and_run(spare, [[2, 4, 6]], uniforms=uniforms).numpy().tolist() == [3, 4, 5]


def test_uniform_arrays_and_matrices():
    uniforms = {"at": ("int[3]", [2, 0, 1]), "one": ("int[1]", [1]), "m": ("mat2", [1, 2, 3, 4])}
    picked = program("getX(at[i]) * m[one[0]].x")
    assert pg.compile_and_run(picked, [[1, 2, 3]], uniforms=uniforms).numpy().tolist() == [9, 3, 6]


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        ("int32", [-1, 0, 0, 1, 0, 2**31 - 1, -(2**31)]),
        ("bool", [True, False, False, True, False, True, True]),
    ],
)
def test_an_integer_output_rounds_with_ties_up(dtype, expected):
    x = [-1.5, -0.5, 0.49999997, 0.5, np.nan, np.inf, -1e30]
    result = pg.compile_and_run(program("getX(i)", shape=[7]), [x], output_dtype=dtype)
    assert (result.numpy().tolist(), result.dtype) == (expected, dtype)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (program("1.0", names=[]), {}, "names 0 inputs, but got 1"),
        (program("1.0", names="X"), {}, "a list of names"),
        (program("1.0", shape=[-1]), {}, "negative size"),
        (program("1.0"), {"uniforms": {"a": 1.0}}, r"as \(type, value\)"),
        (program("1.0"), {"uniforms": {"a": ("int[0]", [])}}, "needs a type such as"),
        (program("1.0"), {"uniforms": {"a": ("int[9999]", [])}}, "limit of 1,024 numbers"),
        (program("1.0"), {"out_of_bounds": "wrap"}, "'raise', 'zero' or 'clamp'"),
        (pg.Program(["X"], [1], "uniform float a; void main() {}"), {}, "not declared in its code"),
        (pg.Program(["X"], [1], "#pragma signature X\nvoid main() {}"), {}, "belongs in a Kernel"),
    ],
)
def test_bad_programs(given, options, message):
    with pytest.raises((TypeError, ValueError, pg.CompileError), match=message):
        pg.compile_and_run(given, [[1]], **options)
