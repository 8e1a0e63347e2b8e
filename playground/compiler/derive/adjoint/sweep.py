"""Runs a block forwards, and then takes its cotangents backwards.

Going forwards, each assignment makes a new variable, so the way back finds every value still there.
A branch or a loop is first run as it stands; on the way back, its body gets a sweep of its own from
the state that it started in. So the history holds only what one trip of a loop hands to the next,
and the old elements of arrays.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

from playground.compiler import limits
from playground.compiler.analysis import affine
from playground.compiler.analysis.affine import Forms
from playground.compiler.analysis.effects import Effects
from playground.compiler.derive.adjoint.chain_rule import ChainRule
from playground.compiler.derive.adjoint.cotangents import Cotangents, Homes, Term
from playground.compiler.derive.adjoint.undo import Log, by_counter, counting, counting_down
from playground.compiler.derive.steps import single_addition
from playground.compiler.errors import CompileError, Derived
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.symbolic import as_int, least, most
from playground.compiler.ir.types import FLOAT, INT
from playground.compiler.passes.dead_code import pruned

Versions: TypeAlias = dict[Any, Any]  # from a variable or an array to what holds its value now
_Storage = TypeVar("_Storage", bound=tree.Storage)
_MOST_TRIPS_BY_COUNTER = 512


@dataclass
class Step:
    """A statement's place in a forward run."""

    statement: tree.Statement
    before: Versions  # of what it mentions
    after: Versions
    restored: frozenset[tree.Storage]  # arrays that its reverse must leave as it found them
    code: tree.Block = ()  # runs it; filled in on the way back, when its pushes are known


