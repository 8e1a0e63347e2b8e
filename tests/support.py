"""What tests in several folders share."""

import numpy as np

import playground as pg
from playground.compiler.ir.interpreter import interpret
from playground.kernel import cache

SQUARE_AND_ADD = "void main() { float x = getXAtOutCoords(); setOutput(x * x + x); }"
ITS_GRADIENT = "void main() { setOutput(getDyAtOutCoords() * (2.0 * getXAtOutCoords() + 1.0)); }"
ENDLESS = "void main() { float x = getXAtOutCoords(); while (x == x) x += 1.0; setOutput(x); }"


def module_of(kernel, *inputs, **named):
    """The typed tree for a call, and a function that interprets any tree on that call."""
    call = kernel._bind(inputs, named)
    module = cache.checked(kernel._definition.forward(call.launch.bound))
    arrays, dtype = call.launch.converted(call.arrays)
    return module, lambda tree: interpret(tree, arrays, call.launch.uniforms, dtype)


def run_both(kernel, *inputs, **named):
    """The compiled kernel's output, once the interpreter has been seen to agree with it."""
    module, interpreted = module_of(kernel, *inputs, **named)
    output = kernel(*inputs, **named).numpy()
    np.testing.assert_allclose(output, interpreted(module), rtol=8 * np.finfo(output.dtype).eps)
    return output


def elementwise(expression, gradient=None):
    """A kernel of `x`; and its gradient, of `x` and `dy`."""
    main = "void main() {{ float x = getXAtOutCoords(); {} setOutput({}); }}"
    texts = {"X": main.format("float dy = getDyAtOutCoords();", gradient)} if gradient else {}
    return pg.Kernel(main.format("", expression), gradients=texts)


def noise(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def with_gradient_text(kernel, text):
    """The same kernel, with sections appended to its source."""
    return pg.Kernel(kernel.source + text)
