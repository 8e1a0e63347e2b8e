"""How generated code reads the inputs, and adds to their gradients."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from playground.compiler.analysis.affine import Affine, Forms
from playground.compiler.analysis.fan_in import sums_many_terms
from playground.compiler.analysis.ranges import Ranges
from playground.compiler.codegen.cuda import syntax
from playground.compiler.codegen.cuda.launching import Gradient
from playground.compiler.codegen.cuda.names import Names
from playground.compiler.codegen.cuda.syntax import Code, call
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Input, accessor, adder, dtype_of
from playground.compiler.ir.symbolic import greater, most
from playground.compiler.ir.types import FLOAT, INT, Scalar

# A gradient that sums many terms an element does so in float64, and in several copies, since
# atomic additions to one address wait for each other.
_ELEMENTS_OF_ALL_COPIES = 2**16
_MOST_COPIES = 1024


class Tensors:
    def __init__(
        self,
        module: tree.Module,
        ranges: Ranges,
        dtype: np.dtype[Any],
        names: Names,
        site: Callable[[tree.Read], str],
    ) -> None:
        self._interface = interface = module.interface
        self._dtype = dtype
        self._names, self._prefix = names, "sum_" if interface.is_scatter else "grad_"
        self._site = site
        self._forms = Forms(module.main, dict(interface.extents))
        self._has_batch = interface.has_batch
        self._checked: dict[str, list[str]] = {}
        self.gradients = tuple(
            self._gradient(interface.input(name), sums_many_terms(module, ranges, name))
            for name in interface.adds_to
        )
        self.loaded_ahead: dict[str, str] = {}  # by input, a local array that `turn` indexes
        for each in interface.inputs:
            names.of("input", each.name)

    def _type(self, scalar: Scalar) -> str:
        return syntax.type_name(scalar, self._dtype)

    def _is_per_item(self, input_: Input) -> bool:
        return self._has_batch and input_.batched

    def _gradient(self, input_: Input, has_many_terms: bool) -> Gradient:
        size = math.prod(input_.shape)
        if not has_many_terms:
            return Gradient(input_.name, self._dtype.name, 1)
        dtype = dtype_of(input_.type, np.dtype(np.float64)).name
        copies = 1 if self._is_per_item(input_) else _ELEMENTS_OF_ALL_COPIES // max(most(size), 1)
        return Gradient(input_.name, dtype, min(max(copies, 1), _MOST_COPIES))

    def whole(self, name: str) -> str:
        """The parameter that holds an input, for all of a batch."""
        if self._is_per_item(self._interface.input(name)):
            return self._names.of("whole input", f"all_{name}")
        return self._names.of("input", name)

    def _own_gradient(self, name: str) -> str:
        return self._names.of("gradient", f"{self._prefix}{name}")

    def _gradient_start(self, gradient: Gradient) -> str | None:
        input_ = self._interface.input(gradient.input)
        size = math.prod(input_.shape)
        if gradient.copies > 1:
            return f"thread / 32 % {gradient.copies} * {size}"
        return f"item * {size}" if self._is_per_item(input_) else None

    def _whole_gradient(self, gradient: Gradient) -> str:
        if self._gradient_start(gradient):
            return self._names.of("whole gradient", f"all_{self._prefix}{gradient.input}")
        return self._own_gradient(gradient.input)

    def parameters(self) -> list[str]:
        inputs = ((self._type(each.type), self.whole(each.name)) for each in self._interface.inputs)
        results = [f"{_sum_type(each)}* {self._whole_gradient(each)}" for each in self.gradients]
        return [
            *(f"const {type_}* __restrict__ {name}" for type_, name in inputs),
            *(results or [f"{self._type(self._interface.output_type)}* __restrict__ output"]),
        ]

    def within_item(self, position: str) -> str:
        size = greater(math.prod(self._interface.output_shape), 1)
        return f"{position} % {size}" if self._has_batch else position

    def declarations(self, position: str) -> dict[str, list[str]]:
        """By name, what accesses may need, for the item of the batch that holds this position."""
        size = greater(math.prod(self._interface.output_shape), 1)
        found = {"item": [f"const unsigned item = {position} / {size};"]}
        for each in filter(self._is_per_item, self._interface.inputs):
            name, start = self._names.of("input", each.name), f"item * {math.prod(each.shape)}"
            whole = self.whole(each.name)
            found[name] = [f"const {self._type(each.type)}* {name} = {whole} + {start};"]
        for gradient in self.gradients:
            if skipped := self._gradient_start(gradient):
                name, whole = self._own_gradient(gradient.input), self._whole_gradient(gradient)
                found[name] = [f"{_sum_type(gradient)}* {name} = {whole} + {skipped};"]
        return found | self._checked

    def is_at_position(self, read: tree.Read) -> bool:
        """Whether it reads the element that lies in its array as the output element does in its."""
        input_ = self._interface.input(read.input)
        return (
            input_.shape == self._interface.output_shape
            and (input_.batched or not self._has_batch)
            and all(
                self._forms.of(index) == Affine.of(tree.Coordinate(axis)) and read.in_range
                for axis, index in enumerate(read.indices or ())
            )
        )

    def read(self, read: tree.Read, indices: Sequence[Code]) -> Code:
        if read.input in self.loaded_ahead and self.is_at_position(read):
            return Code(f"{self.loaded_ahead[read.input]}[turn]")
        array = self._names.of("input", read.input)
        if place := self._sure_offset(read, indices):
            return Code(f"{array}[{place}]")
        function = self._names.of("reader", accessor(read.input))
        self._define(function, read, f"return {array}[{{}}];", is_adder=False)
        return call(function, *indices, *self._site_argument(read))

    def add(self, target: tree.Read, indices: Sequence[Code], value: Code) -> Code:
        array = self._own_gradient(target.input)
        if place := self._sure_offset(target, indices):
            return call("atomicAdd", f"&{array}[{place}]", value)
        function = self._names.of(
            "adder", "addOutput" if self._interface.is_scatter else adder(target.input)
        )
        self._define(function, target, f"atomicAdd(&{array}[{{}}], entry);", is_adder=True)
        return call(function, *indices, value, *self._site_argument(target))

    def _sure_offset(self, read: tree.Read, indices: Sequence[Code]) -> Code | None:
        shape = self._interface.input(read.input).shape
        if read.indices is None and shape == self._interface.output_shape:
            return Code("offset")
        return None if shape and walk.fails_itself(read) else syntax.offset(indices, shape)

    def _policy(self, read: tree.Read) -> str:
        policy = self._interface.out_of_bounds
        has_nearest = 0 not in self._interface.input(read.input).shape
        return policy if has_nearest or policy == "zero" else "raise"

    def _site_argument(self, read: tree.Read) -> list[str]:
        return [self._site(read)] if self._policy(read) == "raise" else []

    def _define(self, function: str, read: tree.Read, access: str, *, is_adder: bool) -> None:
        """A lambda for accesses that may be out of range. `access` has a place for the offset."""
        shape, policy = self._interface.input(read.input).shape, self._policy(read)
        indices = [Code(f"index{axis}") for axis in range(len(shape))]
        parameters = [f"int {index}" for index in indices]
        parameters += [f"{self._type(read.type)} entry"] * is_adder + ["int site"] * (
            policy == "raise"
        )
        pairs = list(zip(indices, shape, strict=True))
        if policy == "clamp":
            nearest = [call("pg::clamp", index, 0, size - 1) for index, size in pairs]
            body = [access.format(syntax.offset(nearest, shape))]
        else:
            is_inside = " && ".join(call("pg::inside", *pair).text for pair in pairs)
            body = [f"if ({is_inside}) {access.format(syntax.offset(indices, shape))}"]
            if policy == "raise":
                body.append(f"else {call('guard.fail', 'site', *indices)};")
            body += [] if is_adder else ["return 0;"]
        result = "" if is_adder else f" -> {self._type(read.type)}"
        header = f"const auto {function} = [&]({', '.join(parameters)}){result} {{"
        self._checked[function] = [header, *syntax.indented(body), "};"]


def _sum_type(gradient: Gradient) -> str:
    dtype = np.dtype(gradient.dtype)
    return syntax.type_name(FLOAT if dtype.kind == "f" else INT, dtype)
