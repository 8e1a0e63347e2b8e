"""Checks the arguments of an op that was exported from CUDA C, and launches its kernels.

Exported modules carry this file's text, after those of `integers` and `steps`.
"""

import importlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from playground.kernel.cuda_c.steps import Program, Run, run_program, stored

_Shape = tuple[int, ...]


class Function(NamedTuple):
    source: int  # its position among the sources
    name: str
    # For each number: its name, its size, and each scalar's offset and format. None for a pointer.
    parameters: tuple[tuple[str, int, tuple[tuple[int, str], ...]] | None, ...]


class Op:
    def __init__(
        self,
        sources: Sequence[str],
        inputs: Sequence[tuple[str, _Shape, bool]],
        outputs: Sequence[tuple[str, _Shape]],
        doubles: Collection[str],
        forward: Program,
        backward: Sequence[Program],
        untaken: Collection[str],
        fixed: Mapping[str, Sequence[float]],
    ) -> None:
        """`fixed` has the keywords that the launches' numbers were worked out from."""
        self._cupy = importlib.import_module("cupy")
        self._sources, self._inputs, self._outputs = sources, inputs, outputs
        self._doubles, self._forward, self._backward = doubles, forward, backward
        self._untaken, self._fixed = untaken, fixed
        self._functions: dict[Function, Any] = {}

    def forward(self, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        outputs = self._run(self._forward, *self._operands(inputs), keywords)
        return tuple(outputs) if len(outputs) > 1 else outputs[0]

    def backward(
        self, inputs: Sequence[Any], dy: Any, result: Any, keywords: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        batch, values = self._operands(inputs)
        for name, shape, array in self._for_each_output("dy", dy):
            if array is not None:
                values[f"grad({name})"] = own = self._checked(f"grad({name})", array, batch + shape)
                if name in self._untaken and (own != 0).any():
                    raise ValueError(f"the backward kernel does not take grad({name}); pass None")
        starts = {each.start for program in self._backward for each in program.buffers}
        if any(f"output {name}" in starts for name, _ in self._outputs):
            result = self.forward(inputs, keywords) if result is None else result
            for name, shape, array in self._for_each_output("result", result):
                values[f"output {name}"] = self._checked(name, array, batch + shape)
        found: dict[str, Any] = {}
        for program in self._backward:
            names = (name for name, _ in program.results)
            found |= zip(names, self._run(program, batch, values, keywords), strict=True)
        return tuple(found.get(f"grad({name})") for name, *_ in self._inputs)

    def _for_each_output(self, name: str, given: Any) -> list[tuple[str, _Shape, Any]]:
        if (count := len(self._outputs)) == 1:
            if given is None:
                raise TypeError(f"{name} must be an array, but is None")
            given = [given]
        elif not isinstance(given, tuple | list) or len(given) != count:
            raise TypeError(f"{name} must be a tuple with an entry for each of the {count} outputs")
        return [(*own, each) for own, each in zip(self._outputs, given, strict=True)]

    def _operands(self, inputs: Sequence[Any]) -> tuple[_Shape, dict[str, Any]]:
        given = [(*own, self._cupy.asarray(x)) for own, x in zip(self._inputs, inputs, strict=True)]
        batches = (x.shape[: max(x.ndim - len(own), 0)] for _, own, has, x in given if has)
        batch: _Shape = next(batches, ())
        for name, *_, array in given:
            if array.dtype == np.float64 and name not in self._doubles:
                raise TypeError(f"{name} is float64, but its pointer is not to doubles")
        return batch, {n: self._checked(n, x, batch * has + own) for n, own, has, x in given}

    def _checked(self, name: str, given: Any, shape: _Shape) -> Any:
        if (array := self._cupy.asarray(given)).shape != shape:
            raise ValueError(f"{name} must have shape {shape}, but has {array.shape}")
        return array

    def _run(
        self, program: Program, batch: _Shape, values: dict[str, Any], keywords: Mapping[str, Any]
    ) -> list[Any]:
        numbers = {name: np.ravel(each).tolist() for name, each in keywords.items()}
        for name, own in self._fixed.items():
            if numbers[name] != list(own):
                raise ValueError(f"a launch was computed from {name}; export again to change it")
        return run_program(program, values, numbers, batch, self._cupy, self._launch)

    def _launch(self, run: Run, given: list[Any]) -> None:
        own, (grid, block, shared_bytes) = run.kernel, run.geometry
        if own not in self._functions:
            code = self._sources[own.source]
            module = self._cupy.RawModule(code=code, options=(), name_expressions=(own.name,))
            self._functions[own] = module.get_function(own.name)
        if shared_bytes:  # a block gets over 48 KiB in all only on request
            self._functions[own].max_dynamic_shared_size_bytes = shared_bytes
        pairs = zip(own.parameters, given, strict=True)
        passed = tuple(_packed(each, *layout) if layout else each for layout, each in pairs)
        self._functions[own](grid, block, passed, shared_mem=shared_bytes)


def _packed(given: Sequence[Any], name: str, size: int, fields: Sequence[tuple[int, str]]) -> Any:
    """CuPy passes a NumPy array of one struct by value."""
    if len(given) != len(fields):
        raise TypeError(f"{name} takes {len(fields)} number(s), but got {len(given)}")
    data = np.zeros(max(size, 1), np.uint8)
    for (offset, format_), number in zip(fields, given, strict=True):
        value = np.array([float(number) if "float" in format_ else number])
        own = stored(name, value, format_, np).view(np.uint8)
        data[offset : offset + own.size] = own
    return data.view(f"V{data.size}")
