"""Work that sections share is done once, and nothing else changes."""

import math
import os
import random
from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from compiler.random_outputs import random_outputs
from compiler.section_trials import assert_as_interpreted, assert_gradients_are_slopes, interpreted
from compiler.sharing_kernels import ATTENTION, LAYER_NORM, LOSS, MARCH
from compiler.splitting import EAGER, UNSPLIT
from cuda.both import assert_close
from playground.compiler import options, pipeline
from playground.compiler.analysis.cost import launch_work
from playground.compiler.ir import tree, walk
from playground.kernel import cache, sharing
from support import noise

COUNT, SEED = int(os.environ.get("RANDOM_KERNELS", "10")), int(os.environ.get("RANDOM_SEED", "0"))
FLOAT32 = np.dtype(np.float32)


def zeros(*shape, dtype=np.float32):
    return pg.zeros(shape, dtype=dtype)


def joint_program(source, inputs, *, of_gradients=False):
    launch = pg.Kernel(source)._bind(inputs, {}).launch
    floats = [at for at, each in enumerate(inputs) if each.dtype.kind == "f"]
    joint = (
        launch.joint_vjp(range(len(launch.sections)), floats) if of_gradients else launch.joint()
    )
    return joint and sharing.planned(joint, launch.bound.batch, FLOAT32, "cpu")


def work(program, items):
    pairs = zip(program.launches, program.repeats(items), strict=True)
    return sum(launch_work(each) * repeats for each, repeats in pairs)


def loops_on_line(program, line):
    """How many of its launches have a loop from that line."""
    statements = (walk.statements(each.module.main) for each in program.launches)
    return sum(any(type(s) is tree.Loop and s.span.line == line for s in own) for own in statements)


@pytest.mark.parametrize("seed", range(SEED, SEED + COUNT))
@pytest.mark.sweep
def test_random_sections(seed):
    case, rng = random_outputs(seed), random.Random(seed)
    kernel, inputs = pg.Kernel(case.source), case.inputs(np.float64)
    expected = interpreted(kernel, inputs)
    with options.using(UNSPLIT):
        apart = assert_as_interpreted(kernel, inputs, expected)
    slices = rng.choice([None, (2,), (1, 3) if case.batch else (3,)])
    with options.using(replace(EAGER, slices=slices)):
        together = assert_as_interpreted(kernel, inputs, expected)
        if apart:
            for found, wanted in zip(together, apart, strict=True):
                np.testing.assert_array_equal(found, wanted)
            assert_gradients_are_slopes(kernel, inputs, rng.choice([None, None, (0, 2), (0, 1)]))


def test_most_random_sections_do_run_together():
    with options.using(EAGER):
        cases = map(random_outputs, range(12))
        assert sum(bool(joint_program(e.source, e.inputs(np.float32))) for e in cases) >= 8


@pytest.mark.parametrize(
    ("source", "shapes", "lines"),
    [
        (LAYER_NORM, [(512, 512), (512,)], [2, 5]),
        (LOSS, [(4096, 512), (4096,)], [5]),
        (MARCH, [(512, 512)], [4]),
    ],
)
def test_a_loop_of_several_sections_runs_once(source, shapes, lines):
    inputs = [zeros(*each, dtype=np.int32 if each == (4096,) else np.float32) for each in shapes]
    program = joint_program(source, inputs)
    assert [loops_on_line(program, each) for each in lines] == [1] * len(lines)
    plan = pg.Kernel(source).emit("plan", *inputs)
    assert (plan.count("The outputs together"), plan.count("The gradient of")) == (1, 1)


@pytest.mark.parametrize("of_gradients", [False, True])
def test_attention_gives_its_log_sum_exp_for_next_to_nothing(of_gradients):
    inputs = [zeros(2, 4096, 64)] * 3
    program = joint_program(ATTENTION, inputs, of_gradients=of_gradients)
    alone = pg.Kernel(ATTENTION)._bind(inputs, {}).launch.sections["O"].run.unit
    alone = cache.planned(alone, ("Q", "K", "V") * of_gradients, (2,), FLOAT32, "cpu")
    assert work(program, 2) < 1.25 * work(alone, 2)
    assert max(math.prod(e.module.interface.written) for e in program.launches) <= 4096**2 / 8


def test_sections_run_apart_if_together_they_could_not_be_sliced():
    helpers, lse, output = ATTENTION.split("#pragma output")
    source = "#pragma output".join([helpers, output, lse.replace("Coords()", "Coords().x")])
    source = source.replace("Lse[..., T]", "Lse[..., T - 1, 2]")
    assert joint_program(source, [zeros(256, 64)] * 3)
    assert not joint_program(source, [zeros(8192, 64)] * 3)


def test_sections_with_nothing_in_common_run_apart():
    source = LOSS.replace("logSumExp(r) - ", "")
    assert not joint_program(source, [zeros(4096, 512), zeros(4096, dtype=np.int32)])


def test_a_small_run_looks_for_nothing(monkeypatch):
    monkeypatch.delattr(pipeline, "together")
    gradient = pg.grad(lambda x: pg.Kernel(LAYER_NORM)(x, np.ones(8, np.float32))[1:])(noise(4, 8))
    assert gradient.shape == (4, 8)


def test_the_first_section_to_fail_says_so():
    labels = np.arange(9) % 4
    labels[[5, 7]] = 4
    with options.using(EAGER):
        assert joint_program(LOSS, [noise(9, 4), labels]).failures
        with pytest.raises(pg.OutOfBoundsError, match=r"X\[5, 4\].*element \[5\]"):
            pg.Kernel(LOSS)(noise(9, 4), labels)


def test_a_loop_that_no_output_needs_still_runs_into_the_time_limit():
    endless = "float x = getX(r, 0); while (x == x) x += 1.0; setOutput(logSumExp(r) -"
    kernel = pg.Kernel(LOSS.replace("setOutput(logSumExp(r) -", endless))
    with options.using(EAGER), pytest.raises(pg.TimeLimitError), pg.time_limit(0.05):
        kernel(noise(9, 4), [0] * 9)


def test_the_joint_gradient_has_derivatives_of_its_own():
    kernel = pg.Kernel(LAYER_NORM)
    x, w, v = (noise(*s, dtype=np.float64, seed=n) for n, s in enumerate([(3, 5), (5,), (3, 5)]))
    gradient = pg.grad(lambda x, w: [pg.sin(each) for each in kernel(x, w)])

    def second_derivatives():
        by_reverse = pg.grad(lambda x, w: gradient(x, w) * v, (0, 1))(x, w)
        return *by_reverse, pg.jvp(gradient, (x, w), (v, w))[1], pg.function(gradient)(x, w)

    with options.using(UNSPLIT):
        expected = second_derivatives()
    with options.using(EAGER):
        assert joint_program(LAYER_NORM, [x, w], of_gradients=True)
        for found, wanted in zip(second_derivatives(), expected, strict=True):
            assert_close(found, wanted)
