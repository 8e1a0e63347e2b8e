"""The back end, the transforms, the printer and derived gradients, each against the interpreter."""

import os
import random

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies

import playground as pg
from compiler.oracle import recorded_gradients
from compiler.random_kernels import (
    SIGNATURE,
    Writer,
    affine_kernel,
    compared_sums,
    extreme_ints,
    row_kernel,
)
from compiler.second_orders import assert_right_to_the_second_order
from compiler.tuning import tuning
from playground.compiler.ir.printer import print_module
from support import module_of, noise, with_gradient_text

pytestmark = pytest.mark.filterwarnings("ignore:The recursion limit will not be reset")
COUNT = int(os.environ.get("RANDOM_KERNELS", "20"))  # for each test
SEED = int(os.environ.get("RANDOM_SEED", "0"))
SIZES = [int(each) for each in os.environ.get("RANDOM_SIZES", "1 3 1").split()]  # small to large
SECOND_SHARE = float(os.environ.get("RANDOM_SECOND", "0.1"))  # that go on to second derivatives
SHAPES = [(1, 8), (1, 9), (3, 2), (2, 3)]
AFFINE_SHAPES = [(8, 19), (2, 16), (17, 3), (3, 4), (1, 1)]
ROW_LENGTHS = [2, 3, 4, 5, 8, 10, 17, 33, 63, 64, 75, 531]
MOST_INTERPRETED = 1200


