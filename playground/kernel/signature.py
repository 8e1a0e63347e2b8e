"""A kernel's signature, and binding it to the shapes of a call."""

import functools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from playground.compiler import limits
from playground.compiler.errors import CompileError, ShapeError, Span, counted
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.parser import parse_signature
from playground.compiler.ir import builtins
from playground.compiler.ir.interface import AT_OUT_COORDS, RESULT, Input, Shape, accessor
from playground.compiler.ir.symbolic import greater, lesser
from playground.compiler.ir.types import FLOAT, INT, TYPES, Scalar

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    **{symbol: builtins.PRIMITIVES[symbol].meaning for symbol in "+-*/%"},
    "min": lesser,
    "max": greater,
}
_LARGEST_SIZE = 2**31 - 1
_FLOOR_DIVISION = re.compile(r"[^/\n]*\[[^\[\]/\n]*+//")  # Python's, inside brackets


@dataclass(frozen=True)
class Output:
    name: str  # RESULT if the signature gives it none
    shape: Shape  # without the batch
    type: Scalar = FLOAT
    domain: Shape | None = None  # of a scatter: the points that `main` runs for

    @property
    def runs_over(self) -> Shape:
        return self.shape if self.domain is None else self.domain


@dataclass(frozen=True)
class Bound:
    """A signature, for one call."""

    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    extents: tuple[tuple[str, int], ...]
    batch: Shape


def parse(span: Span) -> syntax.Signature:
    if _FLOOR_DIVISION.match(span.source.text, span.start):
        raise CompileError("'//' starts a comment; sizes are divided with '/'", span)
    node = parse_signature(span)
    if len(node.outputs) == 1 and (only := node.outputs[0]).name.text in (INT, FLOAT):
        unnamed = replace(only, name=replace(only.name, text=""), type=only.name)
        return node if only.type else replace(node, outputs=(unnamed,))
    return node


def output_names(node: syntax.Signature) -> tuple[str, ...]:
    return tuple(each.name.text for each in node.outputs if each.name.text)


