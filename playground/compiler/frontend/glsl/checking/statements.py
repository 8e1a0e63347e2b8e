"""Checks the statements of one function."""

from dataclasses import dataclass, field

from playground.compiler.errors import CompileError, Span
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.checking import operators
from playground.compiler.frontend.glsl.checking.builder import Builder
from playground.compiler.frontend.glsl.checking.declarations import Declarations
from playground.compiler.frontend.glsl.checking.expressions import Expressions
from playground.compiler.frontend.glsl.checking.scope import Scope
from playground.compiler.frontend.glsl.checking.values import Value, scalar
from playground.compiler.ir import tree, walk
from playground.compiler.ir.types import INTEGERS, VOID, Type


@dataclass
class _Switch:
    """A switch becomes a loop that runs once, so a `continue` inside has to be passed on."""

    continuing: tree.Variable
    continues: list[syntax.Jump] = field(default_factory=list)


class Statements:
    def __init__(
        self, builder: Builder, expressions: Expressions, declarations: Declarations, result: Value
    ) -> None:
        self._builder = builder
        self._expressions = expressions
        self._declarations = declarations
        self._result = result
        self._breakable: list[_Switch | syntax.Loop] = []

    def block(self, node: syntax.Statement | syntax.Case | None, scope: Scope) -> tree.Block:
        """A branch or a body, checked in the scope given."""
        with self._builder.capture() as block:
            if isinstance(node, syntax.Block | syntax.Case):
                for statement in node.statements:
                    self._statement(statement, scope)
            elif node is not None:
                self._statement(node, scope)
        return tuple(block)

    def _statement(self, node: syntax.Statement, scope: Scope) -> None:
        self._builder.span = node.span
        with self._builder.nested(node.span):
            match node:
                case syntax.Variables():
                    self._declarations.variables(node, scope)
                case syntax.Evaluate() if node.expression:
                    self._expressions.effects(node.expression, scope)
                case syntax.Block():
                    self._builder.emit(*self.block(node, Scope(scope)))
                case syntax.If():
                    condition = self._expressions.condition(node.condition, scope)
                    if_true = self.block(node.if_true, Scope(scope))
                    if_false = self.block(node.if_false, Scope(scope))
                    self._builder.emit(tree.If(condition, if_true, if_false, node.span))
                case syntax.Loop():
                    self._loop(node, Scope(scope))
                case syntax.Switch():
                    self._switch(node, scope)
                case syntax.Jump():
                    self._jump(node)
                case syntax.Return():
                    self._return(node, scope)

    def _loop(self, node: syntax.Loop, scope: Scope) -> None:
        builder, span = self._builder, node.span
        start = self.block(node.start, scope)
        counter = start[0] if len(start) == 1 and isinstance(start[0], tree.Declare) else None
        if counter is None:
            builder.emit(*start)
        # What the condition declares lives for one trip, and the step comes after that.
        inner = Scope(scope)
        with builder.capture() as test:
            condition = self._loop_condition(node.condition, inner)
        with builder.capture() as step:
            if node.step:
                self._expressions.effects(node.step, scope)
        self._breakable.append(node)
        body = self.block(node.body, Scope(inner))
        self._breakable.pop()

        # A Loop's header holds only expressions and assignments. The rest moves into the body.
        assignments = tuple(each for each in step if isinstance(each, tree.Assign))
        simple_step = len(assignments) == len(step)
        if condition and (test or not simple_step or not node.tests_first):
            test.append(tree.If(tree.negation(condition), (tree.Jump("break", span),), (), span))
            condition = None
        if not node.tests_first:
            test = self._after_first_trip(test, span)
        elif not simple_step:
            test, assignments = self._after_first_trip(step, span) + test, ()
        builder.emit(tree.Loop(counter, condition or tree.TRUE, assignments, (*test, *body), span))

    def _loop_condition(
        self, node: syntax.Expression | syntax.Variables | None, scope: Scope
    ) -> tree.Expression | None:
        if isinstance(node, syntax.Variables):
            self._declarations.variables(node, scope)
            node = node.declarators[0].name
        return self._expressions.condition(node, scope) if node else None

    def _after_first_trip(self, block: list[tree.Statement], span: Span) -> list[tree.Statement]:
        again = self._builder.local("again", tree.FALSE)
        return [tree.If(again, tuple(block), (), span), tree.Assign(again, tree.TRUE, span)]

    def _switch(self, node: syntax.Switch, scope: Scope) -> None:
        builder, span = self._builder, node.span
        selector = builder.snapshot(self._expressions.value(node.selector, scope))
        if selector.type not in map(Type, INTEGERS):
            raise CompileError(f"switch needs an int, but got {selector.type}", node.selector.span)
        matches = self._case_matches(node, selector, scope)
        running = builder.local("running", tree.FALSE)
        switch = _Switch(builder.local("continuing", tree.FALSE))
        self._breakable.append(switch)
        body: list[tree.Statement] = []
        inner = Scope(scope)
        blocks = self._shared_by_cases([self.block(case, inner) for case in node.cases])
        for case, match, block in zip(node.cases, matches, blocks, strict=True):
            body.append(tree.Assign(running, tree.either(running, match), case.span))
            body.append(tree.If(running, block, (), case.span))
        self._breakable.pop()
        builder.emit(tree.Loop(None, tree.TRUE, (), (*body, tree.Jump("break", span)), span))
        if switch.continues:
            passed_on = self.block(switch.continues[0], scope)
            builder.emit(tree.If(switch.continuing, passed_on, (), span))

    def _shared_by_cases(self, blocks: list[tree.Block]) -> list[tree.Block]:
        """Declares ahead of the switch what one case declares and a later one uses."""
        later: set[tree.Storage | None] = set()
        result = []
        for block in reversed(blocks):
            kept: list[tree.Statement] = []
            for each in block:
                if isinstance(each, tree.DeclareArray) and each.array in later:
                    self._builder.emit(each)
                elif isinstance(each, tree.Declare) and each.variable in later:
                    self._builder.declare(scalar(each.variable))
                    kept.append(tree.Assign(each.variable, each.value, each.span))
                else:
                    kept.append(each)
            result.append(tuple(kept))
            for each in walk.statements(block) if len(result) < len(blocks) else ():
                later |= {walk.stored(each), *walk.used(*walk.own_expressions(each))}
        return result[::-1]

    def _case_matches(
        self, node: syntax.Switch, selector: Value, scope: Scope
    ) -> list[tree.Expression]:
        """For each case, whether the switch starts there."""
        labels: dict[tree.Expression | None, None] = {}
        for case in node.cases:
            label = None
            if case.label:
                value = self._expressions.value(case.label, scope)
                (label,) = operators.convert(value, selector.type, "a case", case.label.span).parts
                label = self._builder.constants.formula(label) or label
            if label in labels:
                raise CompileError("this case appears twice", case.span)
            labels[label] = None
        equal = {
            label: self._builder.local("t", operators.apply("==", selector.parts[0], label))
            for label in labels
            if label
        }
        unmatched = self._builder.local("unmatched", tree.TRUE)
        for match in equal.values():
            self._builder.assign(
                scalar(unmatched), scalar(tree.both(unmatched, tree.negation(match)))
            )
        return [equal[label] if label else unmatched for label in labels]

    def _jump(self, node: syntax.Jump) -> None:
        if not self._breakable:
            raise CompileError(f"'{node.kind}' is outside any loop", node.span)
        innermost = self._breakable[-1]
        if node.kind == "continue" and isinstance(innermost, _Switch):
            innermost.continues.append(node)
            self._builder.assign(scalar(innermost.continuing), scalar(tree.TRUE))
            self._builder.emit(tree.Jump("break", node.span))
        else:
            self._builder.emit(tree.Jump(node.kind, node.span))

    def _return(self, node: syntax.Return, scope: Scope) -> None:
        type_ = self._result.type
        if node.value:
            value = self._expressions.value(node.value, scope)
            if type_ == VOID != value.type:
                raise CompileError(
                    "a void function returns no value; the output is set with setOutput(...)",
                    node.value.span,
                )
            value = operators.convert(value, type_, "the result", node.value.span)
            self._builder.assign(self._result, value)
        elif type_ != VOID:
            raise CompileError(f"this function must return {type_}", node.span)
        self._builder.emit(tree.Jump("return", node.span))
