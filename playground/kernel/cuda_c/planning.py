"""The launches of one call, and of its hand-written backward, with their numbers worked out."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from playground.compiler.derive.backward import Backward
from playground.compiler.errors import ShapeError
from playground.compiler.ir.grid import GridKernel, Parameter
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.runtime.launch_limits import refusal
from playground.kernel.cuda_c.arithmetic import Numbers
from playground.kernel.cuda_c.definition import CudaText, held_as
from playground.kernel.cuda_c.lines import (
    BEFORE,
    GRAD,
    Argument,
    Line,
    Pointer,
    buffer_of,
    declaration,
    text_of,
)
from playground.kernel.cuda_c.steps import Buffer, Copy, Keyword, Place, Program, Run
from playground.kernel.signature import Bound

_VECTOR = re.compile(r"\b[a-z_]*(char|short|int|long|float|double|half|bfloat16)[24]\b")


class Code(NamedTuple):
    kernel: GridKernel
    # If so, it is this that runs. Its cotangents follow the kernel's own arguments.
    backward: Backward | None = None


class Replay(NamedTuple):
    buffers: list[Buffer]
    steps: list[Run | Copy]
    names: dict[tuple[str, int], str]  # by tensor and launch, a buffer that must not be changed


def output_value(name: str) -> str:
    """Among a program's values, an input has its own name, and a dy is `grad(y)`."""
    return f"output {name}"


