"""A flat module's statements and expressions as C++.

An access that fails tells the guard, and gives 0. The thread then leaves every loop that could fail
or be long, and runs on to its end. So accesses are numbered as the interpreter evaluates them.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from playground.compiler.analysis.affine import indices_of
from playground.compiler.analysis.ranges import Ranges
from playground.compiler.codegen.cuda import primitives, syntax
from playground.compiler.codegen.cuda.names import Names
from playground.compiler.codegen.cuda.syntax import Code, call
from playground.compiler.codegen.cuda.tensors import Tensors
from playground.compiler.ir import tree, walk
from playground.compiler.ir.symbolic import most
from playground.compiler.ir.types import BOOL, DOUBLE, FLOAT, INT, Scalar

Site: TypeAlias = tree.Access | tree.Loop

# CUDA sets local memory aside for every thread that could run, and keeps it. So larger arrays go
# to scratch memory, which only the threads of this run take.
_LOCAL_BYTES = 1024
_MOST_COST = 2**24
# A loop of at most this many operations in all is over before anyone could want to stop it.
_SHORT = 2**17


class Statements:
    def __init__(self, module: tree.Module, ranges: Ranges, dtype: np.dtype[Any]) -> None:
        """The module has been through `ranges`."""
        self._interface, self._ranges, self._dtype = module.interface, ranges, dtype
        self._uniform_sizes = {name: type_.size for name, type_ in module.uniforms}
        self._local_bytes = 0
        self._accesses = 0
        self.real = self.type(FLOAT)
        self.names = Names()
        self.tensors = Tensors(module, ranges, dtype, self.names, self._access_site)
        self.needs_guard = False
        self.sites: list[Site] = []  # numbered from 1
        self.uniforms: dict[tree.Uniform, str] = {}
        self.in_scratch: dict[tree.Array, str] = {}

    def type(self, scalar: Scalar) -> str:
        return syntax.type_name(scalar, self._dtype)

    def itemsize(self, scalar: Scalar) -> int:
        return {BOOL: 1, DOUBLE: 8, FLOAT: self._dtype.itemsize}.get(scalar, 4)

    def name(self, storage: tree.Storage) -> str:
        return self.names.of("local", storage.name)

    def cost(self, block: tree.Block) -> int:
        """About how many operations it takes, without long loops, which count their own."""
        total = 1
        for each in block:
            if (work := self._ranges.work((each,))) <= _SHORT:
                total += int(work)
            elif isinstance(each, tree.If):
                total += self.cost(walk.inner_statements(each))
            elif not isinstance(each, tree.Loop):
                total += int(work)
        return min(total, _MOST_COST)

    def _access_site(self, access: tree.Access) -> str:
        self._accesses += 1
        return f"/* site */ {self._site(access)}"

    def _site(self, site: Site) -> int:
        self.needs_guard = True
        self.sites.append(site)
        return len(self.sites)

    def block(self, block: tree.Block) -> list[str]:
        return [line for statement in block for line in self._statement(statement)]

    def _statement(self, statement: tree.Statement) -> list[str]:
        match statement:
            case tree.Declare() | tree.Assign():
                return [f"{self._assignment(statement)};"]
            case tree.DeclareArray():
                return self._declare_array(statement.array)
            case tree.Store():
                value = self._code(statement.value)
                return [f"{self._code(statement.element)} = {value};"]
            case tree.Accumulate(target):
                value = self._code(statement.value)
                return [f"{self.tensors.add(target, self._operands(target), value)};"]
            case tree.SetOutput():
                return [f"result = {self._code(statement.value)};"]
            case tree.Write(indices):
                value, shape = self._code(statement.value), self._interface.written
                return [f"output[{syntax.offset([*map(self._code, indices)], shape)}] = {value};"]
            case tree.Barrier():
                return ["__syncthreads();"]
            case tree.If():
                return self._if(statement)
            case tree.Loop():
                return self._loop(statement)
        raise AssertionError(f"{statement} is left after lowering")

    def _assignment(self, statement: tree.Declare | tree.Assign, *, is_safe: bool = False) -> str:
        variable, name = statement.variable, self.name(statement.variable)
        if isinstance(statement, tree.Declare):
            return f"{self.type(variable.type)} {name} = {self._code(statement.value)}"
        match statement.value:
            case tree.Apply("+" | "-" | "*" as sign, (left, right)) as value if (
                left == variable and (is_safe or variable.type != INT)
            ):
                if sign != "*" and right == tree.Constant(1, INT):
                    return name + 2 * sign
                return f"{name} {sign}= {self._code(value.operands[1])}"
        return f"{name} = {self._code(statement.value)}"

    def _declare_array(self, array: tree.Array) -> list[str]:
        name, size = self.name(array), most(array.length) * self.itemsize(array.type)
        if isinstance(array, tree.SharedArray):
            return [f"__shared__ {self.type(array.type)} {name}[{array.length}];"]
        is_history = isinstance(array, tree.Stack)
        if is_history or array in self.in_scratch or self._local_bytes + size > _LOCAL_BYTES:
            self.in_scratch[array] = name
            return [] if is_history else [f"{name}.clear({array.length});"]
        self._local_bytes += size
        return [f"{self.type(array.type)} {name}[{most(array.length)}] = {{}};"]

    def _if(self, statement: tree.If) -> list[str]:
        header = f"if ({self._code(statement.condition)})"
        lines = syntax.braced(header, self.block(statement.if_true))
        match statement.if_false:
            case ():
                return lines
            case (tree.If() as only,):
                first, *rest = self._statement(only)
            case _:
                first, *rest = "{", *syntax.indented(self.block(statement.if_false)), "}"
        return [*lines[:-1], f"}} else {first}", *rest]

    def _loop(self, loop: tree.Loop) -> list[str]:
        counter = self._assignment(loop.counter) if loop.counter else ""
        accesses = self._accesses
        condition, body = self._code(loop.condition), self.block(loop.body)
        is_bounded = self._ranges.most_trips(loop) < math.inf
        safe = loop.counter.variable if loop.counter and is_bounded else None
        step = ", ".join(self._assignment(s, is_safe=s.variable == safe) for s in loop.step)
        before, may_go_on = [], None
        if self._ranges.work((loop,)) > _SHORT:
            test = tree.If(loop.condition, (), (), loop.span)
            site, cost = self._site(loop), self.cost((test, *loop.body, *loop.step))
            name = f"loop{site}"
            before = [f"pg::Loop {name}{{{site}}};  // line {loop.span.line}"]
            may_go_on = call("guard.repeats", name, cost)
        elif self._accesses > accesses:
            may_go_on = call("guard.is_clear")
        if may_go_on:
            if walk.has_barrier(loop.body):  # which the block's other threads would wait at
                may_go_on = call("__syncthreads_and", may_go_on)
            condition = syntax.infix(may_go_on, "&&", condition)
        is_for = counter or step
        header = f"for ({counter}; {condition}; {step})" if is_for else f"while ({condition})"
        return [*before, *syntax.braced(header, body)]

    def _operands(self, expression: tree.Expression) -> list[Code]:
        if isinstance(expression, tree.Read):
            return [self._code(each) for each in indices_of(expression, self._interface)]
        return [self._code(each) for each in walk.operands(expression)]

    def _code(self, expression: tree.Expression) -> Code:
        operands = self._operands(expression)
        match expression:
            case tree.Constant():
                return syntax.literal(expression, self._dtype)
            case tree.Variable():
                return Code(self.name(expression))
            case tree.Extent():
                return Code(self.names.of("extent", expression.name))
            case tree.Uniform(name, component):
                wish = name if self._uniform_sizes[name] == 1 else f"{name}_{component}"
                self.uniforms[expression] = self.names.of(f"uniform {name}", wish)
                return Code(self.uniforms[expression])
            case tree.Coordinate():
                return Code(f"at{expression.axis}")
            case tree.Apply():
                return primitives.applied(expression, operands, self.real, self._ranges)
            case tree.Select(if_false=tree.FALSE):
                return syntax.infix(operands[0], "&&", operands[1])
            case tree.Select(if_true=tree.TRUE):
                return syntax.infix(operands[0], "||", operands[2])
            case tree.Select():
                return syntax.choice(*operands)
            case tree.Read():
                return self.tensors.read(expression, operands)
            case tree.Pick():
                index = self._safe_index(expression, operands[-1], len(expression.options))
                return call("pg::pick", index, *operands[:-1])
            case tree.Element(array):
                index = self._safe_index(expression, operands[0], array.length)
                return Code(f"{self.name(array)}[{index}]")
        raise AssertionError(f"{expression} is left after lowering")

    def _safe_index(self, access: tree.Pick | tree.Element, index: Code, length: int) -> Code:
        if isinstance(access, tree.Element):
            if isinstance(access.array, tree.Stack):
                return call("guard.checked", index, "capacity", self._access_site(access))
            if access.in_range:
                return index
        if self._interface.out_of_bounds == "raise":
            return call("guard.checked", index, length, self._access_site(access))
        return call("pg::clamp", index, 0, length - 1)
