"""Pickling and deep-copying, before and after what is copied has run."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import playground as pg
from support import SQUARE_AND_ADD

X = np.float32([1, 2])
STRUCTS = """
    #pragma signature X[N]
    uniform float by = 1.0;
    struct Pair { float a; float b; };
    void main() { Pair p = Pair(getXAtOutCoords(), by); setOutput(p.a * p.a + p.a * p.b); }"""


@pg.function
def decorated(x):
    return x * x + x


def plain(x):
    return x * x + x


class Model:
    def __init__(self):
        self.w, self.kernel = pg.Variable(1.0), pg.Kernel(SQUARE_AND_ADD)
        self.held = pg.function(self.forward)
        self.shadowed = pg.function(self.shadowed)
        self.slope = pg.function(pg.grad(self.forward))
        self.custom = pg.custom_grad(self.with_rule)
        self.bound = self.method

    def forward(self, x):
        return self.w * self.kernel(x)

    def shadowed(self, x):
        return self.forward(x)

    def with_rule(self, x):
        return self.forward(x), lambda dy: dy * self.w * (2 * x + 1)

    @pg.function
    def method(self, x):
        return self.forward(x)


FUNCTIONS = {
    "kernel": lambda: pg.Kernel(STRUCTS),
    "function of a kernel": lambda: pg.function(pg.Kernel(SQUARE_AND_ADD)),
    "function": lambda: pg.function(plain),
    "decorated": lambda: decorated,
    "held": lambda: Model().held,
    "shadowed": lambda: Model().shadowed,
    "method": lambda: Model().method,
    "bound": lambda: Model().bound,
    "custom": lambda: Model().custom,
}
COPIES = {"deepcopy": copy.deepcopy, "pickle": lambda x: pickle.loads(pickle.dumps(x))}


def assert_works(f):
    assert f(pg.tensor(X)).numpy().tolist() == [2, 6]
    assert pg.grad(f)(X).numpy().tolist() == [3, 5]


@pytest.mark.parametrize("how", COPIES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_before_and_after_calls(name, how):
    f = FUNCTIONS[name]()
    for _ in range(2):
        assert_works(COPIES[how](f))
        assert_works(f)


@pytest.mark.parametrize("how", COPIES)
def test_a_copied_model_has_its_own_variables(how):
    def results(model):
        functions = model.held, model.shadowed, model.method, model.bound, model.custom, model.slope
        return [f(X)[0].item() for f in functions]

    model = Model()
    results(model)
    twin = COPIES[how](model)
    twin.w.assign(10)
    assert results(twin) == [20] * 5 + [30]
    assert results(model) == [2] * 5 + [3]


@pytest.mark.parametrize("how", COPIES)
def test_a_program_that_has_run(how):
    program = pg.Program(["X"], [2], SQUARE_AND_ADD)
    pg.compile_and_run(program, [X])
    assert pg.compile_and_run(COPIES[how](program), [X]).numpy().tolist() == [2, 6]


def test_in_a_fresh_process():
    functions = [pg.Kernel(STRUCTS), pg.function(pg.Kernel(SQUARE_AND_ADD))]
    for f in functions:
        assert_works(f)
    script = """if True:
        import pickle, sys, playground as pg
        print([pg.grad(f)([1, 2]).numpy().tolist() for f in pickle.load(sys.stdin.buffer)])"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps(functions),
        capture_output=True,
        env=os.environ | {"PYTHONHASHSEED": "random"},
        check=True,
    )
    assert done.stdout.strip() == b"[[3.0, 5.0], [3.0, 5.0]]"