class Signature:
    def __init__(self, node: syntax.Signature, domains: Mapping[str, syntax.Axes]) -> None:
        """`domains` has those of the outputs that are scatters."""
        self.node, self.span, self.domains = node, node.span, domains
        self.inputs = tuple(operand.name.text for operand in node.inputs)
        self.named_outputs = output_names(node)
        self.outputs = self.named_outputs or (RESULT,)
        self.input_types = tuple(map(_type, node.inputs))
        self.ints = {n for n, own in zip(self.inputs, self.input_types, strict=True) if own == INT}
        self.exact = set(self.ints)  # the inputs whose Python numbers are not taken as float32
        self.output_types = tuple(map(_type, node.outputs)) or (FLOAT,)
        self.output_axes = tuple(each.axes for each in node.outputs) or (None,)
        self.has_batch = any(operand.axes and operand.axes.batched for operand in node.inputs)
        self._refuse_clashes()
        bound = [
            size
            for operand in node.inputs
            for size in map(_input_size, operand.axes.sizes if operand.axes else ())
            if isinstance(size, str)
        ]
        with limits.deep_stack(node.span):
            computed = filter(None, (*self.output_axes, *domains.values()))
            used = [name for axes in computed for size in axes.sizes for name in _names(size)]
        self.extents = tuple(dict.fromkeys([*bound, *used]))
        self.keywords = tuple(name for name in self.extents if name not in bound)
        self._validate()
        every = (*(each.axes for each in node.inputs), *self.output_axes, *domains.values())
        sizes = (size for axes in filter(None, every) for size in axes.sizes)
        self.formulas = tuple(
            functools.partial(_evaluate, each)
            for each in sizes
            if not isinstance(each, syntax.Name)
        )

    @classmethod
    def any_shapes(cls, names: Sequence[str], span: Span) -> "Signature":
        operands = (syntax.Operand(span, syntax.Name(span, name), None) for name in names)
        return cls(syntax.Signature(span, tuple(operands), ()), {})

    def _refuse_clashes(self) -> None:
        refuse_clashing_inputs([each.name for each in (*self.node.inputs, *self.node.outputs)])

    def _validate(self) -> None:
        span, domains = self.span, self.domains.values()
        for axes in self.output_axes:
            if axes and axes.batched != self.has_batch:
                raise CompileError("'...' must stand in both an input and the output", axes.span)
            if not axes and not self.inputs:
                raise CompileError(
                    "a kernel that reads no input needs a shape: '#pragma signature -> [64, 64]'",
                    span,
                )
        for axes in domains:
            if axes.batched and not self.has_batch:
                raise CompileError("'...' must stand in an input too", axes.span)
        for name in self.extents:
            if name in (*self.inputs, *self.named_outputs, *TYPES, *builtins.CONSTANTS):
                raise CompileError(f"'{name}' already has a meaning, and cannot name a size", span)

    def rank(self, name: str) -> int | None:
        """Of an input, without the batch; None if it takes any shape."""
        axes = self.node.inputs[self.inputs.index(name)].axes
        return len(axes.sizes) if axes else None

    def domain_rank(self, at: int = 0) -> int | None:
        """Of what an output's section runs over; None if it depends on the call."""
        if axes := self.domains.get(self.outputs[at]) or self.output_axes[at]:
            return len(axes.sizes)
        ranks = [len(operand.axes.sizes) for operand in self.node.inputs if operand.axes]
        return max(ranks) if len(ranks) == len(self.inputs) else None

    def provisional(self) -> Bound:
        """With the names and the types, before any shapes are known."""
        inputs = zip(self.inputs, self.input_types, strict=True)
        outputs = zip(self.outputs, self.output_types, strict=True)
        return Bound(
            tuple(Input(name, (), type=type_) for name, type_ in inputs),
            tuple(Output(n, (), type_, () if n in self.domains else None) for n, type_ in outputs),
            tuple((name, 0) for name in self.extents),
            (),
        )

    def bind(self, shapes: Sequence[Shape], keywords: Mapping[str, object]) -> Bound:
        extents = {name: _keyword_size(name, keywords[name]) for name in self.keywords}
        inputs, batches = [], {}
        for operand, type_, shape in zip(self.node.inputs, self.input_types, shapes, strict=True):
            name, batched = operand.name.text, bool(operand.axes and operand.axes.batched)
            own = _bind_axes(operand, shape, extents)
            refuse_too_large(name, shape, operand.span)
            inputs.append(Input(name, own, batched, type_))
            if batched:
                batches[name] = shape[: len(shape) - len(own)]
        if len(set(batches.values())) > 1:
            found = " and ".join(f"{shape} in {name}" for name, shape in batches.items())
            raise ShapeError(f"'...' must be the same axes everywhere, but is {found}", self.span)
        batch = next(iter(batches.values()), ())
        outputs = []
        for name, type_, axes in zip(
            self.outputs, self.output_types, self.output_axes, strict=True
        ):
            shape, domain = self._output_shape(axes, inputs, extents), None
            refuse_too_large("the output" if name == RESULT else name, batch + shape, self.span)
            if over := self.domains.get(name):
                domain = self._output_shape(over, inputs, extents)
                refuse_too_large(f"the domain of {name}", batch + domain, over.span)
            outputs.append(Output(name, shape, type_, domain))
        return Bound(tuple(inputs), tuple(outputs), tuple(extents.items()), batch)

    def _output_shape(
        self, axes: syntax.Axes | None, inputs: Sequence[Input], extents: Mapping[str, int]
    ) -> Shape:
        if axes:
            return tuple(_output_size(size, extents) for size in axes.sizes)
        try:
            return np.broadcast_shapes(*(each.shape for each in inputs))
        except ValueError:
            shapes = " and ".join(f"{each.name} {each.shape}" for each in inputs)
            raise ShapeError(
                f"the shapes of {shapes} do not broadcast; give the output's shape after '->' "
                "in a signature",
                self.span,
            ) from None


def _type(operand: syntax.Operand) -> Scalar:
    if operand.type is None:
        return FLOAT
    if (word := operand.type.text) in (FLOAT, INT):
        return Scalar(word)
    is_type = word in TYPES or re.fullmatch(r"(u?int|b?float)\d+|long|double|half", word)
    problem = f"a tensor is float or int, not {word}" if is_type else f"expected ',' after '{word}'"
    raise CompileError(problem, operand.type.span)


def refuse_too_large(what: str, shape: Shape, span: Span) -> None:
    if math.prod(size or 1 for size in shape) > limits.TENSOR_ELEMENTS:
        raise ShapeError(
            f"{what} has shape {shape}, past the limit of {limits.TENSOR_ELEMENTS:,} elements", span
        )


def refuse_clashing_inputs(names: Sequence[syntax.Name]) -> None:
    taken = {"getOutputCoords"}
    for name in (each for each in names if each.text):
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
