"""Gathers, interpreted, against the gradients that the oracle records."""

import os
import random

import numpy as np
import pytest

import playground as pg
from compiler.oracle import recorded_gradients
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.derive.adjoint import derive_adjoint
from playground.compiler.derive.gather import as_any_gather, as_gather, sizes_of
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interpreter import interpret
from playground.compiler.ir.verifier import verify
from playground.compiler.passes import flatten
from playground.compiler.passes.history import lower_history
from playground.kernel import cache
from support import noise

SEEDS = range(int(os.environ.get("RANDOM_KERNELS", "25")))


def flat(shape, output, code, policy="zero"):
    """`code` adds to `y`, from X and the coordinates `i` and `j`."""
    at = "int i = getOutputCoords();" if len(output) == 1 else "ivec2 at = getOutputCoords();"
    at += "int i = at.x, j = at.y;" * (len(output) > 1)
    source = f"uniform int shift = 1; void main() {{ {at} float y = 1.0; {code} setOutput(y); }}"
    kernel = pg.Kernel(source, f"X{shape} -> {output}", out_of_bounds=policy)
    bound = kernel._bind([np.zeros(shape, np.float32)], {}).bound
    return flatten(cache.checked(kernel._definition.forward(bound)))


def solved(module):
    adjoint = derive_adjoint(module, ("X",))
    return as_gather(adjoint, sizes_of(adjoint.interface), {})


def searched(module):
    return as_any_gather(lower_history(derive_adjoint(module, ("X",)), 64))


def assert_right(module, *gathers, about=""):
    x = noise(*module.interface.input("X").shape, dtype=np.float64)
    dy = noise(*module.interface.output_shape, dtype=np.float64, seed=1)
    ((expected, _),) = recorded_gradients(module, [x], {"shift": [1]}, dy)
    for each in gathers:
        verify(each)
        found = interpret(each, [x, dy, dy], {"shift": [1]}, np.float64)
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9, err_msg=about)


def trips(gather):
    """The most of each loop, in the order of the code."""
    ranges = Ranges(gather, whole_output(gather))
    loops = [s for s in walk.statements(ranges.block(gather.main)) if isinstance(s, tree.Loop)]
    return [ranges.most_trips(each) for each in loops]


def over(count, statement, counter="k"):
    return f"for (int {counter} = 0; {counter} < {count}; {counter}++) {statement}"


@pytest.mark.parametrize(
    ("shape", "output", "code", "fewest"),
    [
        ([5], [3, 5], "y = sin(getX(j));", [3]),
        ([5], [19], "y = sin(getX(i / 4));", [4]),
        ([4], [19], "y = sin(getX(i % 4));", [5]),
        ([4, 5], [19], "y = sin(getX(i / 5, i % 5));", []),
        ([2, 3, 4], [24], "y = getX(i / 12, i / 4 % 3, i % 4);", []),
        ([4, 5], [2], over(20, "y += sin(getX(k / 5, k % 5));"), [2]),
        ([30], [4], over(8, "y += sin(getX(8 * i + k));"), []),
        ([30], [4, 8], "y = sin(getX(8 * i + j));", []),
        ([24], [3], over(2, over(4, "y += getX(8 * i + 4 * k + n);", "n")), []),
        ([24], [24], over(4, "y += sin(getX(i / 4 * 4 + k));"), [4]),
        ([24], [24], "for (int k = i / 4 * 4; k < i / 4 * 4 + 4; k++) y += getX(k);", [4]),
        ([20], [10], over(3, "y += sin(getX(2 * i + k - 1));"), [3]),
        ([60], [8], over(12, "y += sin(getX(6 * i + k - 3));"), [2]),
        ([20], [20], over(3, "y += sin(getX(i + 4 * k - 4));"), [3]),
        ([20], [20], "for (int k = 4; k >= -4; k -= 4) y += sin(getX(i + k));", [3]),
        ([20], [2], over(19, "y += sin(getX(i + k));"), [2]),
        ([9], [9], "y = sin(getX((i + 4) % 9));", []),
        ([9], [18], over(4, "if (i - k >= 0 && (i - k) % 2 == 0) y += getX((i - k) / 2);"), [4]),
        ([9], [9], "for (int k = max(i - 2, 0); k <= min(i + 1, 8); k++) y += getX(k);", [4]),
        ([9, 9], [9], "for (int k = 0; k <= i; k++) y += sin(getX(i, k));", []),
        ([9], [9], over(9, "y += k == i ? getX(k) : 0.0;"), []),
    ],
)
def test_what_is_solved_takes_the_fewest_trips(shape, output, code, fewest):
    module = flat(shape, output, code)
    gather = solved(module)
    assert_right(module, gather)
    assert trips(gather) == fewest


