"""Runs one call with code that takes its sizes at run time, and with code for just those sizes."""

import contextlib
import math
import random
from dataclasses import replace
from unittest import mock

import numpy as np

import playground as pg
from compiler.random_kernels import SIGNATURE, Writer, affine_kernel, extreme_ints, row_kernel
from compiler.stage_trials import Trial
from compiler.tuning import PLAIN, TUNED, full_of_nan, scratch_full_of_nan
from playground.compiler import options, pipeline
from playground.compiler.runtime import cpu, cuda
from playground.compiler.runtime.cpu import allocation
from support import noise


def at_run_time(chosen):
    return replace(chosen, values_before_run_time_size=-1, seconds_before_exact_sizes=math.inf)


def exact(chosen):
    return replace(chosen, values_before_run_time_size=math.inf)


def without_classes(chosen):
    return replace(chosen, shortest_run_time_size=math.inf)


@contextlib.contextmanager
def counting_compiles():
    """Gives a list, which gets an entry for each module that is lowered, planned or compiled."""
    made = []

    def counted(owner, name):
        original = getattr(owner, name)
        return mock.patch.object(owner, name, lambda *a: (made.append(name), original(*a))[1])

    with contextlib.ExitStack() as stack:
        for name in ("lowered", "in_stages", "together", "unsplit"):
            stack.enter_context(counted(pipeline, name))
        for back_end in (cpu.BackEnd, cuda.BackEnd):
            stack.enter_context(counted(back_end, "executable"))
        yield made


def results(function, inputs, chosen, device="cpu", **named):
    """The outputs and the floats' gradients; or else the words of the error."""
    with options.using(chosen), pg.device(device):
        tensors = [pg.tensor(each) for each in inputs]
        floats = [each for each in tensors if each.dtype.kind == "f"]
        try:
            with pg.Tape() as tape:
                tape.watch(floats)
                outputs = function(*tensors, **named)
                outputs = outputs if isinstance(outputs, tuple) else (outputs,)
                total = sum(
                    pg.sum(each * noise(*each.shape, dtype=each.dtype, seed=5))
                    for each in outputs
                    if each.dtype.kind == "f"
                )
            gradients = tape.gradient(total, floats) if floats else []
        except pg.KernelError as error:
            return str(error), []
    return [each.numpy() for each in outputs], [each.numpy() for each in gradients]


def assert_same_bits(first, second):
    if isinstance(first, str) or isinstance(second, str):
        assert first == second
        return
    for a, b in zip(first, second, strict=True):
        np.testing.assert_array_equal(a, b, strict=True)
        np.testing.assert_array_equal(np.signbit(a) | (a != a), np.signbit(b) | (b != b))


def assert_alike_both_ways(function, inputs, chosen, device="cpu", **named):
    """Code that knows of no classes must give those outputs too, and gradients but for rounding."""
    generic, own, plain = (
        results(function, inputs, way(chosen), device, **named)
        for way in (at_run_time, exact, without_classes)
    )
    assert_same_bits(generic[0], plain[0])
    assert_same_bits(generic[0], own[0])
    assert_same_bits(generic[1], own[1])
    for got, expected in zip(generic[1], plain[1], strict=True):
        known = np.isfinite(expected)
        rounding = 2**13 * np.finfo(got.dtype).eps * np.abs(expected[known]).max(initial=1)
        np.testing.assert_allclose(got[known], expected[known], rtol=0, atol=rounding)


def compiles_at(lengths, call):
    """The lengths at which anything was compiled."""
    found = []
    for length in lengths:
        with counting_compiles() as made:
            call(length)
        found += [length] * bool(made)
    return found


def assert_one_code_serves(function, inputs_of, chosen, device="cpu"):
    chosen = replace(chosen, runs_before_tuning=math.inf, seconds_before_tuning=math.inf)

    def call(length):
        outputs, _ = results(function, inputs_of(length), at_run_time(chosen), device)
        assert not isinstance(outputs, str)

    assert compiles_at([45, 35, 63, 50], call) == [45]
    assert_alike_both_ways(function, inputs_of(39), chosen, device)


def in_same_classes(shapes, chance, shortest):
    """Other shapes, whose equal sizes are equal."""

    def other(size):
        longest = 1 << (size - 1).bit_length()
        return chance.randint(longest // 2 + 1, longest) if size >= shortest else size

    new = {size: other(size) for shape in shapes for size in shape}
    return [tuple(map(new.get, shape)) for shape in shapes]


def _in_stages(chance, large_share):
    trial = Trial(chance.getrandbits(32), large_share)
    trial.draw()
    return trial.kernel, trial.case.shapes, trial.options, str(trial)


def _unsplit(chance):
    rows, columns = chance.randint(1, 20), chance.choice([3, 6, 11, 19, 37, 75, 150])
    policy, shapes = chance.choice(["raise", "zero", "clamp"]), [(rows, columns), (columns,)]
    match chance.randrange(4):
        case 0:
            signature, source = SIGNATURE, Writer(chance, rounded=True, size=1).kernel()
        case 1:
            signature, source = row_kernel(chance, batched=chance.random() < 0.5)
            shapes.insert(0, shapes[0])
        case 2:
            signature, source, policy = affine_kernel(chance)
            shapes[1] = (chance.randint(1, 7),)
        case _:
            source, policy, length = extreme_ints(chance)
            signature, shapes = "X[N]", [(min(length, 3000),)]
    chosen = replace(chance.choice([PLAIN, TUNED]), least_work_to_split=math.inf)
    words = f"{signature}, {policy}, {chosen is not PLAIN}\n{source}"
    return pg.Kernel(source, signature, out_of_bounds=policy), shapes, chosen, words


def try_random_kernel(seed, device="cpu", large_share=0):
    chance = random.Random(seed)
    kernel, shapes, chosen, words = (
        _in_stages(chance, large_share) if seed % 3 else _unsplit(chance)
    )
    if chance.random() < 0.3:
        tuned = {name: vars(TUNED)[name] for name in ("least_elements_to_tune", "chunks_wanted")}
        chosen = replace(chosen, **tuned)
    chosen = replace(chosen, shortest_run_time_size=(shortest := chance.choice([3, 3, 5, 9])))
    dtype = chance.choice([np.float32, np.float32, np.float64])
    print(words, dtype, shortest)
    with mock.patch.multiple(allocation, empty=full_of_nan, scratch=scratch_full_of_nan):
        for own in (shapes, in_same_classes(shapes, chance, shortest)):
            print(own)
            inputs = [noise(*each, dtype=dtype, seed=at) for at, each in enumerate(own)]
            if len(own) == 1:  # `extreme_ints` has endless loops for negative elements
                inputs = list(map(np.abs, inputs))
            assert_alike_both_ways(kernel, inputs, chosen, device)