def for_random_kernels(test):
    """Hypothesis draws a seed. Drawing each choice instead gives mostly trivial kernels."""
    settings = hypothesis.settings(
        max_examples=COUNT,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    chances = strategies.integers(0, 2**64).map(lambda seed: random.Random(f"{SEED} {seed}"))
    return hypothesis.seed(SEED)(settings(hypothesis.given(chance=chances)(test)))


def outcome(run):
    try:
        return np.asarray(run())
    except pg.OutOfBoundsError as error:
        return np.array(str(error))


@for_random_kernels
def test_kernels_whose_lanes_part_ways(chance):
    is_exact, (size,) = chance.random() < 0.6, chance.choices(range(3), SIZES)
    shape = chance.choice(SHAPES + [(1, 37), (2, 16), (7, 3)] * size)
    source = Writer(chance, rounded=not is_exact, size=size).kernel()
    policy = chance.choice(["raise", "zero", "clamp"])
    hypothesis.note(f"{policy}, {shape}\n{source}")
    kernel = pg.Kernel(source, SIGNATURE, out_of_bounds=policy)
    inputs = noise(*shape, dtype=np.float64), noise(shape[1], dtype=np.float64, seed=1)

    module = module_of(kernel, *inputs)[0]
    printed = pg.Kernel(print_module(module), SIGNATURE, out_of_bounds=policy)
    assert module_of(printed, *inputs, k=2, u=0.75)[0] == module

    with tuning(
        interior=chance.random() < 0.1 * size,
        optimise=chance.random() < 0.05 + 0.15 * size,
    ):
        if is_exact and chance.random() < 0.1 + 0.2 * size:
            assert_same_output(kernel, [each.astype(np.float32) for each in inputs], 0)
        if not assert_same_output(kernel, inputs, 0 if is_exact else 1e-7):
            kernel = pg.Kernel(source, SIGNATURE, out_of_bounds=chance.choice(["zero", "clamp"]))
        printed_for = inputs if chance.random() < 0.08 + 0.2 * size else None
        assert_right_gradients(kernel, inputs, printed_for)
        if chance.random() < SECOND_SHARE:
            assert_right_tangents(kernel, inputs, printed_for)


@for_random_kernels
def test_sums_over_affine_reads(chance):
    signature, source, policy = affine_kernel(chance)
    printed_for, inputs = (
        (noise(*chance.choice(AFFINE_SHAPES), dtype=np.float64), noise(n, dtype=np.float64, seed=1))
        for n in (chance.randint(1, 4), chance.randint(1, 4))
    )
    hypothesis.note(f"{signature}, {policy}, {[each.shape for each in inputs]}\n{source}")
    with tuning(interior=chance.random() < 0.5, optimise=chance.random() < 0.3):
        kernel = pg.Kernel(source, signature, out_of_bounds=policy)
        assert_same_output(kernel, inputs, 1e-9)
        assert_right_gradients(kernel, inputs, printed_for)
        if chance.random() < SECOND_SHARE:
            assert_right_tangents(kernel, inputs, printed_for)


@for_random_kernels
def test_passes_along_rows(chance):
    """Too large for the interpreter, so the code for small runs stands between the two."""
    batched, dtype = chance.random() < 0.5, chance.choice([np.float32, np.float64, np.float64])
    signature, source = row_kernel(chance, batched=batched)
    rows, columns = chance.choice([2, 17, 53, 100]), chance.choice(ROW_LENGTHS)
    hypothesis.note(f"{signature}, {rows} rows of {columns}\n{source}")
    shapes = (rows, columns), (rows, columns), (columns,)
    inputs = [noise(*each, dtype=dtype, seed=seed) for seed, each in enumerate(shapes)]
    inputs[0][::3] = inputs[0][::3].round()  # ties
    wanted = chance.choice([(0, 1, 2), (0, 1, 2), (0,), (1, 2)])

    def results(*, interior):
        with tuning(interior=interior, optimise=chance.random() < 0.3):
            kernel = pg.Kernel(f"{source} // {interior}", signature)
            output = kernel(*inputs).numpy()
            dy = noise(*output.shape, dtype=dtype, seed=3)
            return kernel, dy, output, [g.numpy() for g in pg.grad(kernel, wanted)(*inputs, dy=dy)]

    (kernel, dy, output, gradients), (*_, tuned_output, tuned) = (
        results(interior=each) for each in (False, True)
    )
    assert tuned_output.tobytes() == output.tobytes()
    for got, expected in zip(tuned, gradients, strict=True):
        rounding = 2**10 * np.finfo(dtype).eps * (1 + np.abs(expected).max())
        np.testing.assert_allclose(got, expected, rtol=0, atol=rounding, equal_nan=False)
    if dtype == np.float64 and not batched and output.size * columns <= MOST_INTERPRETED:
        recorded = recorded_gradients(module_of(kernel, *inputs)[0], inputs, {}, dy)
        for got, at in zip(gradients, wanted, strict=True):
            np.testing.assert_allclose(got, recorded[at][0], rtol=1e-9, atol=1e-9)


@for_random_kernels
def test_sums_that_are_compared(chance):
    """Each row's extreme sum is found twice, so one element of each row must win."""
    signature, source = compared_sums(chance)
    rows, columns = chance.choice([(3, 9), (2, 70), (40, 16)])
    depth = chance.choice([5, 63, 64, 65, 128, 130, 300, 1100])
    dtype = chance.choice([np.float32, np.float32, np.float64])
    hypothesis.note(f"{signature}, {rows} x {depth} x {columns}\n{source}")
    x, m = noise(rows, depth, dtype=dtype), noise(columns, depth, dtype=dtype, seed=1)
    with tuning(interior=chance.random() < 0.3, optimise=chance.random() < 0.2):
        kernel = pg.Kernel(source, signature)
        output, gradient = kernel(x, m).numpy(), pg.grad(kernel)(x, m).numpy()
    assert output.any(axis=1).all()
    assert gradient.any(axis=1).all()
    if depth * columns <= 5000:
        winner = 0, np.abs(output[0]).argmax()
        assert kernel.trace(winner, x, m).output == output[winner]


@for_random_kernels
def test_extreme_ints_on_large_shapes(chance):
    """The kernels are linear and the numbers whole, so the gradient is checked exactly."""
    source, policy, length = extreme_ints(chance)
    hypothesis.note(f"{policy}, {length}\n{source}")
    kernel, generator = pg.Kernel(source, "X[N]", out_of_bounds=policy), np.random.default_rng(0)
    x, dy = generator.integers(1, 9, (2, length)).astype(np.float64)
    for each in (kernel, with_gradient_text(kernel, kernel.emit("gradient", x[:7]))):
        with pg.time_limit(20):
            assert np.vdot(pg.grad(each)(x, dy=dy), x) == np.vdot(dy, kernel(x))


def assert_same_output(kernel, inputs, tolerance):
    """Or the same error, to the letter. Returns whether there was an output."""
    module, interpreted = module_of(kernel, *inputs)
    expected, got = outcome(lambda: interpreted(module)), outcome(lambda: kernel(*inputs))
    if expected.ndim and tolerance:
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(got, expected)
    return bool(expected.ndim)


def assert_right_gradients(kernel, inputs, printed_for):
    kernels = [kernel]
    if printed_for:
        kernels += printed_unless_too_long(kernel, printed_for)
    directions = [noise(*x.shape, dtype=np.float64, seed=2 + n) for n, x in enumerate(inputs)]
    slopes, is_smooth = finite_differences(kernel, inputs, directions)
    # A zero in dy also has to silence whatever NaN its element holds.
    dy = np.where(is_smooth, noise(*slopes.shape, dtype=np.float64, seed=4), 0.0)
    uniforms = kernel._bind(inputs, {}).launch.uniforms
    recorded = recorded_gradients(module_of(kernel, *inputs)[0], inputs, uniforms, dy)

    for each in kernels:
        gradients = [g.numpy() for g in pg.grad(each, (0, 1))(*inputs, dy=dy)]
        for gradient, (expected, size) in zip(gradients, recorded, strict=True):
            known = np.isfinite(size)
            error = np.abs(gradient[known] - expected[known])
            assert np.all(error <= 1e-7 * (1 + size[known]))
        if all(np.isfinite(size).all() for _, size in recorded):
            terms = dy[is_smooth] * slopes[is_smooth]
            along = sum(np.vdot(g, v) for g, v in zip(gradients, directions, strict=True))
            assert abs(along - terms.sum()) <= 1e-4 * (1 + np.abs(terms).sum())


def assert_right_tangents(kernel, inputs, printed_for):
    """At some of the elements, as dual numbers are slow."""
    elements = list(np.ndindex(kernel(*inputs).shape))
    printed = printed_for and kernel.emit("tangent", *printed_for)
    some = elements[:: len(elements) // 10 + 1]
    if assert_right_to_the_second_order(kernel, inputs, (0, 1), some, printed=printed):
        hypothesis.event("a second derivative that is not 0")


def printed_unless_too_long(kernel, inputs):
    try:
        text = kernel.emit("gradient", *inputs)
    except pg.CompileError as error:
        hypothesis.event("too long to print")
        if "with its gradient printed" not in str(error):
            raise
        return []
    hypothesis.note(text)
    return [with_gradient_text(kernel, text)]


def finite_differences(kernel, inputs, directions):
    """Each output's slope, and whether steps of two sizes to either side all agree on it."""

    def moved(step):
        return kernel(*(x + step * v for x, v in zip(inputs, directions, strict=True)))

    here = moved(0.0).numpy()
    with np.errstate(all="ignore"):
        slopes = []
        for step in (1e-7, -1e-7, 3e-8, -3e-8):
            there = outcome(lambda step=step: moved(step))
            slopes.append((there - here) / step if there.ndim else here * np.nan)
        slope = np.mean(slopes, axis=0)
        agree = np.ptp(slopes, axis=0) <= 1e-5 * (1 + np.abs(slope))
        return slope, agree & np.isfinite(slope) & (np.abs(here) < 1e3)
