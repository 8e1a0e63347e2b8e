"""A kernel as a `torch.library` custom op, whose schema has the kernel's own names.

It only hands its arguments to the operator in `torch_call`. Importing this module registers that
one, which is all that a file from `torch.export` needs. Pickles name `custom_op`, so it stays here.
"""

import hashlib
import keyword
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch._library.custom_ops import CustomOpDef

from playground import process
from playground.compiler.ir.types import FLOAT
from playground.export import torch_call
from playground.kernel import arguments

# Before any of these would need a rule of its own, the op gives way to one that has them all.
_DECOMPOSES_AT = ("AutogradCPU", "AutogradCUDA", "AutogradMeta", "FuncTorchBatched", "Batched")

_exported: dict[str, "KernelOp"] = {}
_lock = process.fork_safe_lock()


def custom_op(kernel: str) -> "KernelOp":
    """`kernel` is the JSON of a Kernel's arguments."""
    with _lock:
        if kernel not in _exported:
            _exported[kernel] = KernelOp(kernel)
    return _exported[kernel]


class KernelOp(CustomOpDef):  # type: ignore[misc]
    def __init__(self, kernel: str) -> None:
        self._kernel, definition = kernel, torch_call.definition_of(kernel)
        names, signature = definition.arguments, definition.signature
        spelled = {each: _free_name(each, set(names) - {each}) for each in names}
        self._inputs = [spelled[each] for each in signature.inputs]
        self._sizes = [spelled[each] for each in signature.keywords]
        self._uniforms = [(name, spelled[name], own) for name, own in definition.uniforms.items()]
        self._outputs = len(signature.outputs)
        # It is named for its code, since torch.compile's caches on disk know it only by name.
        name = f"kernel_{hashlib.sha256(kernel.encode()).hexdigest()[:16]}"
        super().__init__("playground", name, self._own_schema(), self._call, torch_call.TAGS)
        self.register_kernel(None, self._call)
        self.register_fake(self._call)
        for key in _DECOMPOSES_AT:
            self._lib.impl(name, self._call, key)

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        if not torch.compiler.is_exporting():
            return self._opoverload(*inputs, **named)
        # A file that named this op would open only where the same kernel had been exported.
        known = [*self._inputs, *self._sizes, *(spelled for _, spelled, _ in self._uniforms)]
        if len(inputs) > len(self._inputs) or any(n not in known[len(inputs) :] for n in named):
            return self._opoverload(*inputs, **named)  # which says what is wrong
        return self._call(*inputs, *(named[n] for n in self._inputs[len(inputs) :]), **named)

    def __reduce__(self) -> tuple[Any, ...]:
        return custom_op, (self._kernel,)

    def _own_schema(self) -> str:
        named = [f"SymInt {each}" for each in self._sizes]
        for _, spelled, uniform in self._uniforms:
            # A `float` would take a Parameter too, and silently give it no gradient.
            kind = "Scalar[]" if uniform.type.shape else "Scalar"
            named.append(
                f"{kind} {spelled}" if uniform.default is None else f"{kind}? {spelled}=None"
            )
        takes = [*(f"Tensor {each}" for each in self._inputs), *(["*", *named] if named else [])]
        gives = "Tensor" if self._outputs == 1 else f"({', '.join(['Tensor'] * self._outputs)})"
        return f"({', '.join(takes)}) -> {gives}"

    def _call(self, /, *inputs: torch.Tensor, **named: Any) -> Any:
        ints, floats = self._numbers(named)
        outputs = torch_call.call(inputs, self._kernel, ints, floats, "", 0)
        return outputs[0] if self._outputs == 1 else tuple(outputs)

    def _numbers(self, named: Mapping[str, Any]) -> tuple[list[Any], list[Any]]:
        """As `torch_call` takes them. They may be symbolic, so their ranges wait for the run."""
        ints = [named[each] for each in self._sizes]
        floats: list[Any] = []
        for name, spelled, uniform in self._uniforms:
            value = uniform.default if named.get(spelled) is None else named[spelled]
            numbers = value if isinstance(value, list | tuple) else [value]
            is_float = uniform.type.scalar == FLOAT
            if len(numbers) != uniform.type.size or not all(
                _is_plain(n, is_float) for n in numbers
            ):
                numbers = arguments.uniform_value(name, uniform.type, value)  # or it raises
            if is_float:
                floats += map(torch.sym_float, numbers)
            else:
                ints += map(torch.sym_int, numbers)
        return ints, floats


def _is_plain(number: object, may_be_float: bool) -> bool:
    is_float = isinstance(number, float | torch.SymFloat)
    return may_be_float if is_float else isinstance(number, int | torch.SymInt | torch.SymBool)


def _free_name(name: str, taken: Collection[str]) -> str:
    """torch.compile writes Python, where `lambda` cannot name an argument: it is `lambda_`."""
    while keyword.iskeyword(name) or name == "self" or name in taken:
        name += "_"
    return name
