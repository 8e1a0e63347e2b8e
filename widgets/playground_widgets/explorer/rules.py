"""Gradient rules as text: the built-in ones to start from, and edited ones made safe to run."""

import ast
import functools
import inspect
import re
import textwrap
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets.explorer import limits
from playground_widgets.worker import OutOfTimeError, time_allowed

Rule = Callable[..., Any]

_FILE = "<rule>"
_POLL = "__poll__"


class RuleError(Exception):
    """An edited rule that cannot be run. Line and column are from 1."""

    def __init__(self, op: str, reason: str, line: int = 1, column: int = 1) -> None:
        super().__init__(f"the rule of {op}, line {line}: {reason}")
        self.op, self.reason, self.line, self.column = op, reason, line, column


@functools.cache
def built_in_text(op: str) -> str:
    """The library's own source, as a user would write it: without types, and nothing deferred."""
    rule = _library.rule_of(op)
    helpers = [
        _plain(each, name)
        for name, each in rule.__globals__.items()
        if name.startswith("_") and inspect.isfunction(each) and f"{name}(" in _plain(rule, "rule")
    ]
    return "\n\n".join([_plain(rule, "rule"), *helpers]).replace("lambda: ", "")


def _plain(function: Rule, name: str) -> str:
    source = textwrap.dedent(inspect.getsource(function))
    node = ast.parse(source).body[0]
    if isinstance(node, ast.FunctionDef):
        lines = source.splitlines()
        header = next(at for at, line in enumerate(lines) if re.search(r"\) -> .*:$", line))
        parameters, body = node.args, "\n".join(lines[header + 1 :])
    else:
        last = [each for each in ast.walk(node) if isinstance(each, ast.Lambda)][-1]
        parameters, body = last.args, f"    return {ast.unparse(last.body)}"
    for each in ast.walk(parameters):
        if isinstance(each, ast.arg):
            each.annotation, each.arg = None, "result" if each.arg == "_" else each.arg
    return f"def {name}({ast.unparse(parameters)}):\n{body}"


def checked_texts(texts: Mapping[str, str]) -> dict[str, str]:
    for op, text in texts.items():
        pg.GradientRegistry().register(op, print)  # refuses an op that takes no rule
        if not isinstance(text, str):
            raise TypeError(f"the rule of {op} must be source text, but got {type(text).__name__}")
    return {op: textwrap.dedent(text).strip("\n") for op, text in texts.items()}


def plain_registry(texts: Mapping[str, str]) -> pg.GradientRegistry:
    registry = pg.GradientRegistry.default()
    for op, text in texts.items():
        rule = _guard(op, functools.partial(_defined, op, text, {}))
        registry.register(op, rule, replace=True)
    return registry


class GuardedRules:
    """A registry whose edited rules can be stopped, and whose prints are kept for the widget."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.printed = ""
        self.registry = pg.GradientRegistry.default()
        for op, text in texts.items():
            self.registry.register(op, self._lazy(op, text), replace=True)

    def _lazy(self, op: str, text: str) -> Rule:
        """Defined when it is first needed, so a broken rule harms only the ops that use it."""
        defined = functools.cache(lambda: _defined(op, text, {"print": self._print}))

        def rule(*tensors: pg.Tensor, **attributes: Any) -> Any:
            def call() -> Any:
                gradients = defined()(*tensors, **attributes)
                if not isinstance(gradients, list | tuple):
                    return gradients
                return [each() if callable(each) else each for each in gradients]

            try:
                with time_allowed(limits.SECONDS_FOR_A_RULE):
                    return _guard(op, call)
            except OutOfTimeError as error:
                line = _last_line(error.__context__)
                raise RuleError(op, f"{error}, so it was stopped", line) from None

        return rule

    def _print(self, *values: object, sep: str = " ", end: str = "\n", **_: object) -> None:
        if len(self.printed) < limits.MOST_PRINTED:
            self.printed = (self.printed + sep.join(map(str, values)) + end)[: limits.MOST_PRINTED]


def _defined(op: str, text: str, extras: Mapping[str, Any]) -> Rule:
    names = {"pg": pg, "np": np, **_library.OPS, **_library.rule_of(op).__globals__, **extras}
    names[_POLL] = _library.raise_if_cancelled
    tree = _Polling().visit(ast.parse(text, _FILE))
    exec(compile(ast.fix_missing_locations(tree), _FILE, "exec"), names)
    rule: Rule | None = names.get("rule")
    if not callable(rule):
        raise RuleError(op, "define a function named rule: rule(dy, result, *inputs)")
    return rule


def _guard(op: str, action: Callable[[], Any]) -> Any:
    try:
        return action()
    except (RuleError, _library.Cancelled):
        raise
    except SyntaxError as error:
        place = error.lineno or 1, max(error.offset or 1, 1)
        raise RuleError(op, f"{type(error).__name__}: {error.msg}", *place) from None
    except BaseException as error:  # `exit()` must not end the widget's thread
        raise RuleError(op, f"{type(error).__name__}: {error}", _last_line(error)) from None


def _last_line(error: BaseException | None) -> int:
    frames = traceback.walk_tb(error.__traceback__ if error else None)
    return [1, *(line for frame, line in frames if frame.f_code.co_filename == _FILE)][-1]


class _Polling(ast.NodeTransformer):
    """Makes each loop and function ask whether to stop.

    A trace function would not do: it is switched off once it raises, so a loop around
    `try ... except` would run on for ever.
    """

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        poll = ast.Call(ast.Name(_POLL, ast.Load()), [], [])
        if isinstance(node, ast.While | ast.For | ast.FunctionDef):
            blamed = node.body[0] if isinstance(node, ast.FunctionDef) else node
            node.body.insert(0, ast.copy_location(ast.Expr(poll), blamed))
        elif isinstance(node, ast.comprehension):
            node.ifs.insert(0, ast.UnaryOp(ast.Not(), poll))
        elif isinstance(node, ast.Lambda):
            node.body = ast.BoolOp(ast.Or(), [poll, node.body])
        return node
