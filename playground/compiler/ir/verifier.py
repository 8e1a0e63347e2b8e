"""Checks that a module is what `tree` says that one is. Tests run it after every pass."""

from playground.compiler.ir import tree, walk
from playground.compiler.ir.c_builtins import PRIMITIVES
from playground.compiler.ir.grid import GridKernel
from playground.compiler.ir.program import Program
from playground.compiler.ir.types import BOOL, BUFFER_TYPES, FLOAT, INT, INTEGERS, UINT


class InvalidModuleError(AssertionError):
    """A fault of the compiler's, never of the user's."""


def verify(module: tree.Module) -> None:
    verifier, interface = _Verifier(module), module.interface
    for each in (interface.output_type, *(own.type for own in interface.inputs)):
        _require(each in BUFFER_TYPES, "no buffer has that type", each)
    for name in interface.adds_to:
        own = interface.input(name)
        _require(interface.is_scatter or own.type == FLOAT, "an int has no gradient", name)
        _require(own.type == interface.output_type, "the output's type is off", name)
    if interface.is_scatter:
        batching = [interface.input(name).batched for name in interface.adds_to]
        _require(batching == [interface.has_batch], "a scatter has one output for each item")
    for function in module.functions:
        verifier.block(function.body, {*module.globals, *(p.variable for p in function.parameters)})
    branches = tuple(each for each in walk.statements(module.main) if isinstance(each, tree.If))
    _require(not walk.has_barrier(branches), "a barrier in a branch")
    verifier.block(module.main, set(module.globals))


def verify_program(program: Program) -> None:
    """Also that its launches agree on each buffer's type."""
    types = {each.positions: INT for each in program.slices}
    for launch in program.launches:
        verify(launch.module)
        for name, own in launch.types():
            _require(types.setdefault(name, own) == own, "a buffer has two types", name)


def verify_grid(kernel: GridKernel) -> None:
    module = kernel.module
    _require(not module.functions and not module.globals, "a grid kernel is one function")
    _Verifier(module).block(module.main, set())
    for statement in walk.statements(module.main):
        whole = statement.value if isinstance(statement, tree.Declare | tree.Assign) else None
        for part in walk.subexpressions(*walk.own_expressions(statement)):
            _require(part is whole or not isinstance(part, tree.Action), "a nested action", part)
            if isinstance(part, tree.Address):
                _require(part.memory in kernel.memories, "there is no such memory", part)
            elif isinstance(part, tree.Apply):
                _require(part.primitive in PRIMITIVES, "there is no such primitive", part)


def _require(holds: object, problem: str, *about: object) -> None:
    if not holds:
        raise InvalidModuleError(problem, *about)


class _Verifier:
    def __init__(self, module: tree.Module) -> None:
        self._module, self._interface = module, module.interface
        self._inputs = {each.name: each for each in module.interface.inputs}

    def block(self, block: tree.Block, scope: set[tree.Storage], in_loop: bool = False) -> None:
        """Adds what the block declares to the scope."""
        for each in block:
            if isinstance(each, tree.Loop):
                self._loop(each, set(scope))
                continue
            for part in walk.subexpressions(*walk.own_expressions(each)):
                self._expression(part, scope)
            if isinstance(each, tree.If):
                _require(each.condition.type == BOOL, "a condition is no bool", each)
                self.block(each.if_true, set(scope), in_loop)
                self.block(each.if_false, set(scope), in_loop)
            else:
                self._statement(each, scope, in_loop)

    def _loop(self, loop: tree.Loop, scope: set[tree.Storage]) -> None:
        self.block((loop.counter,) if loop.counter else (), scope)
        self.block((tree.If(loop.condition, loop.body, (), loop.span), *loop.step), scope, True)

    def _statement(self, each: tree.Statement, scope: set[tree.Storage], in_loop: bool) -> None:
        interface, stored = self._interface, walk.stored(each)
        if stored and isinstance(each, tree.Declare | tree.DeclareArray):
            _require(stored.name not in {other.name for other in scope}, "declared twice", stored)
            scope.add(stored)
        if stored and not isinstance(each, tree.DeclareArray):
            _require(stored in scope, "stored to, but not declared", stored)
            _require(
                walk.own_expressions(each)[0].type == stored.type, "a store's types differ", each
            )
        if isinstance(each, tree.SetOutput | tree.Write | tree.Accumulate):
            _require(each.value.type == interface.output_type, "the output's type is off", each)
        match each:
            case tree.SetOutput():
                has_own = not (interface.adds_to or interface.written_shape is not None)
                _require(has_own, "there is no such output", each)
            case tree.Write(indices):
                fits = interface.written_shape is not None and len(indices) == len(
                    interface.written
                )
                _require(fits, "there is no such output", each)
            case tree.Accumulate(tree.Read(name)):
                _require(name in interface.adds_to, "there is no such gradient", each)
            case tree.StoreMemory(address, value):
                _require(value.type == address.type, "a store's types differ", each)
            case tree.Barrier(mask=mask) if mask:
                _require(mask.type == UINT, "a mask is no uint", each)
            case tree.Assert(condition):
                _require(condition.type == BOOL, "a condition is no bool", each)
            case tree.Jump(kind):
                _require(in_loop or kind == "return", "a jump outside a loop", each)
            case tree.Call(name, arguments):
                called = [f for f in self._module.functions if f.name == name]
                types = [[p.variable.type for p in f.parameters] for f in called]
                _require(types == [[a.type for a in arguments]], "there is no such function", each)

    def _expression(self, part: tree.Expression, scope: set[tree.Storage]) -> None:
        types = [each.type for each in walk.operands(part)]
        match part:
            case tree.Variable():
                _require(part in scope, "read, but not declared", part)
            case tree.Element(array):
                _require(array in scope and types[0] in INTEGERS, "there is no such element", part)
            case tree.Coordinate(axis):
                _require(axis < len(self._interface.output_shape), "there is no such axis", part)
            case tree.Read(name, indices):
                _require(name in self._inputs, "there is no such input", part)
                own = self._inputs[name]
                _require(indices is None or types == [INT] * len(own.shape), "a bad read", part)
                _require(part.type == own.type, "a read's type is not its input's", part)
            case tree.Address():
                _require(types == [INT] and 0 <= part.part < part.width, "a bad address", part)
            case tree.Atomic(operation):
                fits = types == [part.type] * (3 if operation == "cas" else 2)
                _require(fits, "an atomic's types differ", part)
            case tree.Shuffle():
                _require(types[1:] == [INT, UINT], "a bad shuffle", part)
            case tree.Ballot():
                _require(types in ([BOOL], [BOOL, UINT]), "a bad vote", part)
            case tree.Select():
                _require(types == [BOOL, part.type, part.type], "a choice's types differ", part)
            case tree.Apply(name) if name in PRIMITIVES:
                primitive = PRIMITIVES[name]
                arity = max(primitive.arity, len(types) * primitive.takes_more)
                _require(types == types[:1] * arity, "the operands' types differ", part)
                _require(types[0] in primitive.accepts, "a primitive does not take that type", part)
                _require(
                    part.type == (primitive.result or types[0]), "the result's type is off", part
                )
