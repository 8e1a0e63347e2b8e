"""A kernel's signature, and binding it to the shapes of a call."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from playground.compiler import limits
from playground.compiler.errors import CompileError, ShapeError, Span, counted
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.parser import parse_signature
from playground.compiler.ir import builtins
from playground.compiler.ir.interface import AT_OUT_COORDS, Input, Shape, accessor
from playground.compiler.ir.types import TYPES

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    **{symbol: builtins.PRIMITIVES[symbol].meaning for symbol in "+-*/%"},
    "min": min,
    "max": max,
}
_LARGEST_SIZE = 2**31 - 1
_FLOOR_DIVISION = re.compile(r"[^/\n]*\[[^\[\]/\n]*+//")  # Python's, inside brackets


@dataclass(frozen=True)
class Bound:
    """A signature, for one call."""

    inputs: tuple[Input, ...]
    output_shape: Shape  # without the batch
    extents: tuple[tuple[str, int], ...]
    batch: Shape


class Signature:
    def __init__(self, node: syntax.Signature) -> None:
        self.node = node
        self.span = node.span
        self.inputs = tuple(operand.name.text for operand in node.inputs)
        refuse_clashing_inputs([operand.name for operand in node.inputs])
        bound = [
            size
            for operand in node.inputs
            for size in map(_input_size, operand.axes.sizes if operand.axes else ())
            if isinstance(size, str)
        ]
        with limits.deep_stack(node.span):
            used = (
                [name for size in node.output.sizes for name in _names(size)] if node.output else []
            )
        self.extents = tuple(dict.fromkeys([*bound, *used]))
        self.keywords = tuple(name for name in self.extents if name not in bound)
        self._validate()

    @classmethod
    def parse(cls, span: Span) -> "Signature":
        if _FLOOR_DIVISION.match(span.source.text, span.start):
            raise CompileError("'//' starts a comment; sizes are divided with '/'", span)
        return cls(parse_signature(span))

    @classmethod
    def any_shapes(cls, names: Sequence[str], span: Span) -> "Signature":
        operands = (syntax.Operand(span, syntax.Name(span, name), None) for name in names)
        return cls(syntax.Signature(span, tuple(operands), None))

    def _validate(self) -> None:
        output, span = self.node.output, self.span
        batched = any(operand.axes and operand.axes.batched for operand in self.node.inputs)
        if output and output.batched != batched:
            raise CompileError("'...' must stand in both an input and the output", output.span)
        if not output and not self.inputs:
            raise CompileError(
                "a kernel that reads no input needs a shape: '#pragma signature -> [64, 64]'", span
            )
        for name in self.extents:
            if name in (*self.inputs, *TYPES, *builtins.CONSTANTS):
                raise CompileError(f"'{name}' already has a meaning, and cannot name a size", span)

    def rank(self, name: str) -> int | None:
        """Of an input, without the batch; None if it takes any shape."""
        axes = self.node.inputs[self.inputs.index(name)].axes
        return len(axes.sizes) if axes else None

    def output_rank(self) -> int | None:
        """Without the batch; None if it depends on the call."""
        if self.node.output:
            return len(self.node.output.sizes)
        ranks = [len(operand.axes.sizes) for operand in self.node.inputs if operand.axes]
        return max(ranks) if len(ranks) == len(self.inputs) else None

    def bind(self, shapes: Sequence[Shape], keywords: Mapping[str, object]) -> Bound:
        extents = {name: _keyword_size(name, keywords[name]) for name in self.keywords}
        inputs, batches = [], {}
        for operand, shape in zip(self.node.inputs, shapes, strict=True):
            name, batched = operand.name.text, bool(operand.axes and operand.axes.batched)
            own = _bind_axes(operand, shape, extents)
            refuse_too_large(name, shape, operand.span)
            inputs.append(Input(name, own, batched))
            if batched:
                batches[name] = shape[: len(shape) - len(own)]
        if len(set(batches.values())) > 1:
            found = " and ".join(f"{shape} in {name}" for name, shape in batches.items())
            raise ShapeError(f"'...' must be the same axes everywhere, but is {found}", self.span)
        batch = next(iter(batches.values()), ())
        output = self._output_shape(inputs, extents)
        refuse_too_large("the output", batch + output, self.span)
        return Bound(tuple(inputs), output, tuple(extents.items()), batch)

    def _output_shape(self, inputs: Sequence[Input], extents: Mapping[str, int]) -> Shape:
        if self.node.output:
            return tuple(_output_size(size, extents) for size in self.node.output.sizes)
        try:
            return np.broadcast_shapes(*(each.shape for each in inputs))
        except ValueError:
            shapes = " and ".join(f"{each.name} {each.shape}" for each in inputs)
            raise ShapeError(
                f"the shapes of {shapes} do not broadcast; give the output's shape after '->' "
                "in a signature",
                self.span,
            ) from None


def refuse_too_large(what: str, shape: Shape, span: Span) -> None:
    if math.prod(size or 1 for size in shape) > limits.TENSOR_ELEMENTS:
        raise ShapeError(
            f"{what} has shape {shape}, past the limit of {limits.TENSOR_ELEMENTS:,} elements", span
        )


def refuse_clashing_inputs(names: Sequence[syntax.Name]) -> None:
    taken = {"getOutputCoords"}
    for name in names:
        readers = {accessor(name.text), accessor(name.text) + AT_OUT_COORDS}
        if clash := readers & taken:
            raise CompileError(
                f"{min(clash)} would have two meanings; rename '{name.text}'", name.span
            )
        taken |= readers


def _whole_number(node: syntax.Expression) -> int | None:
    if isinstance(node, syntax.Literal) and re.fullmatch(r"\d{1,20}", node.text):
        return int(node.text)
    return None


def _input_size(node: syntax.Expression) -> str | int:
    size = node.text if isinstance(node, syntax.Name) else _whole_number(node)
    if size is None:
        raise CompileError("an input's axis is a name or a whole number", node.span)
    return size


def _operation(node: syntax.Expression) -> tuple[str, Sequence[syntax.Expression]]:
    if isinstance(node, syntax.Binary) and node.operator in _ARITHMETIC:
        return node.operator, (node.left, node.right)
    if isinstance(node, syntax.Call) and node.name.text in _ARITHMETIC and len(node.arguments) == 2:
        return node.name.text, node.arguments
    raise CompileError("a size is made of names, whole numbers, + - * / %, min and max", node.span)


def _names(node: syntax.Expression) -> list[str]:
    if isinstance(node, syntax.Name):
        return [node.text]
    if _whole_number(node) is not None:
        return []
    return [name for operand in _operation(node)[1] for name in _names(operand)]


def _evaluate(node: syntax.Expression, extents: Mapping[str, int]) -> int:
    if isinstance(node, syntax.Name):
        return extents[node.text]
    if (number := _whole_number(node)) is not None:
        return number
    symbol, (left, right) = _operation(node)
    a, b = _evaluate(left, extents), _evaluate(right, extents)
    if symbol in ("/", "%") and b == 0:
        raise ShapeError("this size divides by zero", node.span)
    return _ARITHMETIC[symbol](a, b)


def _output_size(node: syntax.Expression, extents: Mapping[str, int]) -> int:
    size = _evaluate(node, extents)
    if not 0 <= size <= _LARGEST_SIZE:
        values = ", ".join(f"{name} = {value}" for name, value in extents.items())
        problem = "negative" if size < 0 else f"past the limit of {limits.TENSOR_ELEMENTS:,}"
        raise ShapeError(
            f"this size is {problem}" + (f" with {values}" if values else ""), node.span
        )
    return size


def _keyword_size(name: str, value: object) -> int:
    if not isinstance(value, int | np.integer) or abs(int(value)) > _LARGEST_SIZE:
        raise TypeError(f"the size {name} must be a 32-bit int, but got {value!r}")
    return int(value)


def _bind_axes(operand: syntax.Operand, shape: Shape, extents: dict[str, int]) -> Shape:
    """The input's shape without its batch. Adds the sizes that it binds to `extents`."""
    if operand.axes is None:
        return shape
    name, sizes = operand.name.text, operand.axes.sizes
    if len(shape) < len(sizes) or (len(shape) > len(sizes) and not operand.axes.batched):
        wanted = "at least " * operand.axes.batched + counted(len(sizes), "axis", "axes")
        raise ShapeError(f"{name} must have {wanted}, but has shape {shape}", operand.span)
    own = shape[len(shape) - len(sizes) :]
    for node, actual in zip(sizes, own, strict=True):
        size = _input_size(node)
        expected = extents.setdefault(size, actual) if isinstance(size, str) else size
        if actual != expected:
            because = (
                f"{size} is already {expected}" if isinstance(size, str) else f"it must be {size}"
            )
            raise ShapeError(
                f"{name} has shape {shape}, so this axis is {actual}, but {because}", node.span
            )
    return own