class Planner:
    def __init__(self, text: CudaText, bound: Bound, uniforms: Uniforms, is_wide: bool) -> None:
        self.text, self.is_wide = text, is_wide
        self.dtype = np.dtype(np.float64 if is_wide else np.float32)
        self.shapes = {each.name: each.shape for each in bound.inputs}
        self.shapes |= {each.name: each.shape for each in bound.outputs}
        self._shared = {each.name for each in bound.inputs if not each.batched}
        sizes = {name: (size,) for name, size in bound.extents}
        self._numbers = text.arithmetic.evaluate({**sizes, **uniforms}, self.dtype)

    def forward(self) -> Program:
        lines, outputs = self.lines(self.text.forward), self.text.signature.outputs
        taken = (each.tensor for line in lines for _, each in line.pointers)
        changed = {*outputs, *(name for line in lines for name in line.stored)}
        buffers = [
            self.initial(name, name, name in changed) for name in dict.fromkeys([*taken, *outputs])
        ]
        return Program(
            buffers, [self.run(each, {}) for each in lines], [(name, False) for name in outputs]
        )

    def written(self, wanted: Iterable[str]) -> Program:
        lines, results = self.lines(self.text.backward), self.gradients(wanted)
        changed = {name for line in lines for name in line.stored} | {name for name, _ in results}
        pointers = [each for line in self.text.backward for _, each in line.pointers]
        replay = self.replay({(x.tensor, x.launch) for x in pointers if x.role == BEFORE})
        taken = {each.buffer: each for each in pointers if each.role != BEFORE}
        buffers = [self._of_backward(each, name in changed) for name, each in taken.items()]
        buffers, steps = [*replay.buffers, *buffers], [*replay.steps]
        for number, line in enumerate(lines):
            earlier = {each.buffer: each for _, each in line.pointers if each.role == BEFORE}
            names = {name: replay.names[x.tensor, x.launch] for name, x in earlier.items()}
            for name in sorted(line.stored & earlier.keys()):
                steps.append(Copy(f"{name} for {number + 1}", names[name]))
                names[name] = f"{name} for {number + 1}"
                buffers.append(self.empty(names[name], earlier[name].tensor))
            steps.append(self.run(line, names))
        return Program(buffers, steps, results)

    def replay(self, states: Collection[tuple[str, int]]) -> Replay:
        """Runs what is needed to know these tensors before the launches at these positions."""
        needed: set[str] = set()
        again: dict[int, Line] = {}
        for at, written in reversed([*enumerate(self.text.forward)]):
            for line in (each for each in self.lines([written]) if each.stored & needed):
                again[at] = line
                needed.update(each.tensor for _, each in line.pointers)
            needed.update(tensor for tensor, launch in states if launch == at)
        own = {name: f"{name} again" for name in sorted(needed)}
        changed = {name for line in again.values() for name in line.stored}
        buffers = [self.initial(own[name], name, name in changed) for name in own]
        replay = Replay(buffers, [], {})
        for at in range(len(self.text.forward)):
            for tensor in sorted(tensor for tensor, launch in states if launch == at):
                name = own[tensor]
                if any(tensor in line.stored for later, line in again.items() if later >= at):
                    name = buffer_of(tensor, BEFORE, at)
                    buffers.append(self.empty(name, tensor))
                    replay.steps.append(Copy(name, own[tensor]))
                replay.names[tensor, at] = name
            if at in again:
                replay.steps.append(self.run(again[at], own))
        return replay

    def gradients(self, inputs: Iterable[str]) -> list[tuple[str, bool]]:
        """As a program's results."""
        return [(buffer_of(name, GRAD), name in self._shared) for name in inputs]

    def initial(self, buffer: str, tensor: str, is_changed: bool) -> Buffer:
        """A buffer with what the tensor holds before the first launch."""
        start = tensor if tensor in self.text.signature.inputs else None
        return Buffer(buffer, self._format(tensor), self.shapes[tensor], start, is_changed)

    def empty(self, buffer: str, tensor: str) -> Buffer:
        return Buffer(buffer, self._format(tensor), self.shapes[tensor], None, True)

    def lines(self, written: Iterable[Line]) -> list[Line]:
        """With their templates' instances. An empty tensor may leave one nothing to do."""
        found = []
        for line in written:
            geometry, template_arguments, *_ = numbers = self._numbers[line]
            if 0 in geometry.grid + geometry.block and any(0 in x for x in self.shapes.values()):
                continue
            kernel = line.kernel
            if template_arguments:
                kernel = line.name.instance(template_arguments, self.text.includes)
            if [x.fields for x in kernel.parameters] != [x.fields for x in line.kernel.parameters]:
                raise ShapeError("a parameter's type cannot depend on a size", line.span)
            # A derived kernel may need twice the shared memory, so that is asked for.
            asked = geometry.shared_bytes * (line in self.text.backward)
            if reason := refusal(kernel, geometry, asked):
                raise ShapeError(f"cannot launch {kernel.name}: {reason}", line.span)
            found.append(replace(line, kernel=kernel))
            self._numbers[found[-1]] = numbers
        return found

    def numbers(self, line: Line) -> Numbers:
        return self._numbers[line]

    def run(self, line: Line, names: Mapping[str, str]) -> Run:
        """`names` has the buffers that stand in for those that the line spells."""
        pairs = zip(line.kernel.parameters, line.arguments, strict=True)
        arguments = [self._passed(line, *each) for each in pairs]
        renamed = [
            x._replace(buffer=names.get(x.buffer, x.buffer)) if isinstance(x, Place) else x
            for x in arguments
        ]
        return Run(Code(line.kernel), self._numbers[line].geometry, renamed)

    def _format(self, name: str) -> str:
        return held_as(self.text.formats[name], self.is_wide)

    def _of_backward(self, pointer: Pointer, is_changed: bool) -> Buffer:
        name, tensor = pointer.buffer, pointer.tensor
        is_output = tensor in self.text.signature.outputs
        if pointer.role == GRAD:
            start = name if is_output else None
            return Buffer(name, self._format(name), self.shapes[tensor], start, is_changed)
        buffer = self.initial(name, tensor, is_changed)
        return buffer._replace(start=output_value(tensor)) if is_output else buffer

    def _passed(
        self, line: Line, parameter: Parameter, argument: Argument
    ) -> Place | Keyword | tuple[float, ...] | None:
        if argument is None:
            return None
        if not isinstance(argument, Pointer):
            values = self._numbers[line].values
            return values.get(parameter.name, Keyword(text_of(argument.tokens)))
        offset = self._numbers[line].offsets[parameter.name]
        size = math.prod(self.shapes[argument.tensor])
        if not 0 <= offset <= size:
            message = f"this points to element {offset:,} of {argument.tensor}, which has {size:,}"
            raise ShapeError(message, argument.span)
        if _VECTOR.search(parameter.spelling) and offset % len(parameter.fields):
            raise ShapeError(
                f"'{declaration(parameter)}' must start at a multiple of {len(parameter.fields)} "
                f"elements, but this is element {offset:,} of {argument.tensor}",
                argument.span,
            )
        return Place(argument.buffer, offset)
