"""Lowers a kernel, in as many passes as its `Findings` need."""

from playground.compiler.errors import CompileError
from playground.compiler.frontend.cuda.lowering.builder import Builder, Findings
from playground.compiler.frontend.cuda.lowering.calls import Calls
from playground.compiler.frontend.cuda.lowering.context import Context, Frame
from playground.compiler.frontend.cuda.lowering.expressions import Expressions
from playground.compiler.frontend.cuda.lowering.globals import Globals
from playground.compiler.frontend.cuda.lowering.initializers import Initializers
from playground.compiler.frontend.cuda.lowering.statements import Statements
from playground.compiler.frontend.cuda.lowering.values import UnsupportedError
from playground.compiler.frontend.cuda.spans import Spans
from playground.compiler.frontend.cuda.syntax import Function
from playground.compiler.ir import grid, tree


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
            return kernel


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
