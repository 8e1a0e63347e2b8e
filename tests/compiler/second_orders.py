"""Holds a kernel's JVP and second derivatives, in float64, to dual numbers."""

import numpy as np

import playground as pg
from compiler.duals import Moving, part
from support import module_of, noise

_TOLERANCE = 1e-8  # of the largest number on the way


def directions_for(inputs, wanted, seed):
    """None holds an input still. Some elements do not move, which tries the rule for zeros."""
    return [
        noise(*x.shape, dtype=x.dtype, seed=seed + at) * (noise(*x.shape, seed=seed + 5) < 1)
        if at in wanted
        else None
        for at, x in enumerate(inputs)
    ]


def tangent_of(f, direction):
    return lambda *inputs: pg.jvp(f, inputs, direction)[1]


def hessian_times(kernel, inputs, wanted, direction, dy):
    gradient = pg.grad(kernel, wanted)
    return [x.numpy() for x in tangent_of(lambda *own: gradient(*own, dy=dy), direction)(*inputs)]


def assert_right_to_the_second_order(
    kernel, inputs, wanted, elements=None, like=None, printed=None
):
    """At these elements of the output, or at all. Returns how many second derivatives were not 0.

    The oracle runs the kernel `like`, if there is one. `printed` is the text of a tangent.
    """
    u, v = (directions_for(inputs, wanted, seed) for seed in (20, 30))
    tensors = [pg.tensor(each) for each in inputs]
    firsts = [tangent_of(kernel, u)(*tensors).numpy()]
    if printed:
        dense = (np.zeros_like(x) if own is None else own for x, own in zip(inputs, u, strict=True))
        firsts.append(pg.Kernel(printed)(*tensors, *dense).numpy())
    second = tangent_of(tangent_of(kernel, u), v)(*tensors).numpy()
    dy, total, allowed, bent = np.zeros_like(second), 0.0, 0.0, 0
    for at in np.ndindex(second.shape) if elements is None else elements:
        dual, size = _dual_at(like or kernel, inputs, at, (u, v))
        error = _TOLERANCE * (1 + size)
        if np.isfinite(expected := part(dual, [0])):
            assert all(abs(each[at] - expected) <= error for each in firsts), (at, expected)
        if np.isfinite(expected := part(dual, [0, 1])):
            assert abs(second[at] - expected) <= error, (at, expected)
            if size < 1e8:  # or its rounding would hide the other elements' terms
                dy[at] = 1 + sum(at) % 3
                total, allowed = total + dy[at] * expected, allowed + dy[at] * error
                bent += abs(expected) > error
    products = zip(hessian_times(kernel, tensors, wanted, u, dy), wanted, strict=True)
    assert abs(sum(np.vdot(product, v[at]) for product, at in products) - total) <= allowed
    return bent


def _dual_at(kernel, inputs, at, directions):
    module, call = module_of(kernel, *inputs)[0], kernel._bind(inputs, {})
    item, own = at[: len(call.bound.batch)], at[len(call.bound.batch) :]

    def of_item(arrays):
        pairs = zip(module.interface.inputs, arrays, strict=True)
        return {each.name: x[item * each.batched] for each, x in pairs if x is not None}

    run = Moving(module, [*of_item(inputs).values()], call.launch.uniforms, np.float64, own)
    return run.along([of_item(each) for each in directions])
