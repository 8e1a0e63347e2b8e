"""Lowers a kernel, in as many passes as its `Findings` need."""

from playground.compiler import limits
from playground.compiler.errors import CompileError
from playground.compiler.frontend.cuda.lowering.builder import Builder, Findings
from playground.compiler.frontend.cuda.lowering.calls import Calls, Closure
from playground.compiler.frontend.cuda.lowering.context import Context, Frame
from playground.compiler.frontend.cuda.lowering.expressions import Expressions
from playground.compiler.frontend.cuda.lowering.globals import Globals
from playground.compiler.frontend.cuda.lowering.initializers import Initializers
from playground.compiler.frontend.cuda.lowering.locals import Local
from playground.compiler.frontend.cuda.lowering.pointers import Buffer
from playground.compiler.frontend.cuda.lowering.statements import Statements
from playground.compiler.frontend.cuda.lowering.values import UnsupportedError
from playground.compiler.frontend.cuda.spans import Spans
from playground.compiler.frontend.cuda.syntax import Function
from playground.compiler.ir import grid, tree, walk


def lower_kernel(function: Function, name: str, spans: Spans) -> grid.GridKernel:
    findings = Findings()
    while True:
        try:
            kernel = _pass(function, name, spans, findings)
        except CompileError:
            if findings.take_news():  # what it refused may follow from a wrong assumption
                continue
            raise
        if not findings.take_news():
            _refuse_if_too_large(kernel.module)
            return kernel


def _refuse_if_too_large(module: tree.Module) -> None:
    elements, pending = 0, [(each, 1) for each in module.main]
    for count, (statement, depth) in enumerate(pending, start=1):
        pending += [(each, depth + 1) for each in walk.inner_statements(statement)]
        elements += statement.array.length if isinstance(statement, tree.DeclareArray) else 0
        for used, limit, what in (
            (count, limits.INLINED_OPERATIONS, "statements"),
            (depth, limits.NESTING, "levels of nesting"),
            (elements, limits.ARRAY_ELEMENTS, "elements in a thread's arrays"),
        ):
            if used > limit:
                message = (
                    f"with its calls inlined, this kernel is past the limit of {limit:,} {what}"
                )
                raise CompileError(message, statement.span)


def _pass(function: Function, name: str, spans: Spans, findings: Findings) -> grid.GridKernel:
    span = spans.of(function.at)
    if function.body is None:
        raise CompileError(f"'{name}' is declared, but its definition is not here", span)
    builder = Builder(findings, span)
    context = Context(builder, spans, Frame(function))
    context.expressions = Expressions(context)
    context.statements, context.calls = Statements(context), Calls(context)
    context.initializers, context.globals = Initializers(context), Globals(context)
    names = [builder.name(each.name or "unnamed") for each in function.parameters]
    for target in findings.targets.values():  # of the passes before
        target.is_live = not isinstance(target, Local | Closure)
        if isinstance(target, Buffer):
            builder.reserve(target.name)
    parameters = []
    for variable, own in zip(function.parameters, names, strict=True):
        try:
            parameters.append(context.globals.parameter(variable, own))
        except UnsupportedError as error:
            raise CompileError(str(error), context.span(variable)) from None
    context.statements.lower(function.body)
    main = (*context.globals.prologue, *builder.block)
    module = tree.Module(grid.INTERFACE, tuple(context.globals.uniforms), (), (), main, span)
    memories = tuple(context.globals.memories)
    return grid.GridKernel(
        name, tuple(parameters), memories, module, function.most_threads, context.has_fences
    )
