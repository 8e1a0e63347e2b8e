"""Derives a kernel's tangent, its JVP: each step gets a twin that carries a small change along.

The result is a kernel like any other. So this pass and the adjoint give derivatives of any order.
"""

from collections.abc import Mapping
from dataclasses import replace

from playground.compiler import limits
from playground.compiler.analysis.affine import assignments
from playground.compiler.derive import algebra, derivatives
from playground.compiler.derive.activity import HISTORY, Node, find_active, is_active
from playground.compiler.derive.algebra import ZERO
from playground.compiler.derive.shifts import cancelling_shifts
from playground.compiler.derive.steps import Splitter
from playground.compiler.derive.zero_guards import with_narrow_zero_guards
from playground.compiler.errors import CompileError, Derived, Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import DY, RESULT, Input, accessor
from playground.compiler.ir.names import Names
from playground.compiler.ir.symbolic import most
from playground.compiler.ir.types import FLOAT
from playground.compiler.passes.dead_code import pruned
from playground.compiler.passes.plain_sums import with_plain_sums


def derive_tangent(module: tree.Module, inputs: tuple[str, ...]) -> tree.Module:
    """From a flat module. It takes the module's inputs, and then a tangent for each of `inputs`.

    It gives the tangent of the output, or accumulates the tangents of what the module accumulates.
    It leaves out what the tangent does not need, so it may pass where the module itself fails.
    """
    interface = module.interface
    if interface.output_type != FLOAT or any(interface.input(n).type != FLOAT for n in inputs):
        raise CompileError("an int has no derivative", module.span)
    tangents = tangent_inputs(module, inputs)
    floats = tuple(name for name in interface.adds_to if interface.input(name).type == FLOAT)
    interface = replace(interface, inputs=(*interface.inputs, *tangents.values()), adds_to=floats)
    with limits.deep_stack(module.span):
        module = replace(with_narrow_zero_guards(module), interface=interface)
        names, shifts = Names.of(module), cancelling_shifts(module.main)
        active = find_active(module.main, inputs, held=shifts)
        steps = Splitter(names, active, module.main).block(module.main)
        main = pruned(_Twins(names, active, tangents, steps).block(steps))
        _refuse_if_too_large(main, module.span)
        return with_plain_sums(replace(module, main=main))


def _refuse_if_too_large(main: tree.Block, span: Span) -> None:
    arrays = (each.length for each in walk.declared(main) if isinstance(each, tree.Array))
    for count, limit, what in (
        (sum(1 for _ in walk.statements(main)), limits.DERIVED_STATEMENTS, "statements"),
        (most(sum(arrays)), limits.TANGENT_ARRAY_ELEMENTS, "elements of arrays"),
    ):
        if count > limit:
            raise CompileError(
                f"the derived tangent is past the limit of {limit:,} {what}; each order of "
                "derivative at least doubles them, so split this kernel in two",
                span,
            )


def tangent_inputs(module: tree.Module, inputs: tuple[str, ...]) -> dict[str, Input]:
    """By input, one of its shape, under a name that means nothing else."""
    interface, tangents = module.interface, {}
    names = *(each.name for each in interface.inputs), *dict((*interface.extents, *module.uniforms))
    taken = set(map(accessor, names))
    for each in map(interface.input, inputs):
        name = "Tangent" + accessor(each.name).removeprefix("get")
        while accessor(name) in taken:
            name += "2"
        taken.add(accessor(name))
        # Dy and Result are marked batched even where the signature has no `...`.
        batched = interface.has_batch if each.name in (DY, RESULT) else each.batched
        tangents[each.name] = replace(each, name=name, batched=batched)
    return tangents


