"""Measures the vector math functions against wider floats, in units of the last place (ulp).

It fails if an error is past its bound. The tests use the same samples and measure, but smaller.
"""

import argparse
import itertools
import math
import sys
from collections.abc import Callable, Iterator

import numpy as np

import playground as pg

Arguments = tuple[np.ndarray, ...]

BOUNDS = {np.float32: 4, np.float64: 2}
BLOCK = 2**16
OF_ONE: dict[str, Callable[..., np.ndarray]] = {
    **{name: getattr(np, name) for name in ["exp", "exp2", "expm1", "log", "log2", "log1p"]},
    **{name: getattr(np, name) for name in ["sin", "cos", "tan", "asin", "acos", "atan"]},
    **{name: getattr(np, name) for name in ["sinh", "cosh", "tanh", "asinh", "acosh", "atanh"]},
    "erf": lambda x: np.fromiter(map(math.erf, x.tolist()), np.float64, len(x)),
    "erfc": lambda x: np.fromiter(map(math.erfc, x.tolist()), np.float64, len(x)),
    "sigmoid": lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x))),
    "sqrt": np.sqrt,
    "inversesqrt": lambda x: 1 / np.sqrt(x),
}
REFERENCES = {**OF_ONE, "pow": np.pow, "atan2": np.atan2}
IN_FLOAT64 = ["exp", "log", "tanh", "sigmoid"]  # the others call libm


def call_text(name: str, x: str, y: str) -> str:
    return f"{name}({x})" if name in OF_ONE else f"{name.replace('atan2', 'atan')}({x}, {y})"


def kernel_of(name: str) -> pg.Kernel:
    call = call_text(name, "getXAtOutCoords()", "getYAtOutCoords()")
    return pg.Kernel(f"void main() {{ setOutput({call}); }}", "X" if name in OF_ONE else "X, Y")


@np.errstate(all="ignore")
def ulps(name: str, arguments: Arguments, got: np.ndarray) -> np.ndarray:
    """Each result's error. It is infinite where an infinity, a NaN or a zero's sign differs."""
    wider = np.float64 if got.dtype == np.float32 else np.longdouble
    exact = REFERENCES[name](*(each.astype(wider) for each in arguments))
    rounded = exact.astype(got.dtype)
    below_largest = np.nextafter(np.finfo(got.dtype).max, 0)
    errors = np.abs(got - exact) / np.spacing(np.minimum(np.abs(rounded), below_largest))
    errors[~np.isfinite(rounded) | np.isnan(got) | ((exact == 0) & (got != 0))] = np.inf
    errors[np.isinf(rounded) & (got == rounded)] = 0
    errors[np.signbit(got) != np.signbit(rounded)] = np.inf
    errors[np.isnan(rounded) & np.isnan(got)] = 0
    return errors


@np.errstate(all="ignore")
def edges(dtype: type) -> np.ndarray:
    """Where a function changes its kind of result or its formula, with the floats next to each."""
    info = np.finfo(dtype)
    extremes = [info.smallest_subnormal, info.smallest_normal, info.eps, info.max]
    overflows = [*np.log(extremes), *np.log2(extremes), np.log(info.max) + math.log(2)]
    plain = [0, 0.5, 0.55, 1, 2, 3, 4, 10, 20, 1e6, 2**23, 2**24, 2**30, 2**31, 2**40, np.inf]
    x = np.array([*extremes, *overflows, *plain], dtype)
    x = np.concatenate([x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf), [dtype(np.nan)]])
    return np.concatenate([x, -x])


def any_floats(random: np.random.Generator, count: int, dtype: type) -> np.ndarray:
    return np.frombuffer(random.bytes(count * np.dtype(dtype).itemsize), dtype)


@np.errstate(all="ignore")
def sample(name: str, dtype: type, count: int, seed: int = 0) -> Arguments:
    """`count` random arguments of each of four sorts."""
    random = np.random.default_rng(seed)
    anything, other = (any_floats(random, count, dtype) for _ in range(2))
    usual, another = random.uniform(-12, 12, (2, count))
    scales = 2 ** random.uniform(-24, 10, count) * random.choice([-1, 1], count)
    near_one = (1 + scales / 1024).astype(dtype)
    if name in OF_ONE:
        sorts = [(anything,), (usual,), (scales,), (near_one * np.sign(usual),)]
    elif name == "pow":  # few pairs of any floats have a power that is neither 0 nor infinite
        bases = np.where(usual > 0, np.abs(anything), near_one)
        in_range = random.uniform(-152, 130, count) / np.log2(bases)
        sorts = [(anything, other), (bases, in_range), (usual, np.rint(3 * another))]
        sorts.append((np.abs(usual), another))
    else:
        sorts = [(anything, other), (anything, anything * usual), (usual, another), (scales, usual)]
    return tuple(np.concatenate(each).astype(dtype) for each in zip(*sorts, strict=True))


def hard_cases(name: str, dtype: type) -> Arguments:
    x = edges(dtype)
    if name not in OF_ONE:
        return np.repeat(x, len(x)), np.tile(x, len(x))
    if name in ("sin", "cos", "tan"):  # the floats nearest to the zeros and poles
        x = np.concatenate([x, np.arange(0, 1.1e6, np.pi / 2).astype(dtype)])
    return (x,)


def blocks(name: str, dtype: type, stride: int) -> Iterator[Arguments]:
    """About 2^32 / stride arguments: evenly spread bit patterns if those can cover the range."""
    for start in range(0, 2**32, BLOCK * stride):
        if name in OF_ONE and dtype == np.float32:
            bits = np.arange(start, start + BLOCK * stride, stride).astype(np.uint32)
            yield (bits.view(np.float32),)
        else:
            yield sample(name, dtype, BLOCK // 4, seed=start)


def worst(name: str, dtype: type, stride: int) -> tuple[float, list[float]]:
    """The largest error, and the arguments that have it."""
    kernel, found = kernel_of(name), (0.0, [0.0])
    for arguments in itertools.chain([hard_cases(name, dtype)], blocks(name, dtype, stride)):
        errors = ulps(name, arguments, kernel(*arguments).numpy())
        found = max(found, (errors.max(), [each[errors.argmax()] for each in arguments]))
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="functions to measure (default: every one)")
    parser.add_argument("--stride", type=int, default=61, help="take every nth float32 (61)")
    parser.add_argument("--all", dest="stride", action="store_const", const=1, help="stride 1")
    options = parser.parse_args()
    if unknown := set(options.names) - set(REFERENCES):
        parser.error(f"{', '.join(sorted(unknown))}: not one of {', '.join(REFERENCES)}")
    if options.stride < 1:
        parser.error("the stride must be at least 1")
    missed = False
    for dtype, names in [(np.float32, REFERENCES), (np.float64, IN_FLOAT64)]:
        for name in (each for each in names if each in (options.names or names)):
            error, arguments = worst(name, dtype, options.stride)
            missed |= error > BOUNDS[dtype]
            where = ", ".join(map(str, arguments))
            print(f"{dtype.__name__} {name:12}{error:5.2f} ulp, at {where}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
