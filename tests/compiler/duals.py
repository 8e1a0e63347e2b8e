"""Derivatives of any order by nested dual numbers, as the interpreter runs.

The slopes are written out here as a textbook has them, so nothing is shared with the compiler's
table. There is no rule for zeros: where a slope on the path is not finite, neither is the result.
"""

import math

import numpy as np

from playground.compiler.ir import tree
from playground.compiler.ir.builtins import PRIMITIVES
from playground.compiler.ir.interpreter import Run
from playground.compiler.ir.types import FLOAT


class Dual:
    """`value + change * e`, where e * e = 0. Both parts are numbers, or duals of a lower level."""

    __array_ufunc__ = None  # so that NumPy's scalars leave arithmetic to this class

    def __init__(self, value, change, level):
        self.value, self.change, self.level = value, change, level


for _name, _symbol in {"add": "+", "sub": "-", "mul": "*", "truediv": "/"}.items():
    setattr(Dual, f"__{_name}__", lambda a, b, symbol=_symbol: f(symbol, a, b))
    setattr(Dual, f"__r{_name}__", lambda a, b, symbol=_symbol: f(symbol, b, a))


def number(x):
    return number(x.value) if isinstance(x, Dual) else x


def _share(x, y, wins):
    return 0.5 if number(x) == number(y) else float(wins)


def _clamped(x, low, high):
    x, low, high = map(number, (x, low, high))
    return float(low <= x <= high), float(x < low <= high), float(max(x, low) > high)


def _gaussian(x):
    return 2 / math.sqrt(math.pi) * f("exp", -1.0 * x * x)


# The slope by each operand. Any other primitive is flat.
SLOPES = {
    "+": lambda x, y: (1.0, 1.0),
    "-": lambda x, y: (1.0, -1.0),
    "*": lambda x, y: (y, x),
    "/": lambda x, y: (1.0 / y, -1.0 * x / y / y),
    "fma": lambda x, y, z: (y, x, 1.0),
    "unary -": lambda x: (-1.0,),
    "float": lambda x: (1.0,),
    "abs": lambda x: (np.sign(number(x)),),
    "min": lambda x, y: (_share(x, y, number(x) < number(y)), _share(x, y, number(y) < number(x))),
    "max": lambda x, y: (_share(x, y, number(x) > number(y)), _share(x, y, number(y) > number(x))),
    "clamp": _clamped,
    "sqrt": lambda x: (0.5 / f("sqrt", x),),
    "pow": lambda x, y: (y * f("pow", x, y - 1.0), f("log", x) * f("pow", x, y)),
    "exp": lambda x: (f("exp", x),),
    "exp2": lambda x: (math.log(2) * f("exp2", x),),
    "expm1": lambda x: (f("exp", x),),
    "log": lambda x: (1.0 / x,),
    "log2": lambda x: (1.0 / (math.log(2) * x),),
    "log1p": lambda x: (1.0 / (1.0 + x),),
    "sin": lambda x: (f("cos", x),),
    "cos": lambda x: (-1.0 * f("sin", x),),
    "tan": lambda x: (1.0 / (f("cos", x) * f("cos", x)),),
    "asin": lambda x: (1.0 / f("sqrt", 1.0 - x * x),),
    "acos": lambda x: (-1.0 / f("sqrt", 1.0 - x * x),),
    "atan": lambda x: (1.0 / (1.0 + x * x),),
    "atan2": lambda y, x: (x / (x * x + y * y), -1.0 * y / (x * x + y * y)),
    "sinh": lambda x: (f("cosh", x),),
    "cosh": lambda x: (f("sinh", x),),
    "tanh": lambda x: (1.0 - f("tanh", x) * f("tanh", x),),
    "asinh": lambda x: (1.0 / f("sqrt", x * x + 1.0),),
    "acosh": lambda x: (1.0 / f("sqrt", x * x - 1.0),),
    "atanh": lambda x: (1.0 / (1.0 - x * x),),
    "erf": lambda x: (_gaussian(x),),
    "erfc": lambda x: (-1.0 * _gaussian(x),),
    "sigmoid": lambda x: (f("sigmoid", x) * (1.0 - f("sigmoid", x)),),
}


def f(primitive, *operands):
    level = max((each.level for each in operands if isinstance(each, Dual)), default=None)
    if level is None:
        return np.float64(PRIMITIVES[primitive].meaning(*map(np.float64, operands)))
    moves = [isinstance(each, Dual) and each.level == level for each in operands]
    values = [each.value if own else each for each, own in zip(operands, moves, strict=True)]
    slopes = SLOPES[primitive](*(x if isinstance(x, Dual) else np.float64(x) for x in values))
    terms = zip(slopes, operands, moves, strict=True)
    change = sum(slope * each.change for slope, each, own in terms if own)
    return Dual(f(primitive, *values), change, level)


def part(x, levels):
    """The derivative along the directions of these levels."""
    if not isinstance(x, Dual):
        return 0.0 if levels else x
    return part(x.change if x.level in levels else x.value, set(levels) - {x.level})


def _size(x):
    return np.max([_size(x.value), _size(x.change)]) if isinstance(x, Dual) else abs(x)


class Moving(Run):
    """A run whose inputs move along some directions. A float keeps its identity as it is copied."""

    def along(self, directions):
        """The output as a dual, and the largest finite number on the way, which scales rounding.

        Each direction maps some inputs' names to arrays.
        """
        self._directions, self._duals, self._operands, self._largest = directions, {}, [], 0.0
        return self._dual_of(self.finish()), self._largest

    def _dual_of(self, value):
        return self._duals.get(id(value), (None, value))[1]

    def locate(self, read):
        self._located = super().locate(read)
        return self._located

    def evaluate(self, expression):
        outer, self._operands = self._operands, []
        value = dual = super().evaluate(expression)
        if isinstance(expression, tree.Read) and self._located is not None:
            for level, direction in enumerate(self._directions):
                if expression.input in direction:
                    dual = Dual(dual, np.float64(direction[expression.input][self._located]), level)
        elif isinstance(expression, tree.Apply) and expression.primitive in SLOPES:
            operands = [self._dual_of(each) for each in self._operands]
            if expression.type == FLOAT and any(isinstance(each, Dual) for each in operands):
                dual = f(expression.primitive, *operands)
        if dual is not value:
            self._duals[id(value)] = value, dual
            self._largest = max(self._largest, np.nan_to_num(_size(dual), posinf=0))
        self._operands = outer
        outer.append(value)
        return value


def derivatives_along(module, arrays, uniforms, directions):
    """For each output element: its derivatives along the first direction, the first two, and so
    on; and a size that their rounding errors are in proportion to."""
    shape = module.interface.output_shape
    found, sizes = np.zeros((len(directions), *shape)), np.zeros(shape)
    for position in np.ndindex(shape):
        run = Moving(module, arrays, uniforms, np.float64, position)
        dual, sizes[position] = run.along(directions)
        for order in range(len(directions)):
            found[order][position] = part(dual, range(order + 1))
    return found, sizes
