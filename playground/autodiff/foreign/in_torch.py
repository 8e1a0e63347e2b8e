"""Runs a PyTorch function and its backward passes."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from playground.autodiff.foreign.calls import Call, Evaluation, Level, Rebuild
from playground.autodiff.foreign.replicas import Replicator
from playground.eager import foreign_arrays
from playground.eager.dtypes import Array

PACKAGE, NAME = foreign_arrays.TORCH, "PyTorch"

_OPS = torch.library.CustomOpDef | torch._ops.OpOverload | torch._ops.OpOverloadPacket
_ONCE_DIFFERENTIABLE = "torch::autograd::Error"  # the node that stands for such a backward


def owns(f: object) -> bool:
    return isinstance(f, torch.nn.Module | _OPS) or _function_class(f) is not None


def _function_class(f: object) -> Any:
    """The `autograd.Function`, given that or its `apply`."""
    owner = getattr(f, "__self__", f) if getattr(f, "__name__", "") == "apply" else f
    is_one = isinstance(owner, type) and issubclass(owner, torch.autograd.Function)
    return owner if is_one else None


def signature(f: Callable[..., Any]) -> inspect.Signature:
    if function := _function_class(f):
        found = inspect.signature(function.forward)
        takes_ctx = function.setup_context is torch.autograd.Function.setup_context
        return found.replace(parameters=list(found.parameters.values())[takes_ctx:])
    if isinstance(f, torch.library.CustomOpDef):
        return inspect.signature(f._init_fn)
    return inspect.signature(f.forward if isinstance(f, torch.nn.Module) else f)


def parameters(f: Callable[..., Any]) -> dict[str, Any]:
    module = getattr(f, "__self__", f)
    named = module.named_parameters() if isinstance(module, torch.nn.Module) else ()
    return {name: each for name, each in named if each.requires_grad and is_float(each)}


def flatten(nest: Any) -> tuple[list[tuple[str, Any]], Rebuild]:
    leaves, tree = pytree.tree_flatten_with_path(nest, lambda each: type(each) is torch.Size)
    return [(pytree.keystr(path), leaf) for path, leaf in leaves], tree.unflatten


def is_float(array: Any) -> bool:
    return bool(array.is_floating_point())


def random_state() -> list[Array]:
    on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return [each.numpy() for each in (torch.get_rng_state(), *on_gpus)]


def set_random_state(state: Sequence[Array]) -> None:
    torch.set_rng_state(torch.from_numpy(state[0]))
    torch.cuda.set_rng_state_all(map(torch.from_numpy, state[1:]))


def evaluate(call: Call, arrays: Sequence[Array], levels: Sequence[Level]) -> Evaluation:
    tracked = {at for level in levels for at in level.wanted}
    if len(levels) > 1:  # `once_differentiable` leaves its mark only if dy requires grad
        tracked.update(range(levels[0].below, levels[-1].below))
    with torch.inference_mode(False), torch.enable_grad():
        try:
            return _evaluate(call, arrays, levels, tracked)
        except RuntimeError as error:
            # A function that differentiates inside needs its inputs in a graph.
            if "not require grad" not in str(error):
                raise
        floats = {at for at, each in enumerate(arrays) if each.dtype.kind == "f"}
        return _evaluate(call, arrays, levels, floats)


def _evaluate(
    call: Call, arrays: Sequence[Array], levels: Sequence[Level], tracked: set[int]
) -> Evaluation:
    own = parameters(call.f)
    device = next((each.device for each in own.values()), call.device)
    operands = [
        torch.from_numpy(np.array(each)).to(device).requires_grad_(at in tracked)
        for at, each in enumerate(arrays)
    ]
    originals = {at: own[name] for at, name in enumerate(call.parameters, len(call.places))}
    outputs = values = _forward(call, operands[: len(call.labels)], originals, device)
    reached = None
    for level in levels:
        leaves = [_leaves_below(each) for each in outputs]
        call.bypassed |= {at for at, x in originals.items() if any(id(x) in ids for ids in leaves)}
        reached = [{at for at, x in enumerate(operands) if id(x) in ids} for ids in leaves]
        if any(None in leaves[at] for at in level.seeded):
            raise RuntimeError("it is marked once_differentiable")
        outputs = _gradients(outputs, operands, level, is_last=level is levels[-1])
    return Evaluation([*map(_to_numpy, outputs)], [*map(_to_numpy, values)], reached)


def _forward(
    call: Call, operands: Sequence[torch.Tensor], originals: dict[int, Any], device: Any
) -> list[torch.Tensor]:
    def constant(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return torch.from_numpy(value.copy()).to(device)
        return value.clone() if isinstance(value, torch.Tensor) else value

    is_wide = any(each.dtype == torch.float64 for each in operands)
    stand_ins = {id(each): operands[at] for at, each in originals.items()}
    replica = Replicator(torch.float64 if is_wide else torch.float32, stand_ins)
    given = [each.clone() for each in operands[: len(call.places)]]  # a leaf cannot be written to
    nodes = [each.grad_fn for each in given]
    args, kwargs = call.arguments(given, lambda value: replica(constant(value)))
    if function := _function_class(call.f):
        if kwargs:  # `apply` takes none
            (bound := signature(function).bind(*args, **kwargs)).apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        result = function.apply(*args, **kwargs)
    else:
        result = replica(call.f)(*args, **kwargs)
    for at, (after, before, node) in enumerate(zip(given, operands, nodes, strict=False)):
        if torch.equal(after, before) or _are_equal_but_for_nan(after, before):
            continue
        call.written.add(at)
        if node is not None and after.grad_fn is node:
            raise ValueError(
                f"{call.name} changes {call.labels[at]} in place without autograd's knowledge, "
                "which spoils the gradient of whatever else uses that tensor; work on a clone, or "
                "in an autograd.Function, call ctx.mark_dirty on it and return it"
            )
    return call.outputs(result)


def _are_equal_but_for_nan(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())


def _gradients(
    outputs: Sequence[torch.Tensor], operands: Sequence[torch.Tensor], level: Level, is_last: bool
) -> list[torch.Tensor]:
    sources = [operands[at] for at in level.wanted]
    pairs = zip((outputs[at] for at in level.seeded), operands[level.below :], strict=False)
    # Each is a copy, since a backward may write to its dy.
    seeded = [(y, dy.to(y, copy=True)) for y, dy in pairs if y.requires_grad]
    if not seeded:
        return [*map(torch.zeros_like, sources)]
    targets, dys = zip(*seeded, strict=True)
    found = torch.autograd.grad(targets, sources, dys, create_graph=not is_last, allow_unused=True)
    return [torch.zeros_like(x) if g is None else g for g, x in zip(found, sources, strict=True)]


def _leaves_below(output: torch.Tensor) -> set[int | None]:
    """The ids of the tensors that its graph starts from; and None if a node refuses gradients."""
    found: set[int | None] = {id(output)} if output.requires_grad else set()
    seen, pending = {None}, [output.grad_fn]
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += [each for each, _ in node.next_functions]
            if node.name() == _ONCE_DIFFERENTIABLE:
                found.add(None)
            elif not node.next_functions and hasattr(node, "variable"):
                found.add(id(node.variable))
    return found


def _to_numpy(tensor: torch.Tensor) -> Array:
    return foreign_arrays.as_numpy(foreign_arrays.detached(tensor).to_dense())
