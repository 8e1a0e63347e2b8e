"""The JIT finds the C functions that our code calls. A missing one would crash the process."""

import subprocess
import sys

# With no instruction for a fused multiply-add, LLVM calls the C library's.
ON_THE_OLDEST_PROCESSOR = """
import math, platform
import numpy as np
import playground as pg
from playground.compiler.runtime.cpu import jit

target, name = jit._on_pool_thread(jit._host)[0], platform.machine().lower()
jit._host = lambda: (target, "x86-64-v2" if name in ("x86_64", "amd64") else "generic", "")

names = "exp2 expm1 log2 log1p erf erfc sin cos tan asin acos atan sinh cosh asinh atanh".split()
calls = [f"{name}(x)" for name in names] + ["acosh(1.0 + x)", "pow(x, x)", "atan(x, 2.0)"]
calls += ["fma(x, x, 1.0)", "roundEven(9.0 * x)", "floor(9.0 * x)"]
kernel = pg.Kernel(
    f"void main() {{ float x = getX(), y[] = float[]({', '.join(calls)});"
    "setOutput(y[getOutputCoords()]); }",
    f"X[] -> [{len(calls)}]",
)
expected = [getattr(math, name)(0.5) for name in names]
expected += [math.acosh(1.5), 0.5**0.5, math.atan2(0.5, 2), 1.25, 4, 4]
for dtype in (np.float32, np.float64):
    np.testing.assert_allclose(kernel(np.array(0.5, dtype)), expected, rtol=4 * np.finfo(dtype).eps)
"""


def test_on_the_oldest_processor():
    command = [sys.executable, "-c", ON_THE_OLDEST_PROCESSOR]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