class _Twins:
    """Takes steps of one operation each."""

    def __init__(
        self, names: Names, active: set[Node], inputs: Mapping[str, Input], whole: tree.Block
    ) -> None:
        self._names, self._active, self._inputs = names, active, inputs
        self._variables: dict[tree.Variable, tree.Variable] = {}
        self._arrays: dict[tree.Array, tree.Array] = {}
        changing = assignments(whole)
        # A mean's divisor needs no guard, so the rules must see it for what it is.
        self._sizes = {
            each.variable: each.value
            for each in walk.statements(whole)
            if isinstance(each, tree.Declare)
            and algebra.is_size(each.value)
            and each.variable not in changing
        }

    def block(self, block: tree.Block) -> tree.Block:
        return tuple([new for each in block for new in self._statement(each)])

    def _statement(self, each: tree.Statement) -> tree.Block:
        span = Derived.of(each.span)
        match each:
            case tree.If():
                sides = self.block(each.if_true), self.block(each.if_false)
                return (tree.If(each.condition, *sides, each.span),)
            case tree.Loop():
                return (replace(each, body=self.block(each.body)),)
            case tree.Declare(variable) | tree.Assign(variable) if variable in self._active:
                return self._step(each)
            case tree.Declare() | tree.Assign() if is_active(each.value, {HISTORY} & self._active):
                # A pop whose value leads nowhere must still take the tangent off the history.
                unused = tree.Variable(self._names.fresh("unused"), FLOAT)
                return tree.Declare(unused, each.value, span), each
            case tree.DeclareArray(array) if array in self._active:
                name, label = self._twin_of(array)
                self._arrays[array] = replace(array, name=name, label=label)
                return each, tree.DeclareArray(self._arrays[array], span)
            case tree.Store(element, value) if element.array in self._active:
                twin, new = replace(element, array=self._arrays[element.array]), self._of(value)
                return (each,) if new == twin else (tree.Store(twin, new, span), each)
            case tree.Push(value) if value.type == FLOAT and HISTORY in self._active:
                return each, tree.Push(self._of(value), span)
            case tree.SetOutput() | tree.Write():
                return (replace(each, value=self._of(each.value), span=span),)
            case tree.Accumulate():
                new = self._of(each.value)
                return () if new == ZERO else (tree.Accumulate(each.target, new, span),)
        return (each,)

    def _step(self, step: tree.Declare | tree.Assign) -> tree.Block:
        variable, value, span = step.variable, step.value, Derived.of(step.span)
        if isinstance(step, tree.Declare):
            name, label = self._twin_of(variable)
            self._variables[variable] = tree.Variable(name, FLOAT, label)
        twin, store = self._variables[variable], type(step)
        if isinstance(value, tree.Pop):  # the tangent was pushed last
            return store(twin, value, span), step
        if variable not in walk.used(value):
            return step, store(twin, self._of(value, variable), span)
        # The step overwrites its operand, and the rule may need the values before and after.
        result = tree.Variable(self._names.fresh("t"), FLOAT)
        if result in walk.used(new := self._of(value, result)):
            early = tree.Declare(result, value, step.span)
            return early, store(twin, new, span), replace(step, value=result)
        # An `s = s` would keep a sum from being one.
        return (step,) if new == twin else (store(twin, new, span), step)

    def _twin_of(self, storage: tree.Storage) -> tuple[str, str]:
        return self._names.fresh(f"d_{storage.name}"), storage.label and f"d_{storage.label}"

    def _of(self, value: tree.Expression, result: tree.Expression | None = None) -> tree.Expression:
        """The tangent of one operation, whose value is in `result`."""
        if not is_active(value, self._active):
            return ZERO
        match value:
            case tree.Variable():
                return self._variables[value]
            case tree.Element():
                return replace(value, array=self._arrays[value.array])
            case tree.Read():
                return replace(value, input=self._inputs[value.input].name)
            case tree.Select(condition, if_true, if_false):
                return tree.Select(condition, self._of(if_true), self._of(if_false), FLOAT)
            case tree.Pick():
                return replace(value, options=tuple(map(self._of, value.options)))
        assert isinstance(value, tree.Apply)
        plain = replace(
            value, operands=tuple(walk.substituted(o, self._sizes) for o in value.operands)
        )
        return algebra.factored_total(
            derivatives.tangent(plain, at, result or value, d)
            for at, d in enumerate(map(self._of, value.operands))
            if d != ZERO
        )
