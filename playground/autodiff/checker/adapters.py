"""Takes a function of PyTorch or JAX, with that framework's arrays, as the checker's subject."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.autodiff.checker.gradient import copies
from playground.autodiff.checker.kernels import input_tensors, is_kernel
from playground.autodiff.checker.outputs import with_named_outputs
from playground.autodiff.checker.point import Function, Recording, random_weights
from playground.autodiff.checker.report import Label
from playground.autodiff.foreign import calls
from playground.autodiff.foreign.calls import Call, Level, NotTheirsError
from playground.autodiff.foreign.derivatives import Derivative, draws_undone
from playground.autodiff.foreign.function import ForeignFunction, applied
from playground.autodiff.tape import Tape
from playground.autodiff.wrapper import Wrapper
from playground.eager import foreign_arrays
from playground.eager.tensor import Tensor, holds_python_numbers
from playground.ops.conversion import tensor


@dataclass(frozen=True)
class Adapted:
    f: Callable[..., Any]  # of the operands
    operands: Sequence[Tensor]
    labels: Mapping[int, Label]  # of those to check
    notes: Sequence[str]  # sentences on what is left out
    inputs: Sequence[int | None]  # for each leaf of the positional inputs, its operand


def as_foreign(
    f: Callable[..., Any], inputs: Sequence[Any], kwargs: Mapping[str, Any]
) -> ForeignFunction | None:
    """None if f is a function of Tensors. Only trying it can tell, and it may well be both."""
    if isinstance(f, ForeignFunction):
        return f
    if isinstance(f, Wrapper) or is_kernel(f):
        return None
    held = [each for _, each in getattr(f, "named_parameters", tuple)()]  # of a torch module
    if not (arrays := _foreign_arrays([*held, *inputs, *kwargs.values()])):
        return None
    theirs = ForeignFunction(f, str(foreign_arrays.framework_of(arrays[0])))
    is_likely = theirs.framework.owns(f) or any(map(foreign_arrays.requires_grad, arrays))
    with calls.random_state_kept(theirs.framework):
        return theirs if _is_theirs(theirs, inputs, kwargs, is_likely=is_likely) else None


def _is_theirs(
    theirs: ForeignFunction, inputs: Sequence[Any], kwargs: Mapping[str, Any], *, is_likely: bool
) -> bool:
    """Also if it takes neither kind of array, so that the framework's own error is shown."""
    f = theirs.__wrapped__
    if not is_likely and _takes_tensors(f, inputs, kwargs):
        return False
    try:
        call, operands = theirs.bind(inputs, kwargs)
        applied(call, _tensors(operands))
    except NotTheirsError:
        return False
    except Exception:
        return not (is_likely and _takes_tensors(f, inputs, kwargs))
    return True


def _foreign_arrays(arguments: Sequence[Any]) -> list[Any]:
    nests = [
        each
        for each in arguments
        if not (isinstance(each, Tensor | np.ndarray) or holds_python_numbers(each))
    ]
    leaves = (x for nest in nests for each in calls.imported() for _, x in each.flatten(nest)[0])
    return [leaf for leaf in leaves if foreign_arrays.framework_of(leaf)]


def _takes_tensors(f: Callable[..., Any], inputs: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    try:
        tensors = copies(input_tensors(f, inputs), widened=True)
        floats = [at for at, each in enumerate(tensors) if each.dtype.kind == "f"]
        Recording(Function(with_named_outputs(lambda *xs: f(*xs, **kwargs)), Tape), tensors, floats)
    except Exception:
        return False
    return True


def _tensors(operands: Sequence[Any]) -> list[Tensor]:
    return copies([tensor(foreign_arrays.detached(each)) for each in operands], widened=False)


@draws_undone()
def adapted(
    f: ForeignFunction, inputs: Sequence[Any], kwargs: Mapping[str, Any], *, with_parameters: bool
) -> Adapted:
    call, given = f.bind(inputs, kwargs, with_parameters=with_parameters)
    operands, count = _tensors(given), call.positional
    asked = {at for at, each in enumerate(given) if foreign_arrays.requires_grad(each)}
    floats = [
        at
        for at, each in enumerate(operands)
        if each.dtype.kind == "f" and (at in asked or call.places[at] < count)
    ]
    results = Derivative(call)(*operands)
    # To PyTorch's users an input that does not require grad, beside one that does, is a constant.
    is_marked = any(at < len(call.places) for at in asked)
    unasked = [at for at in floats if is_marked and at not in asked]
    constants = [at for at in unasked if not _has_a_gradient(call, operands, at)]
    floats = [at for at in floats if at not in constants]
    unconnected = _unconnected(call, operands, floats, results)
    notes = [
        *(f"Not checked: {call.labels[at]}, which does not require grad." for at in constants),
        *(
            f"Not checked: {call.labels[at]}, which cannot be moved without changing the module."
            for at in floats
            if at in call.bypassed
        ),
        *(
            f"Not checked: output{call.output_paths[at]}, which has no grad_fn."
            for at in unconnected
        ),
    ]

    def of_operands(*tensors: Tensor) -> Any:
        outputs = Derivative(call)(*tensors)
        return call.returned([None if at in unconnected else y for at, y in enumerate(outputs)])

    labels = {at: _label(call.labels[at]) for at in floats if at not in call.bypassed}
    places = {place: at for at, place in enumerate(call.places)}
    return Adapted(of_operands, operands, labels, notes, [*map(places.get, range(count))])


def _label(name: str) -> Label:
    position = name.removeprefix("input ")
    return int(position) if position.isdigit() else name


def _has_a_gradient(call: Call, operands: Sequence[Tensor], at: int) -> bool:
    random = np.random.default_rng(0)
    try:
        with Tape() as tape:
            tape.watch(operands[at])
            outputs = [each for each in Derivative(call)(*operands) if each.dtype.kind == "f"]
        dys = [random_weights(random, each.size).reshape(each.shape) for each in outputs]
        return bool(tape.gradient(outputs, operands[at], dys).numpy().any())
    except (RuntimeError, ValueError):
        return False


def _unconnected(
    call: Call, operands: Sequence[Tensor], floats: Sequence[int], results: Sequence[Tensor]
) -> list[int]:
    """The float outputs that are marked as not differentiable, if there is any other."""
    level = Level(len(operands), tuple(floats), seeded=())
    found = Derivative(call, (level,)).evaluate([each.numpy() for each in operands])
    if not (found.reached and any(found.reached)):
        return []
    return [at for at, y in enumerate(results) if y.dtype.kind == "f" and not found.reached[at]]