class Sweeper:
    def __init__(
        self,
        names: Names,
        active: Collection[tree.Storage | str],
        whole: tree.Block,
        extents: Mapping[str, int] | None,
    ) -> None:
        """With `extents`, the code need only hold for those."""
        self._names = names
        self._active = active
        self._effects = Effects()
        self._forms = Forms(whole, extents or {})
        self._knows_extents = extents is not None
        self._copied = 0
        self.rule = ChainRule(active)

    def fresh(self, like: _Storage) -> _Storage:
        return replace(like, name=self._names.fresh(like.name))

    def forwards(
        self, block: tree.Block, versions: Versions, restored: frozenset[tree.Storage]
    ) -> list[Step]:
        """Brings `versions` to the block's end."""
        steps = []
        for statement in block:
            effect = self._effects.of(statement)
            before = {k: versions[k] for k in (*effect.reads, *effect.writes) if k in versions}
            if self._is_reversed(statement):
                restored |= self._arrays_needed(statement)
            for each in effect.writes:
                if isinstance(each, tree.Variable) or isinstance(statement, tree.DeclareArray):
                    versions[each] = self.fresh(each)
            after = before | {each: versions[each] for each in effect.writes}
            steps.append(Step(statement, before, after, restored))
        return steps

    def cotangent_arrays(self, block: tree.Block) -> tree.Block:
        """Declares one for each active array that the block declares."""
        declarations = []
        for each in block:
            if isinstance(each, tree.DeclareArray) and each.array in self._active:
                name, label = self._names.fresh(f"d_{each.array.name}"), each.array.label
                array = replace(each.array, name=name, label=label and f"d_{label}")
                self.rule.arrays[each.array] = array
                declarations.append(tree.DeclareArray(array, each.span))
        return tuple(declarations)

    def backwards(
        self, steps: list[Step], cotangents: Cotangents, *, to_the_end: bool
    ) -> tree.Block:
        """Writes the reverse into `cotangents`, and returns the forward run that it needs.

        Without `to_the_end`, nothing reads the state that the last statement leaves.
        """
        for step in reversed(steps):
            cotangents.span = Derived.of(step.statement.span)
            if isinstance(step.statement, tree.If | tree.Loop):
                self._compound(step, cotangents, to_the_end or step is not steps[-1])
            else:
                self._simple(step, cotangents)
        return tuple([each for step in steps for each in step.code])

    def _is_reversed(self, statement: tree.Statement) -> bool:
        return isinstance(statement, tree.If | tree.Loop) and any(
            each in self._active for each in self._effects.of(statement).writes
        )

    def _arrays_needed(self, statement: tree.Statement) -> set[tree.Storage]:
        """Those that its reverse must find as the statement found them."""
        return {each for each in self._effects.of(statement).reads if isinstance(each, tree.Array)}

    def _simple(self, step: Step, cotangents: Cotangents) -> None:
        statement, span = step.statement, step.statement.span
        match statement:
            case tree.Declare(variable, value) | tree.Assign(variable, value):
                result, now = step.after[variable], walk.substituted(value, step.before)
                step.code = (tree.Declare(result, now, span),)
                if variable in self._active:
                    self.rule.step(variable, value, result, now, cotangents)
            case tree.DeclareArray(array):
                step.code = (tree.DeclareArray(step.after[array], span),)
            case tree.Store(element):
                step.code = walk.renamed((statement,), step.before)
                if element.array in self._active:
                    self._store(statement, step.before, cotangents)
                if element.array in step.restored:
                    (store,) = step.code
                    assert isinstance(store, tree.Store)
                    old = tree.Variable(self._names.fresh("old"), element.type)
                    step.code = tree.Declare(old, store.element, span), store
                    cotangents.code.append(tree.Store(store.element, old, cotangents.span))

    def _store(self, store: tree.Store, versions: Versions, cotangents: Cotangents) -> None:
        if not (addition := single_addition(store)):
            self.rule.store(store, versions, cotangents)
        elif isinstance(term := addition.term, tree.Variable) and term in self._active:
            index = walk.substituted(store.element.index, versions)
            element = replace(
                store.element, array=self.rule.arrays[store.element.array], index=index
            )
            sign = tree.Constant(1.0 if addition.node.primitive == "+" else -1.0, FLOAT)
            cotangents.add(term, Term(cotangents.new(term, element), sign))

    def _compound(self, step: Step, cotangents: Cotangents, is_used: bool) -> None:
        statement, effect = step.statement, self._effects.of(step.statement)
        homes = {
            each: cotangents.enter(each)
            for each in (effect.reads | effect.writes if self._is_reversed(statement) else ())
            if isinstance(each, tree.Variable) and each in self._active
        }
        reverse: tree.Block = ()
        if isinstance(statement, tree.If) and self._is_reversed(statement):
            if_true, if_false = (
                self._body(block, dict(step.before), step, homes, to_the_end=False)
                for block in (statement.if_true, statement.if_false)
            )
            condition = walk.substituted(statement.condition, step.before)
            reverse = (tree.If(condition, if_true, if_false, statement.span),)
        elif isinstance(statement, tree.Loop) and self._is_reversed(statement):
            reverse = self._loop(statement, step, homes)
        if is_used and not step.code:
            start, copy = self._copy(step)
            logged, undo = self._log(step).block((copy,))
            step.code, reverse = start + logged, undo + reverse
        cotangents.code += reverse
        for variable, home in homes.items():
            cotangents.reopen(variable, home)

    def _body(
        self, block: tree.Block, versions: Versions, outer: Step, homes: Homes, *, to_the_end: bool
    ) -> tree.Block:
        steps = self.forwards(block, versions, outer.restored)
        arrays = self.cotangent_arrays(block)
        effect = self._effects.of_block(block)
        own = {v: home for v, home in homes.items() if v in effect.reads or v in effect.writes}
        cotangents = Cotangents(own, self._names.fresh, outer.statement.span)
        forward = self.backwards(steps, cotangents, to_the_end=to_the_end)
        return forward + arrays + cotangents.close()

    def _copy(self, step: Step) -> tuple[tree.Block, tree.Statement]:
        """A branch or a loop as it stands, after declarations of the versions that it makes."""
        statement, span = step.statement, step.statement.span
        self._copied += sum(1 for _ in walk.statements((statement,)))
        if self._copied > limits.DERIVED_STATEMENTS:
            raise CompileError(
                f"the derived gradient is past the limit of {limits.DERIVED_STATEMENTS:,} "
                "statements; nest less deeply, or write the gradient by hand",
                span,
            )
        start = tuple(
            tree.Declare(step.after[each], step.before[each], span)
            for each in self._effects.of(statement).writes
            if isinstance(each, tree.Variable)
        )
        own = {each: self.fresh(each) for each in walk.declared((statement,))}
        return start, walk.renamed((statement,), step.after | own)[0]

    def _log(self, step: Step) -> Log:
        arrays = [step.before[each] for each in step.restored if each in step.before]
        return Log(arrays, self._names.fresh, self._effects)

    def _loop(self, loop: tree.Loop, step: Step, homes: Homes) -> tree.Block:
        writes = self._effects.of(loop).writes
        carried = {each: self.fresh(each) for each in writes if isinstance(each, tree.Variable)}
        counter = {loop.counter.variable: self.fresh(loop.counter.variable)} if loop.counter else {}
        versions = step.before | carried | counter | _known_at_start(loop)
        body = self._body(loop.body, versions, step, homes, to_the_end=True)

        changed = self._effects.of_block(body).writes
        if any(homes.get(each) in changed for each in carried) or self._hands_on(loop, step):
            return self._last_trip_first(loop, step, carried | counter, body)
        # Each trip gets the same cotangents, as in a sum, so they can go in their own order.
        start = [tree.Declare(new, step.before[old], loop.span) for old, new in carried.items()]
        onward = [tree.Assign(new, versions[old], loop.span) for old, new in carried.items()]
        (header,) = walk.renamed((replace(loop, body=()),), step.before | carried | counter)
        assert isinstance(header, tree.Loop)
        return *start, replace(header, body=(*body, *onward))

    def _hands_on(self, loop: tree.Loop, step: Step) -> bool:
        """Whether the trips' order matters for more than variables."""
        arrays = [each for each in self._effects.of(loop).writes if isinstance(each, tree.Array)]
        return any(each in self._active or each in step.restored for each in arrays)

    def _last_trip_first(
        self, loop: tree.Loop, step: Step, at_start: Versions, body: tree.Block
    ) -> tree.Block:
        span = loop.span
        body = pruned(body, self._effects.of_block(body).writes)
        used = self._effects.of_block(body).reads
        saved = [each for each in self._effects.of(loop).writes if at_start.get(each) in used]
        start, copy = self._copy(step)
        assert isinstance(copy, tree.Loop)
        logged, undo = self._log(step).block(copy.body)
        count = self._forms.count(loop)
        if count and (ends := self._few_values(count)):
            kept = {step.after[each]: at_start[each] for each in saved}
            forward, reverse = by_counter(
                replace(copy, body=logged),
                (*undo, *body),
                at_start[count.counter],
                ends,
                kept,
                self._names.fresh,
            )
            step.code = start + forward
            return (reverse,)
        pushes = [tree.Push(step.after[each], span) for each in saved]
        pops = [tree.Declare(at_start[v], tree.Pop(v.type, span), span) for v in reversed(saved)]
        copy, body = replace(copy, body=(*pushes, *logged)), (*undo, *pops, *body)
        if count and (last := self._last_count(count)):
            step.code = *start, copy
            first, last = (walk.substituted(each, step.before) for each in (count.start, last))
            return (counting_down(at_start[count.counter], last, first, body, span),)
        trips, trip = (tree.Variable(self._names.fresh(name), INT) for name in ("trips", "trip"))
        step.code = start + counting(copy, trips)
        if count:
            first = tree.Variable(self._names.fresh("first"), INT)
            step.code = (
                tree.Declare(first, walk.substituted(count.start, step.before), span),
                *step.code,
            )
            now = affine.Affine({first: 1, trip: count.step}).expression()
            body = tree.Declare(at_start[count.counter], now, span), *body
        last_trip = affine.apply("-", trips, affine.integer(1))
        return (counting_down(trip, last_trip, affine.integer(0), body, span),)

    def _few_values(self, count: affine.Count) -> tuple[int, int] | None:
        """The counter's ends, if elements may leave at different trips, and these are few."""
        if not (self._knows_extents and count.has_other_exits and count.step == 1):
            return None
        first, end = self._forms.ends(count) or (0, 0)
        is_few = least(end - first) > 0 and most(end - first) <= _MOST_TRIPS_BY_COUNTER
        return (first, end) if is_few else None

    def _last_count(self, count: affine.Count) -> tree.Expression | None:
        """The counter's last value, if the header says it and it is far from overflowing."""
        if count.step != 1 or count.has_other_exits or len(count.limits) != 1:
            return None
        ((limit, is_reached),) = count.limits
        for form in map(self._forms.of, (count.start, limit)):
            if form is None or not form.is_far_from_overflow:
                return None
        if isinstance(limit, tree.Constant):
            return affine.integer(as_int(limit.value) - (not is_reached))
        return limit if is_reached else affine.apply("-", limit, affine.integer(1))


def _known_at_start(loop: tree.Loop) -> Versions:
    """The flags that `break` and `return` set are down whenever a trip starts."""
    return {
        test.operands[0]: tree.FALSE
        for test in affine.implied(loop.condition)
        if isinstance(test, tree.Apply)
        and test.primitive == "!"
        and isinstance(test.operands[0], tree.Variable)
    }
