"""Holds a kernel with named outputs to the interpreter, and its gradient to finite differences."""

import re

import numpy as np

import playground as pg
from playground.compiler.ir.interpreter import interpret
from playground.kernel import cache
from support import noise


def interpreted(kernel, inputs):
    """Its outputs, an item and a section at a time; or the words of the error."""
    call = kernel._bind(inputs, {})
    (arrays, dtype), batch = call.launch.converted(call.arrays), call.bound.batch
    found = {}
    for at, run, earlier in call.launch.sections.values():
        pairs = zip(
            run.unit.interface.given, [*arrays, *map(found.get, earlier.values())], strict=True
        )
        operands, module, items = list(pairs), cache.checked(run.unit), []
        for item in np.ndindex(batch):
            own = [array[item] if each.batched else array for each, array in operands]
            try:
                items.append(interpret(module, own, call.launch.uniforms, dtype))
            except pg.OutOfBoundsError as error:  # which knows nothing of the batch
                prefix = "".join(f"{each}, " for each in item)
                return re.sub(r"(first at [a-z ]+\[)", rf"\g<1>{prefix}", str(error)).replace(
                    ", ]", "]"
                )
        found[at] = np.reshape(items, batch + items[0].shape)
    return [found[at] for at in sorted(found)]


def outputs(kernel, inputs):
    found = kernel(*inputs)
    return list(found) if isinstance(found, tuple) else [found]


def assert_as_interpreted(kernel, inputs, expected, device="cpu"):
    """To the last bits, as the interpreter has NumPy's elementary functions. Gives the outputs."""
    try:
        found = [x.numpy() for x in outputs(kernel, [pg.tensor(x, device=device) for x in inputs])]
    except pg.OutOfBoundsError as error:
        found = str(error)
    if isinstance(expected, str) or isinstance(found, str):
        assert found == expected
        return None
    for got, wanted in zip(found, expected, strict=True):
        rounding = 64 * np.finfo(got.dtype).eps if got.dtype.kind == "f" else 0
        scale = 1 + np.abs(wanted, dtype=float).max()
        np.testing.assert_allclose(got, wanted, rtol=0, atol=rounding * scale, strict=True)
    return found


def assert_gradients_are_slopes(kernel, inputs, used=None, device="cpu"):
    """Along one direction, of the `used` outputs, in float64."""
    floats = tuple(at for at, each in enumerate(inputs) if each.dtype.kind == "f")
    inputs = [x.astype(np.float64) if at in floats else x for at, x in enumerate(inputs)]
    along = [noise(*x.shape, dtype=np.float64, seed=9 + at) for at, x in enumerate(inputs)]

    def loss(*given):
        found = enumerate(outputs(kernel, given))
        return sum(
            pg.sum(x * pg.tensor(noise(*x.shape, dtype=np.float64, seed=at), device=x.device))
            for at, x in found
            if x.dtype.kind == "f" and (used is None or at in used)
        )

    def moved(step):
        return [x + step * along[at] if at in floats else x for at, x in enumerate(inputs)]

    gradients = pg.grad(loss, floats)(*(pg.tensor(each, device=device) for each in inputs))
    terms = [each.numpy() * along[at] for each, at in zip(gradients, floats, strict=True)]
    slope = (loss(*moved(1e-7)) - loss(*moved(-1e-7))).item() / 2e-7
    size = sum(np.abs(each).sum() for each in terms)
    assert abs(sum(map(np.sum, terms)) - slope) <= 1e-5 * (1 + size)
