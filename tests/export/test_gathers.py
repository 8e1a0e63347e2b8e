"""The gathers that WebGL gets, interpreted, against the library's gradient."""

import os
import random

import numpy as np
import pytest

import playground as pg
from playground.compiler.ir.interpreter import interpret
from playground.export.tfjs import gathers
from support import noise


def index(chance, depth):
    if not depth:
        return chance.choice(["at.x", "at.y", "at.y", "(at.y + k)", "(at.x - k)", "k", "shift"])
    a, b, n = index(chance, depth - 1), index(chance, 0), chance.randint(1, 4)
    forms = [
        *(f"({a} {symbol} {n})" for symbol in "+-*/%"),
        f"({a} {chance.choice('+-*/%')} {b})",
        f"(C - {a})",
        f"abs({a} - {n})",
        f"clamp({a}, {n}, C - {n})",
        f"{chance.choice(['min', 'max'])}({a}, {b})",
        f"({b} > {n} ? {a} : {n})",
        f"int({chance.choice(['', 'floor', 'ceil'])}(float({a}) * {chance.uniform(-2, 2):.1f}))",
        f"round(float({a}) / float({b} + 1))",
    ]
    return chance.choice(forms)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_KERNELS", "20"))))
def test_no_output_is_missed(seed):
    chance = random.Random(seed)
    loop = chance.choice(["k = -1; k < 1; k++", "k = 2; k >= 0; k -= 2", "k = at.x; k < 2; k++"])
    source = f"""uniform int shift = 1;
    void main() {{
      ivec2 at = getOutputCoords(); float y = 1.0;
      for (int {loop}) y *= 2.0 + getX({index(chance, 1)}, {index(chance, 2)});
      setOutput(y);
    }}"""
    kernel = pg.Kernel(source, "X[R, C] -> [3, 9]", out_of_bounds=chance.choice(["zero", "clamp"]))
    x, dy = noise(2, 11, dtype=np.float64), noise(3, 9, dtype=np.float64, seed=1)
    gather = gathers.gradient(kernel._definition, kernel._bind([x], {}).bound, "X")
    found = interpret(gather, [x, dy, dy], {"shift": [1]}, np.float64)
    np.testing.assert_allclose(found, pg.grad(kernel)(x, dy=dy).numpy(), atol=1e-12, err_msg=source)
