"""The gradients of a kernel's sections, chained into code that could have been written by hand.

Such code has one section for an input, and is given only the upstream gradient of each output. So
it adds up what each of the kernel's sections passes back; and where a later one reads an output,
it works out that output's own gradient in place.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from playground.compiler import limits
from playground.compiler.analysis.affine import all_of, apply, assignments, compare, integer
from playground.compiler.derive import algebra
from playground.compiler.derive.activity import find_active
from playground.compiler.derive.adjoint import derive_adjoint
from playground.compiler.derive.algebra import ONE, ZERO
from playground.compiler.derive.gather import Sizes, as_gather
from playground.compiler.derive.planning import Pass
from playground.compiler.derive.projection import projected_adds
from playground.compiler.derive.zero_guards import with_narrow_zero_guards
from playground.compiler.errors import CompileError, Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import DY, Interface, upstream_of
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import COMPONENTS, FLOAT, INT

_Ints = tuple[tree.Expression, ...]


class Section(NamedTuple):
    output: str
    module: tree.Module  # flat
    domain: _Ints  # the sizes of what it runs over


class Chain:
    """Its code holds wherever `sizes` do, which has those of the inputs and the outputs."""

    def __init__(self, sections: Sequence[Section], sizes: Sizes, interface: Interface) -> None:
        """Takes the float sections, in order. `interface` is that of a hand-written adjoint."""
        self._sizes, self._interface = sizes, interface
        self._sections = {
            each.output: each._replace(module=with_narrow_zero_guards(each.module, sizes))
            for each in sections
        }
        self._active = {
            output: find_active(module.main, [each.name for each in module.interface.given])
            for output, module, _ in sections
        }
        self._first = sections[0].module
        self._uniforms = tuple(dict.fromkeys(u for each in sections for u in each.module.uniforms))
        self._names = Names(interface, dict(self._uniforms))
        self._written = 0
        self._adjoint = functools.cache(self._derive_adjoint)
        self._gather = functools.cache(self._derive_gather)

    def passes(self, inputs: Sequence[str], domain: _Ints, *, gathers: bool) -> list[Pass]:
        """`domain` is what an adjoint runs over. Without `gathers`, it covers all that it can."""
        passes, rest = [], []
        for name in inputs:
            readers = self._readers(name)
            fits = all(self._sections[each].domain == domain for each in readers)
            if not fits or (gathers and all(self._gather(each, name) for each in readers)):
                passes.append(self._as_gather(name))
            else:
                rest.append(name)
        return [*passes, self._as_adjoint(tuple(rest))] if rest else passes

    def _as_gather(self, name: str) -> Pass:
        code, total = self._passed_back(name, None)
        main = *code, tree.SetOutput(total, self._first.span)
        return self._pass((name,), self._interface.of_gather(name), main)

    def _as_adjoint(self, names: tuple[str, ...]) -> Pass:
        main: list[tree.Statement] = []
        for output in reversed(self._sections):
            if own := tuple(name for name in names if output in self._readers(name)):
                main += self._with_cotangents(self._copy(self._adjoint(output, own).main), output)
        return self._pass(names, replace(self._interface, adds_to=names), tuple(main))

    def _pass(self, inputs: tuple[str, ...], interface: Interface, main: tree.Block) -> Pass:
        module = replace(self._first, interface=interface, uniforms=self._uniforms, main=main)
        return Pass(inputs, module)

    def _readers(self, name: str) -> list[str]:
        return [output for output, active in self._active.items() if name in active]

    def _derive_adjoint(self, output: str, names: tuple[str, ...]) -> tree.Module:
        """A scatter's reads its output's cotangent under that output's name, and no Dy."""
        module = self._sections[output].module
        if not module.interface.is_scatter:
            return derive_adjoint(module, names)
        adjoint = derive_adjoint(function := projected_adds(module), names)
        cotangent = function.interface.inputs[-1].name
        main = walk.reading(_without_dy(adjoint.main), {cotangent: output})
        reads = (each for each in walk.statements(main) if isinstance(each, tree.Declare))
        labelled = {
            each.variable: replace(each.variable, label="dy")
            for each in reads
            if isinstance(each.value, tree.Read) and each.value.input == output
        }
        return replace(adjoint, main=walk.renamed(main, labelled))

    def _derive_gather(self, output: str, name: str) -> tree.Module | None:
        sizes = {**self._sizes, DY: self._sections[output].domain}
        return as_gather(self._adjoint(output, (name,)), sizes, {})

    def _passed_back(self, name: str, at: _Ints | None) -> tuple[tree.Block, tree.Expression]:
        """Code for what the sections pass back to an element, or with None to the run's own."""
        code, totals = list[tree.Statement](), []
        for output in reversed(self._readers(name)):
            gather = self._gather(output, name)
            *own, last = self._copy(gather.main if gather else self._search(output, name))
            block = tuple(own) if at is None else self._moved(tuple(own), self._sizes[name], at)
            code += self._with_cotangents(block, output)
            totals.append(walk.own_expressions(last)[0])
        return tuple(code), algebra.total(totals)

    def _search(self, output: str, name: str) -> tree.Block:
        """As a gather: it runs the whole adjoint, and keeps what that adds to its own element."""
        adjoint, domain = self._adjoint(output, (name,)), self._sections[output].domain
        span, total = adjoint.span, tree.Variable("a total", FLOAT, "total")
        counters = [
            tree.Variable(f"counter {axis}", INT, f"out_{COMPONENTS[axis % len(COMPONENTS)]}")
            for axis in range(len(domain))
        ]

        def keep_own(each: tree.Statement) -> tree.Block:
            if not isinstance(each, tree.Accumulate):
                return (each,)
            meant = enumerate(self._meant(each.target.indices or (), name))
            tests = [compare("==", index, tree.Coordinate(axis)) for axis, index in meant]
            add = tree.Assign(total, apply("+", total, each.value), each.span)
            return (tree.If(all_of(tests), (add,), (), each.span) if tests else add,)

        body = walk.rewritten(self._moved(adjoint.main, domain, tuple(counters)), keep_own)
        for counter, size in reversed(list(zip(counters, domain, strict=True))):
            start = tree.Declare(counter, integer(0), span)
            step = tree.Assign(counter, apply("+", counter, integer(1)), span)
            body = (tree.Loop(start, compare("<", counter, size), (step,), body, span),)
        return tree.Declare(total, ZERO, span), *body, tree.SetOutput(total, span)

    def _with_cotangents(self, block: tree.Block, output: str) -> tree.Block:
        """An adjoint reads its cotangent only as the whole value of a declaration."""

        def change(each: tree.Statement) -> tree.Block:
            match each:
                case tree.Declare(_, tree.Read(name) as read) if name in (DY, output):
                    code, later = self._from_later_sections(output, read, each.span)
                    given = replace(read, input=upstream_of(output))
                    return *code, replace(each, value=algebra.plus(given, later))
            return (each,)

        return walk.rewritten(block, change)

    def _from_later_sections(
        self, output: str, read: tree.Read, span: Span
    ) -> tuple[tree.Block, tree.Expression]:
        own, sizes = self._sections[output], self._sizes[output]
        if not own.module.interface.is_scatter or not self._readers(output):
            return self._passed_back(output, read.indices)
        indices = self._spelled(read, own.domain)
        code, total = self._passed_back(output, self._meant(indices, output))
        if self._interface.out_of_bounds != "zero" or not indices:
            return code, total
        inside = tree.Variable(self._names.fresh("inside"), FLOAT)
        tests = [
            test
            for index, size in zip(indices, sizes, strict=True)
            for test in (compare(">=", index, integer(0)), compare("<", index, size))
        ]
        branch = tree.If(all_of(tests), (*code, tree.Assign(inside, total, span)), (), span)
        return (tree.Declare(inside, ZERO, span), branch), inside

    def _meant(self, indices: _Ints, name: str) -> _Ints:
        if self._interface.out_of_bounds != "clamp":
            return indices
        pairs = zip(indices, self._sizes[name], strict=True)
        return tuple(apply("clamp", i, integer(0), apply("-", n, integer(1))) for i, n in pairs)

    def _moved(self, block: tree.Block, domain: _Ints, at: _Ints) -> tree.Block:
        """Code that runs over the domain, for one point of it."""
        coordinates = {tree.Coordinate(axis): index for axis, index in enumerate(at)}

        def spelled(each: tree.Expression) -> tree.Expression:
            if isinstance(each, tree.Read):
                each = replace(each, indices=self._spelled(each, domain))
            return walk.map_operands(each, spelled)

        return walk.mapped(block, lambda each: walk.substituted(spelled(each), coordinates))

    def _spelled(self, read: tree.Read, domain: _Ints) -> _Ints:
        """Its indices, with broadcasting spelled out."""
        if read.indices is not None:
            return read.indices
        own = self._sizes.get(read.input, domain)
        return tuple(
            _followed(size, domain[axis], tree.Coordinate(axis)) if axis >= 0 else integer(0)
            for axis, size in enumerate(own, start=len(domain) - len(own))
        )

    def _copy(self, block: tree.Block) -> tree.Block:
        """With variables of its own."""
        self._written += sum(1 for _ in walk.statements(block))
        if self._written > 2 * limits.DERIVED_STATEMENTS:
            raise CompileError(
                "too many outputs read one another for the gradient to be printed; the derived "
                "gradient still runs",
                self._first.span,
            )
        new = {own: replace(own, name=self._names.fresh(own.name)) for own in walk.declared(block)}
        return walk.renamed(block, new)


def _followed(
    size: tree.Expression, of_domain: tree.Expression, at: tree.Expression
) -> tree.Expression:
    if size == integer(1):
        return integer(0)
    if size == of_domain or isinstance(size, tree.Constant):
        return at
    return tree.Select(compare("==", size, integer(1)), integer(0), at, INT)


def _without_dy(block: tree.Block) -> tree.Block:
    """An adjoint, for a dy of 1."""
    ones: dict[tree.Expression, tree.Expression] = {}
    changing = assignments(block)

    def simpler(value: tree.Expression) -> tree.Expression:
        if isinstance(value, tree.Read) and value.input == DY:
            return ONE
        match value := walk.map_operands(ones.get(value, value), simpler):
            case tree.Apply("*", (algebra.ONE, other)):
                return other
            case tree.Select(tree.Apply("==", (algebra.ONE, algebra.ZERO)), _, other):
                return other
        return value

    def change(each: tree.Statement) -> tree.Block:
        each = walk.map_own_expressions(each, simpler)
        if isinstance(each, tree.Declare) and each.value == ONE and each.variable not in changing:
            ones[each.variable] = ONE
        return (each,)

    return walk.rewritten(block, change)
