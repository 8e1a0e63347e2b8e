"""What the parts of the lowering share: the function that is being inlined, and one another."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from playground.compiler.errors import Span
from playground.compiler.frontend.cuda.lowering.branches import Path
from playground.compiler.frontend.cuda.lowering.builder import Builder
from playground.compiler.frontend.cuda.lowering.exits import Region
from playground.compiler.frontend.cuda.lowering.locals import Local
from playground.compiler.frontend.cuda.lowering.values import Guess, Place, Pointer, Value
from playground.compiler.frontend.cuda.spans import Spans
from playground.compiler.frontend.cuda.syntax import Function, Node, Type, Variable

if TYPE_CHECKING:
    from playground.compiler.frontend.cuda.lowering.calls import Calls
    from playground.compiler.frontend.cuda.lowering.expressions import Expressions
    from playground.compiler.frontend.cuda.lowering.globals import Globals
    from playground.compiler.frontend.cuda.lowering.initializers import Initializers
    from playground.compiler.frontend.cuda.lowering.statements import Statements


@dataclass
class Frame:
    function: Function
    path: tuple[Hashable, ...] = ()  # the calls that led here, the same in each pass
    callers: tuple[Function, ...] = ()
    places: dict[Variable, Place] = field(default_factory=dict)
    this: Place | None = None
    region: Region | None = None  # which `return` leaves; the kernel has none
    returns: list[Path] = field(default_factory=list)


class Context:
    expressions: Expressions
    statements: Statements
    calls: Calls
    initializers: Initializers
    globals: Globals

    def __init__(self, builder: Builder, spans: Spans, frame: Frame) -> None:
        self.builder, self.frame, self._spans = builder, frame, spans
        self.has_fences = False
        self.depth = 0

    def span(self, of: Node | Variable) -> Span:
        """Our header's code takes the span of the user's call."""
        return self._spans.of(of.at) if of.at else self.builder.span

    def site(self, key: Hashable) -> Hashable:
        return self.frame.path, key

    def local(
        self,
        key: Hashable,
        type_: Type,
        value: Value = (),
        name: str = "",
        *,
        is_fixed: bool = False,
        may_share: bool = False,
    ) -> Place:
        """Starts an object. It has a name if the user gave it one."""
        findings, site = self.builder.findings, self.site(key)
        guess = findings.guesses.setdefault(site, Guess())
        local = findings.target(site, lambda: Local(name or "t", name, type_, guess))
        local.start(self.builder, value, is_fixed=is_fixed, may_share=may_share)
        return Place(Pointer.to(local), type_, self.builder.span)
