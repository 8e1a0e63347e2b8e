"""A random kernel of floats, against its twin that reads ints and gives the bits of its output."""

import math
import random
import re
from dataclasses import replace

import numpy as np

import playground as pg
from compiler import random_accesses
from compiler.splitting import EAGER, UNSPLIT
from compiler.tuning import PLAIN, TUNED
from cuda.both import assert_close, outcome
from playground.compiler import options
from support import noise


def assert_twins_agree(kind, seed, device="cpu"):
    chance = random.Random(f"{kind} {seed}")
    signature, body, (x_shape, y_shape) = getattr(random_accesses, kind)(chance)
    policy, dtype = chance.choice(["zero", "clamp", "raise"]), chance.choice(["f4", "f8"])
    # Only the low bits count, which a float would lose.
    ints = np.random.default_rng(seed).integers(2**30, 2**31, x_shape, np.int32)
    ints *= np.random.default_rng(seed).choice([1, -1], x_shape).astype(np.int32)
    x, y = (((ints & 1023) - 512) / 256).astype(dtype), noise(*y_shape, dtype=dtype)
    reading = re.sub(r"getX\([^)]*\)", r"decoded(\g<0>)", body)
    giving = re.sub(r"setOutput\((.*)\);", r"setOutput(floatBitsToInt(\1));", reading)

    def kernel(main, signature):
        decoded = "float decoded(int i) { return i == 0 ? 0.0 : float((i & 1023) - 512) / 256.0; }"
        source = f"uniform int n = 40; {decoded} void main() {{ {main} }}"
        return pg.Kernel(source, signature, out_of_bounds=policy)

    with options.using(UNSPLIT):
        floats = kernel(body, signature)
        expected = outcome(lambda: floats(x, y))
        fails = expected.dtype.kind == "U"
        gradient = None if fails else pg.grad(floats, 1)(x, y, dy=np.cos(expected))
    chosen = replace(
        chance.choice([PLAIN, TUNED, TUNED, EAGER]),
        most_work_unoptimised=chance.choice([0, math.inf, math.inf]),
        least_work_to_split=chance.choice([0, 0 if kind == "scans" else math.inf]),
        least_gain=0,
        slices=chance.choice([None, None, (2,)]),
    )
    given = [pg.tensor(each, device=device) for each in (ints, y)]
    with options.using(chosen):
        twin = kernel(giving, "int " + signature.replace("-> [", "-> int["))
        found = outcome(lambda: twin(*given).numpy())
        if fails:  # the excerpts differ
            assert str(found).split(": ")[1].split("\n")[0] in str(expected)
            return
        np.testing.assert_array_equal(found, expected.astype("f4").view("i4"), strict=True)
        dy = pg.tensor(np.cos(expected), device=device)
        assert_close(
            pg.grad(kernel(reading, "int " + signature), 1)(*given, dy=dy).numpy(), gradient
        )
