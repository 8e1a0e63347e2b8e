"""However an op is spelled, it runs at its algorithm's cost and keeps its results."""

import functools
import os

import pytest

import playground as pg
from compiler.cousins import REAL_OPS
from compiler.splitting import (
    EAGER,
    assert_as_unsplit,
    assert_as_unsplit_to_the_second_order,
    inputs_of,
    planned,
    shapes_of,
)
from playground.compiler import options
from playground.compiler.options import Options

GROWTH = 4
# The slower tests take a sample, unless EVERY_NTH_OP=1.
SAMPLE = list(REAL_OPS)[:: int(os.environ.get("EVERY_NTH_OP", "3"))]


# Those whose tangents have loops or terms of a kind that they themselves do not.
NEW_IN_A_TANGENT = [
    *("a segment maximum", "a segment's log-sum-exp"),
    *("a one-hot product", "a pick that may be past the loop"),
]
TANGENTS = dict.fromkeys([*NEW_IN_A_TANGENT, *SAMPLE[:: 1 if "EVERY_NTH_OP" in os.environ else 30]])


@functools.cache
def works(name, times, slices, *, of_tangent=False):
    """Of the output, and of all gradients."""
    source, sizes, grown, power = REAL_OPS[name]
    first = [None, 8191, 1023, 131][power]
    shapes = shapes_of(source, {each: first * times if each in grown else 48 for each in sizes})
    kernel, inputs = pg.Kernel(source), list(map(pg.zeros, shapes))
    with options.using(Options(least_work_to_split=0, least_work_for_a_stage=0, slices=slices)):
        return [planned(kernel, inputs, w, of_tangent=of_tangent).work for w in ((), kernel.inputs)]


@pytest.mark.parametrize("name", REAL_OPS)
@pytest.mark.sweep
def test_work_grows_as_the_algorithm_s_does(name):
    for small, large in zip(works(name, 1, ()), works(name, GROWTH, ()), strict=True):
        assert large <= 1.3 * GROWTH ** REAL_OPS[name].power * small


@pytest.mark.parametrize("name", TANGENTS)
def test_a_tangent_and_its_gradient_take_work_in_proportion(name):
    own, tangents = (sum(works(name, GROWTH, (), of_tangent=each)) for each in (False, True))
    assert tangents <= 6 * own


@pytest.mark.parametrize("name", TANGENTS)
def test_second_derivatives_are_those_of_the_unsplit_kernel(name):
    source, sizes, *_ = REAL_OPS[name]
    assert_as_unsplit_to_the_second_order(pg.Kernel(source), inputs_of(source, sizes), EAGER)


@pytest.mark.parametrize("name", SAMPLE)
@pytest.mark.sweep
def test_slices_at_most_double_the_work(name):
    for whole, placed in zip(works(name, GROWTH, ()), works(name, GROWTH, None), strict=True):
        assert placed <= 2 * whole


@pytest.mark.parametrize("name", SAMPLE)
@pytest.mark.sweep
def test_results_are_those_of_the_unsplit_kernel(name):
    source, sizes, *_ = REAL_OPS[name]
    assert_as_unsplit(source, inputs_of(source, sizes), EAGER)
