import math

import numpy as np
import pytest

import playground as pg
from support import elementwise, run_both

EDGES = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 1e-45, 88.7, 88.8, -103.9, 1e6, 3.4e38]
NUMPY_NAMES = {
    **{name: name for name in ["exp", "exp2", "expm1", "log", "log2", "log1p", "sqrt", "abs"]},
    **{name: name for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    **{name: name for name in ["floor", "ceil", "trunc"]},
    **{"a" + name: "arc" + name for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
}


def arguments(dtype):
    random = np.random.default_rng(0)
    any_bits = random.integers(0, 2**32, 50_000, np.uint32).view(np.float32)
    near_zeros = np.arange(1, 20_000) * (np.pi / 2)
    usual = random.uniform(-12, 12, 50_000)
    return np.concatenate([EDGES, any_bits[np.isfinite(any_bits)], near_zeros, usual]).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", [*NUMPY_NAMES, "erf"])
def test_within_4_ulp_of_float64(name, dtype):
    x = arguments(dtype)
    reference = np.vectorize(math.erf) if name == "erf" else getattr(np, NUMPY_NAMES[name])
    with np.errstate(all="ignore"):
        exact = reference(x.astype(np.float64))
        rounded = exact.astype(dtype)
    got = elementwise(f"{name}(x)")(x).numpy()
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~finite], rounded[~finite])
    assert (np.abs(got[finite] - exact[finite]) / np.spacing(np.abs(rounded[finite]))).max() <= 4
    run_both(elementwise(f"{name}(x)"), x[-40:])


def test_values_that_people_count_on_are_exact():
    assert elementwise("tanh(x)")([0, 10, -100, np.inf]).numpy().tolist() == [0, 1, -1, 1]
    assert elementwise("exp(x) + cos(x) + sin(x) + log(x + 1.0)")([0]).item() == 2


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sin", "cos"])
def test_a_uniform_argument_gives_the_same_bits_as_a_varying_one(name):
    scalar = pg.Kernel(f"void main() {{ setOutput({name}(getX())); }}", "X[] -> []")
    x = np.float32([0.3, 2.5, 3e7])
    assert [scalar(each).item() for each in x] == elementwise(f"{name}(x)")(x).numpy().tolist()


def test_float32_math_is_vector_code():
    x = np.ones(64, np.float32)
    kernel = elementwise("exp(x) + log(x) + tanh(x)")
    code = kernel.emit("llvm", x)
    assert "<16 x float>" in code
    assert not any(f"@{name}(" in code for name in ["exp", "log", "tanh"])
    assert "run" in kernel.emit("asm", x)


def test_float64_constants_keep_their_digits():
    assert elementwise("x * 0.1")(np.float64([1])).item() == 0.1
