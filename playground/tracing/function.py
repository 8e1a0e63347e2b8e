"""Keeps a function's graphs, and picks the one for each call."""

import functools
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from playground import process, random
from playground.autodiff import nesting
from playground.autodiff.wrapper import Wrapper
from playground.compiler import stopping
from playground.eager import devices, recording, variable
from playground.eager.tensor import Tensor, as_tensor
from playground.tracing import surroundings, traced
from playground.tracing.fusion.rewriting import Versions
from playground.tracing.graph import Graph
from playground.tracing.tracer import trace

GRAPHS_KEPT = 32

_lock = process.fork_safe_lock()


class _Slot(NamedTuple):
    """In a nest, the place of the tensor with this index."""

    at: int


def _filled(nest: Any, tensors: list[Tensor]) -> Any:
    return nesting.map_leaves(
        lambda leaf: tensors[leaf.at] if type(leaf) is _Slot else leaf,
        nest,
        lambda each: type(each) is _Slot,
    )


class _Call:
    """A call's arguments, split into the tensors and all that a graph is specialised on."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.tensors: list[Tensor] = []
        self.objects: list[Any] = []  # told apart by identity
        self._slots: dict[int, _Slot] = {}
        self._arguments = args, kwargs
        self.key = devices.chosen(None), self._key(args), self._key(dict(sorted(kwargs.items())))

    def _key(self, value: Any) -> Any:
        if _is_input(value):
            # A tensor that is passed twice stays one, as a tape in the function would see it.
            if id(value) not in self._slots:
                self._slots[id(value)] = _Slot(len(self.tensors))
                self.tensors.append(as_tensor(value))
            tensor = self.tensors[self._slots[id(value)].at]
            return self._slots[id(value)], tensor.shape, tensor.dtype, tensor.device
        if isinstance(value, list | tuple):
            return type(value), *map(self._key, value)
        if isinstance(value, dict):
            return type(value), *((self._constant(key), self._key(x)) for key, x in value.items())
        return self._constant(value)

    def _constant(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return type(value), *map(self._constant, value)
        if surroundings.is_plain(value):
            return type(value), repr(value)  # which tells 0.0 from -0.0, and takes NaN for itself
        self.objects.append(value)
        return id(value)

    def arguments(self, tensors: list[Tensor]) -> Any:
        """The args and kwargs, with these tensors in place of the given ones."""
        return nesting.map_leaves(
            lambda leaf: tensors[self._slots[id(leaf)].at] if _is_input(leaf) else leaf,
            self._arguments,
            lambda nest: not any(map(_is_input, nesting.leaves(nest))),
        )


def _is_input(value: Any) -> bool:
    return isinstance(value, Tensor | np.ndarray) and not isinstance(value, variable.Variable)


class _Entry(NamedTuple):
    graphs: Versions
    returned: Any  # with a slot for each output
    places: list[surroundings.Place]
    objects: list[Any]  # kept alive, so that no other object gets an id that is in the key
    time_limit: float  # around the trace: it hid any longer limit that the function sets itself

    def is_current(self) -> bool:
        is_covered = stopping.seconds_allowed() <= self.time_limit
        return is_covered and all(each.is_unchanged() for each in self.places)


class Function(Wrapper):
    """What `function` returns. A copy, also a pickled one, traces for itself."""

    _is_transparent = True  # it takes and gives what f does; the checker looks for this

    def __init__(self, f: Callable[..., Any]) -> None:
        if not callable(f):
            raise TypeError(f"function takes a callable, but got {type(f).__name__}")
        super().__init__(f)
        self._name = getattr(f, "__name__", type(f).__name__)
        self._bound_to: tuple[Any, ...] = ()
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()

    def __get__(self, instance: object, _owner: object = None) -> "Function":
        return self if instance is None else _Method(self, instance)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_entries": OrderedDict()}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if recording.current.is_tracing or traced.is_standing_in():
            return self.__wrapped__(*self._bound_to, *args, **kwargs)
        call = _Call(self._bound_to + args, kwargs)
        if entry := self._found(call):
            return _filled(entry.returned, entry.graphs.for_this_call().run(call.tensors))
        entry, outputs = self._trace(call)
        return _filled(entry.returned, outputs)

    def graph(self, /, *args: Any, **kwargs: Any) -> Graph:
        """The fused graph for these arguments. Variables and the random stream stay as they are."""
        if recording.current.is_tracing:
            raise RuntimeError("ask for a graph outside the function that is being traced")
        with recording.paused(), variable.undoing(), random._undoing():
            call = _Call(self._bound_to + args, kwargs)
            return (self._found(call) or self._trace(call)[0]).graphs.unrecorded

    def _found(self, call: _Call) -> _Entry | None:
        with _lock:
            if entry := self._entries.get(call.key):
                self._entries.move_to_end(call.key)
        return entry if entry and entry.is_current() else None

    def _trace(self, call: _Call) -> tuple[_Entry, list[Tensor]]:
        returned = None

        def flat(tensors: list[Tensor]) -> list[Tensor]:
            nonlocal returned
            args, kwargs = call.arguments(tensors)
            outputs: list[Tensor] = []
            take = functools.partial(self._take, outputs)
            returned = nesting.map_leaves(take, self.__wrapped__(*args, **kwargs))
            return outputs

        before = surroundings.places(self.__wrapped__, call.objects)
        graph, outputs = trace(self._name, flat, call.tensors)
        places = surroundings.depended_on(before, graph.constants.values())
        entry = _Entry(Versions(graph), returned, places, call.objects, stopping.seconds_allowed())
        with _lock:
            self._entries[call.key] = entry
            if len(self._entries) > GRAPHS_KEPT:
                self._entries.popitem(last=False)
        return entry, outputs

    def _take(self, outputs: list[Tensor], leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            outputs.append(as_tensor(leaf))
            return _Slot(len(outputs) - 1)
        if not surroundings.is_plain(leaf):
            raise TypeError(
                f"under pg.function, {self._name} may return tensors, numbers, strings and None, "
                f"in lists, tuples and dicts, but it returned a {type(leaf).__name__}"
            )
        return leaf

    def __repr__(self) -> str:
        return f"function({self._name})"


class _Method(Function):
    """A function in a class, bound to an instance. All instances share its graphs."""

    def __init__(self, unbound: Function, instance: object) -> None:
        vars(self).update(vars(unbound))
        self._unbound, self._bound_to = unbound, (instance,)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Method, (self._unbound, *self._bound_to)


def function(f: Callable[..., Any]) -> Function:
    """Runs f's Python once for each set of shapes and dtypes, and from then on only its ops.

    Variables are read and assigned, and random numbers drawn, at each call. An argument that is not
    a tensor or an array is a constant: another value traces again. Element-wise ops on large
    tensors are fused into kernels. `.graph(...)` shows the ops, and which of them were fused.
    """
    return Function(f)
