"""Builds a graph while a function runs eagerly, on real values and in sight of the open tapes."""

from collections.abc import Callable, Sequence

from playground.compiler import stopping
from playground.eager import history, recording
from playground.eager.op import identity
from playground.eager.recording import Step
from playground.eager.tensor import Tensor
from playground.eager.variable import ASSIGN
from playground.tracing.graph import Graph, Node, Value
from playground.tracing.traced import Traced


def trace(
    name: str, f: Callable[[list[Tensor]], list[Tensor]], inputs: Sequence[Tensor]
) -> tuple[Graph, list[Tensor]]:
    """The graph, and the outputs of this first call."""
    tracer = _Tracer(graph := Graph(name))
    # New tensors, in case f also gets at the old ones in some other way.
    arguments = [identity(each) for each in inputs]
    graph.inputs += map(tracer.new, arguments)
    recording.current.is_tracing = True
    try:
        with recording.opened(tracer):
            outputs = f(arguments)
    finally:
        recording.current.is_tracing = False
    graph.outputs += map(tracer.number, outputs)
    constants = [each._serial for each in graph.constants.values()]
    if history.descends(constants, {serial: serial for serial in graph.numbers}):
        raise RuntimeError(f"{name} computes in another thread, where pg.function cannot trace it")
    return graph, [identity(each) for each in outputs]


class _Tracer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._outer_limit = stopping.seconds_allowed()
        self._constants: dict[int, int] = {}  # their numbers, by serial number

    def new(self, tensor: Tensor) -> int:
        tensor.__class__ = Traced
        number = self._graph.numbers[tensor._serial] = self._add(tensor)
        return number

    def number(self, tensor: Tensor) -> int:
        serial = tensor._serial
        if serial in self._graph.numbers:
            return self._graph.numbers[serial]
        if serial not in self._constants:
            # The tensor itself and not its values, since a tape may watch it at some later call.
            number = self._constants[serial] = self._add(tensor)
            self._graph.constants[number] = tensor
        return self._constants[serial]

    def _add(self, tensor: Tensor) -> int:
        self._graph.values.append(Value(tensor.shape, tensor.dtype, tensor.device))
        return len(self._graph.values) - 1

    def _record(self, step: Step) -> None:
        if step.op is ASSIGN:
            self.number(step.attributes["variable"])
        inputs = tuple(map(self.number, step.inputs))
        outputs = tuple(map(self.new, step.results))
        seconds = stopping.seconds_allowed()
        own_limit = seconds if seconds < self._outer_limit else None
        self._graph.nodes.append(Node(step.op, inputs, outputs, step.attributes, own_limit))

    def _release(self, tensor: Tensor, excused: bool) -> bool:
        if tensor._serial in self._graph.numbers:
            raise TypeError(
                f"{self._graph.name} needs the value of a traced tensor, as an `if`, .item() or "
                ".numpy() does, but pg.function keeps only ops for later calls; choose with "
                "pg.where, pass a Python number, or do this outside the function"
            )
        if not excused:
            self._graph.released.append(tensor)
        return excused
