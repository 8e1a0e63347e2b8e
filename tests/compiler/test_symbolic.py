"""Run-time sizes: their arithmetic and their bounds, against ints; and random kernels with them."""

import itertools
import math
import operator
import os
import random

import pytest

from compiler.lengths import try_random_kernel
from playground.compiler.ir import symbolic
from playground.compiler.ir.symbolic import NotConstantError, Size, Symbol, least, most, value_at

T, S = SYMBOLS = Symbol.numbered(1, 9, 16), Symbol.numbered(2, 3, 6)
RUNS = [{T.name: (t,), S.name: (s,)} for t, s in itertools.product(range(9, 17), range(3, 7))]
OPERATIONS = [operator.add, operator.sub, operator.mul, symbolic.lesser, symbolic.greater]
DIVISIONS = [operator.floordiv, operator.mod, symbolic.ceil_div, symbolic.truncated]


def drawn(chance, depth):
    """A size, and what ints give in each run."""
    if not depth:
        leaf = chance.choice([Size.of(T), Size.of(T), Size.of(S), chance.randint(-9, 20)])
        return leaf, [value_at(leaf, each) for each in RUNS]
    (a, first), (b, second) = (drawn(chance, chance.randrange(depth)) for _ in range(2))
    operation = chance.choice(OPERATIONS + DIVISIONS * (least(b) > 0))
    return operation(a, b), list(map(operation, first, second))


@pytest.mark.parametrize("seed", range(4))
def test_arithmetic_and_bounds_are_those_of_ints(seed):
    chance = random.Random(seed)
    for _ in range(150):
        (size, numbers), (other, others) = drawn(chance, 3), drawn(chance, 2)
        assert [value_at(size, each) for each in RUNS] == numbers
        assert least(size) <= min(numbers) <= max(numbers) <= most(size)
        half_known = symbolic.substituted(size, {S: 6})
        assert [value_at(half_known, each) for each in RUNS[3::4]] == numbers[3::4]
        for compare in (operator.lt, operator.le, operator.gt, operator.ge):
            verdicts = list(map(compare, numbers, others))
            assert symbolic.surely(compare(size, other)) <= all(verdicts)
            assert symbolic.possibly(compare(size, other)) >= any(verdicts)


def test_what_the_schedules_need_is_proved():
    t, s = map(Size.of, SYMBOLS)
    assert symbolic.surely((symbolic.ceil_div(t, 4) - 1) * 4 < t)
    assert (t * s - 1) // s == t - 1
    assert (t - 2) * s // (t - 2) == s
    assert symbolic.lesser(t, t * s) is t


@pytest.mark.parametrize(
    "use",
    [int, float, range, math.ceil, lambda n: n / 2, lambda n: 0.5 * n, lambda n: [0] * n,
     lambda n: min(n, 12), lambda n: 1 if n > 12 else 0, lambda n: [1] * (n > 12)],
)  # fmt: skip
def test_a_size_never_passes_for_one_number(use):
    with pytest.raises(NotConstantError) as caught:
        use(Size.of(T) + 1)
    assert caught.value.symbols == {T}


FIRST = int(os.environ.get("RANDOM_SEED", "0"))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + int(os.environ.get("RANDOM_KERNELS", "9"))))
@pytest.mark.sweep
def test_random_kernels_have_the_same_bits_both_ways(seed):
    try_random_kernel(seed)
