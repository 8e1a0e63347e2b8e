"""Buffers of ints, which never pass through a float."""

import os
from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from compiler.int_twins import assert_twins_agree
from compiler.splitting import EAGER, assert_as_unsplit
from compiler.stored_ints import CASES, kinds_giving_ints, program_of
from compiler.tuning import tuning
from playground.compiler import options
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Input, Interface
from playground.compiler.ir.interpreter import interpret
from playground.compiler.ir.program import Program, whole
from playground.compiler.ir.types import FLOAT, INT
from playground.compiler.ir.verifier import InvalidModuleError, verify, verify_program
from playground.compiler.passes import flatten
from playground.compiler.runtime.cpu.executable import Executable
from playground.kernel import cache
from playground.kernel.units import CompilationUnit
from support import noise


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", CASES)
def test_a_shared_int_is_stored_as_one(name, dtype):
    case, x = CASES[name], noise(19, 70, dtype=dtype)
    with options.using(EAGER):
        program = program_of(pg.Kernel(case.source), x)
    assert len(program.launches) > 1
    assert kinds_giving_ints(program) == case.kinds
    assert_as_unsplit(case.source, [x], EAGER)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ints_within_slices(dtype):
    source, x = CASES["an argmax past what a float32 holds"].source, noise(19, 70, dtype=dtype)
    source = source.replace("best % 8", "best % 8 + i")  # so that a slice needs its position
    assert_as_unsplit(source, [x], replace(EAGER, slices=(4,)))


@pytest.mark.parametrize(("largest_stage", "types"), [(19, {INT, FLOAT}), (18, {FLOAT})])
def test_a_read_at_an_argmax_is_proved_in_range_stored_or_not(largest_stage, types):
    with options.using(replace(EAGER, largest_stage=largest_stage)):
        program = program_of(pg.Kernel(CASES["an argmax"].source), noise(19, 70))
    module = program.launches[-1].module
    parts = walk.expressions(Ranges(module, whole_output(module)).module().main)
    reads = [each for each in parts if isinstance(each, tree.Read)]
    assert (program.is_split, program.failures) == (True, ())
    assert {(each.type, each.in_range) for each in reads} == {(each, True) for each in types}


def test_the_plan_counts_four_bytes_an_int():
    with options.using(EAGER):
        plan = pg.Kernel(CASES["an argmax"].source).emit("plan", noise(19, 70, dtype=np.float64))
    row = next(line for line in plan.splitlines() if line.split()[0] == "best")
    assert row.endswith(f" {19 * 4} B")


def of_ints(read, shape, output_shape):
    """A flat module from the ints N and the floats X to ints."""
    start = "ivec2 at = getOutputCoords(); int i = at.x, j = at.y;"
    source = f"void main() {{ {start} setOutput({read} + int(getXAtOutCoords())); }}"
    sections = (pg.Kernel(source, "N[A, B], X[R, C] -> [R, C]")._definition.texts.forward,)
    inputs = Input("N", shape, type=INT), Input("X", output_shape)
    interface = Interface(inputs, output_shape, out_of_bounds="clamp", output_type=INT)
    return flatten(cache.checked(CompilationUnit(sections, interface)))


@pytest.mark.parametrize("dtype", [np.dtype(np.float32), np.dtype(np.float64)])
@pytest.mark.parametrize(
    ("read", "shape", "output_shape"),
    [
        ("getNAtOutCoords()", (5, 70), (5, 70)),
        ("getN(i - 1, j + 1)", (5, 70), (5, 70)),
        ("getN(j, i)", (45, 40), (40, 45)),
        ("getN(i, 2 - j)", (100, 3), (100, 3)),
    ],
)
def test_an_int_input_and_output_beside_floats(read, shape, output_shape, dtype):
    module = of_ints(read, shape, output_shape)
    ints = np.random.default_rng(0).integers(-(2**31), 2**31, shape, np.int32)
    inputs = [ints, 9 * noise(*output_shape, dtype=dtype)]
    expected = interpret(module, inputs, {}, dtype)
    assert (expected != expected.astype(np.float32)).any()
    with tuning(interior=True, optimise=False):
        actual = Executable(module, dtype).run(inputs, {})
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_the_verifier_refuses_a_mismatch():
    module = of_ints("getN(i, j)", (2, 3), (2, 3))
    ints, floats = module.interface.inputs
    verify(module)
    for change, problem in [
        ({"output_type": FLOAT}, "the output's type is off"),
        ({"inputs": (replace(ints, type=FLOAT), floats)}, "a read's type is not its input's"),
        ({"adds_to": ("N",)}, "an int has no gradient"),
    ]:
        with pytest.raises(InvalidModuleError, match=problem):
            verify(replace(module, interface=replace(module.interface, **change)))
    first, second = whole(module, "made"), whole(module, "result")
    verify_program(Program((first, second.reading("made", "N")), ("result",)))
    with pytest.raises(InvalidModuleError, match="a buffer has two types"):
        verify_program(Program((first, second.reading("made", "X")), ("result",)))


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_KERNELS", "4"))))
@pytest.mark.parametrize("kind", ["row_loops", "maps", "scans"])
def test_ints_in_any_layout_and_beside_a_gradient(kind, seed):
    assert_twins_agree(kind, seed)
