"""The value of what follows `#if` or `#elif`."""

from collections.abc import Container, Sequence

from playground.compiler.errors import CompileError, Span
from playground.compiler.frontend.glsl import grammar, literals, syntax
from playground.compiler.frontend.glsl.lexer import NAME, NUMBER, Token
from playground.compiler.frontend.glsl.macros import Expander
from playground.compiler.ir.builtins import PRIMITIVES
from playground.compiler.ir.types import FLOAT, INT, wrap


def holds(tokens: Sequence[Token], macros: Container[str], expander: Expander, line: Span) -> bool:
    expanded = expander.expand(_with_defined_answered(tokens, macros))
    if not expanded:
        raise CompileError("this needs a condition, as in '#if N > 2'", line)
    return _value(grammar.parse(expanded, "expression", line)) != 0


def _with_defined_answered(tokens: Sequence[Token], macros: Container[str]) -> list[Token]:
    result, at = [], 0
    while at < len(tokens):
        token = tokens[at]
        if token.text == "defined":
            match tokens[at + 1 : at + 4]:
                case [name, *_] if name.type == NAME:
                    at += 1
                case [Token(text="("), name, Token(text=")")] if name.type == NAME:
                    at += 3
                case _:
                    raise CompileError("expected a macro's name, as in 'defined(N)'", token.span)
            token = Token(NUMBER, str(int(name.text in macros)), token.span)
        result.append(token)
        at += 1
    return result


def _value(node: syntax.Expression) -> int:
    match node:
        case syntax.Literal() if (constant := literals.constant(node)).type != FLOAT:
            return int(constant.value)
        case syntax.Name():
            # C would take 0, and so silently misread a size or a const.
            raise CompileError(
                f"'{node.text}' is not a macro; test for one with #ifdef, and test a size, "
                "a const or a uniform with a plain 'if'",
                node.span,
            )
        case syntax.Unary(operator="+"):
            return _value(node.operand)
        case syntax.Unary():
            return _apply(node.operator.replace("-", "unary -"), _value(node.operand))
        case syntax.Binary(operator="&&"):
            return int(bool(_value(node.left) and _value(node.right)))
        case syntax.Binary(operator="||"):
            return int(bool(_value(node.left) or _value(node.right)))
        case syntax.Binary() if node.operator in PRIMITIVES:
            return _apply(node.operator, _value(node.left), _value(node.right))
        case syntax.Ternary():
            return _value(node.if_true if _value(node.condition) else node.if_false)
    raise CompileError("#if takes only whole numbers, macros and operators", node.span)


def _apply(primitive: str, *operands: int) -> int:
    return wrap(PRIMITIVES[primitive].meaning(*operands), INT)