@pytest.mark.parametrize(
    "loop", ["for (int k = 0; k <= i; k++)", "for (int k = 0; k < 12; k++) if (k <= i)"]
)
def test_a_triangle_is_the_bound_of_a_loop(loop):
    module = flat([12, 2], [12, 2], f"{loop} y += sin(getX(k, j));")
    assert_right(module, gather := solved(module))
    (only,) = (each for each in walk.statements(gather.main) if isinstance(each, tree.Loop))
    assert only.counter.value == tree.Coordinate(0)


@pytest.mark.parametrize(
    ("policy", "code", "most"),
    [
        ("clamp", "y = getX(i - 1) + getX(i + 1);", 4),
        ("clamp", "y = getX(int(floor((float(i) + 0.5) * (1013.0 / 2741.0) - 0.5)));", 12),
        ("zero", "y = getX(abs(i - 2));", 5),
        ("zero", "for (int k = i - 2; k <= i; k++) y *= getX(k);", 3),
        ("zero", "for (int k = i; k < 2; k++) y *= getX(k * k);", 2),
        ("clamp", "y = getX(i / 2) * getX((i + 1) / 2) * getX(i / 2 - 1);", 4),
    ],
)
def test_a_search_stays_near_its_element_on_a_long_axis(policy, code, most):
    assert trips(searched(flat([10**5], [10**5], code, policy)))[0] <= most


def index(chance, depth):
    if not depth:
        return chance.choice(["i", "j", "j", "(j + k)", "(i - k)", "k", "(3 * i + j)", "shift"])
    a, b, n = index(chance, depth - 1), index(chance, 0), chance.randint(1, 4)
    exact = [*(f"({a} {symbol} {n})" for symbol in "+-*//%%"), f"({n} * {a} + {b})", f"(9 - {a})"]
    others = [
        f"({a} {chance.choice('+-*/%')} {b})",
        f"abs({a} - {n})",
        f"clamp({a}, {n}, 11 - {n})",
        f"{chance.choice(['min', 'max'])}({a}, {b})",
        f"({b} > {n} ? {a} : {n})",
        f"int({chance.choice(['', 'floor', 'ceil'])}(float({a}) * {chance.uniform(-2, 2):.1f}))",
        f"round(float({a}) / float({b} + 1))",
    ]
    return chance.choice(chance.choice([exact, exact, others]))


def random_code(chance):
    pick, first, last = chance.choice, index(chance, 1), index(chance, 1)
    first, last = (each.replace("k", "2") for each in (first, last))
    loop = pick(
        [
            *(f"k = {pick([0, 0, -1, 2])}; k < {pick([1, 2, 3, 11])}; k++" for _ in range(4)),
            *("k = 2; k >= 0; k -= 2", "k = i; k < 2; k++", "k = 0; k <= j; k++"),
            f"k = clamp({first}, -2, 9); k < min({last}, 6); k += {pick([1, 1, 2])}",
            f"k = {first}; k < {first} + 3; k++",
            f"k = min({first}, 4); k > max({last}, 0); k -= {pick([1, 1, 3])}",
        ]
    )
    tests = [f"{index(chance, 1)} {pick(['<', '<=', '>=', '>', '==', '!='])} {index(chance, 0)}"]
    reads = [f"getX({index(chance, pick([0, 1]))}, {index(chance, pick([1, 2]))})" for _ in "ab"]
    step = pick(["y += sin({0});", "y += sin({0});", "y += {0} * {1};", "y *= 2.0 + {0};"])
    return f"for (int {loop}) if ({pick([*tests, 'true'])}) {step.format(*reads)}"


@pytest.mark.parametrize("seed", SEEDS)
def test_no_term_is_missed_or_counted_twice(seed):
    chance = random.Random(seed)
    code, policy = random_code(chance), chance.choice(["zero", "zero", "clamp"])
    shape, output = (chance.choice([[2, 11], [3, 9], [1, 12], [12, 2]]) for _ in range(2))
    module = flat(shape, output, code, policy)
    gathers = filter(None, [solved(module), searched(module)])
    assert_right(module, *gathers, about=f"{shape} -> {output}, {policy}: {code}")
