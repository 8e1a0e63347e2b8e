"""Replaces a graph's regions by ops that run kernels, and picks the graph for a call."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from playground import process
from playground.autodiff.registry import own_rule
from playground.autodiff.sweep import sweep
from playground.autodiff.tape import Tape
from playground.compiler.ir.interface import Shape
from playground.eager import dtypes, recording
from playground.eager.dtypes import Array
from playground.eager.op import Op, identity
from playground.eager.recording import Gradient, Recorder
from playground.eager.tensor import Tensor, wrap
from playground.tracing.fusion.formulas import Formulas
from playground.tracing.fusion.regions import Region, inputs_of, regions
from playground.tracing.graph import Fused, Graph, Node
from playground.tracing.tracer import trace

_MOST_REPEATS = 4


class Versions:
    """A traced graph, fused as far as what is recording a call allows."""

    def __init__(self, graph: Graph) -> None:
        self._as_traced = graph

    @process.cached_property
    def unrecorded(self) -> Graph:
        return _fused(self._as_traced, _MOST_REPEATS)

    @process.cached_property
    def _taped(self) -> Graph:
        # A shared value's gradients must be added up before its rule runs: 0 * inf is NaN.
        return _fused(self._as_traced, 1)

    def for_this_call(self) -> Graph:
        match _listening():
            case []:
                return self.unrecorded
            case [Tape() as tape] if tape._rule_for is own_rule:
                return self._taped
        # A registry's rules, and a tape around a tape, need to see each op.
        return self._as_traced


def _listening() -> list[Recorder]:
    recorders = recording.current.recorders
    return [each for each in recorders if not (isinstance(each, Tape) and each._used_up)]


def _fused(graph: Graph, most_repeats: int) -> Graph:
    formulas = Formulas(graph)
    nodes = [
        _Fusion(graph, formulas, region).node() if len(region) > 1 else region[0]
        for region in regions(graph, formulas, most_repeats)
    ]
    computed = {node.outputs for node in nodes}
    skipped = [node for node in graph.nodes if node.outputs not in computed]
    return replace(graph, nodes=nodes[::-1], skipped=skipped) if skipped else graph


class _Fusion:
    """One region as an op. It keeps no value from inside: the gradient computes them again."""

    def __init__(self, graph: Graph, formulas: Formulas, region: Region) -> None:
        inputs, result = [*inputs_of(region)], region[-1].outputs[0]
        self._ops = Graph("fused", graph.values, inputs, nodes=[*region], outputs=[result])
        self._dtype = graph.values[result].dtype
        self._is_read = [at not in formulas.known for at in inputs]
        self._formulas = formulas
        self._kernels: dict[tuple[Shape, ...], Callable[[Sequence[Array]], Array]] = {}
        self._backward_graphs: dict[tuple[bool, ...], _Backward] = {}

    def node(self) -> Node:
        ops, op = self._ops, Op("fused", self._forward, self._rule, selective=True)
        reached = set(ops.outputs)
        for node in reversed(ops.nodes):
            (at,) = node.outputs
            if at in reached and node.op.rule and dtypes.is_float(ops.values[at].dtype):
                reached.update(node.inputs)
        fused = Fused(tuple(ops.nodes), tuple(at in reached for at in ops.inputs))
        return Node(op, tuple(ops.inputs), tuple(ops.outputs), {}, None, fused)

    def _forward(self, *arrays: Array) -> Array:
        read = [_without_repeats(each) for each in itertools.compress(arrays, self._is_read)]
        # A kernel needs its inputs in row order, and putting them so costs about ten ops.
        if any(map(_is_transposed, read)):
            with recording.paused():
                return self._ops.run([*map(wrap, arrays)])[0]._array
        shapes = tuple(each.shape for each in read)
        if shapes not in self._kernels:
            inputs = zip(itertools.compress(self._ops.inputs, self._is_read), shapes, strict=True)
            module = self._formulas.module(self._ops.nodes, dict(inputs))
            running = process.import_whole("playground.tracing.fusion.running")  # only once needed
            self._kernels[shapes] = running.FusedKernel(module, self._dtype)
        return self._kernels[shapes](read)

    def _rule(
        self, dy: Tensor, _: Tensor, *inputs: Tensor, wanted: tuple[bool, ...]
    ) -> list[Gradient]:
        if _listening() or recording.current.is_tracing:
            gradients = self._by_the_rules(dy, inputs, wanted)
        else:
            if wanted not in self._backward_graphs:
                self._backward_graphs[wanted] = self._traced_backward(dy, inputs, wanted)
            gradients = self._backward_graphs[wanted](dy, inputs)
        return [gradients.get(position) for position in range(len(inputs))]

    def _by_the_rules(
        self, dy: Tensor, inputs: Sequence[Tensor], wanted: Sequence[bool]
    ) -> dict[int, Tensor]:
        """By position. As in eager code, a gradient that is zero by a rule's word is left out."""
        # New tensors, as two of the inputs may be one.
        sources = {at: identity(each) for at, each in enumerate(inputs) if wanted[at]}
        with Tape() as tape:
            tape.watch(sources)
            (result,) = self._ops.run([sources.get(at, each) for at, each in enumerate(inputs)])
        serials = {each._serial: at for at, each in sources.items()}
        found = sweep(tape._steps, [(result, dy)], serials, own_rule).gradients
        return {at: found[serial] for serial, at in serials.items() if serial in found}

    def _traced_backward(
        self, dy: Tensor, inputs: Sequence[Tensor], wanted: Sequence[bool]
    ) -> "_Backward":
        # The known scalars become the graph's constants, so that they are known there too.
        varying = [
            at for at, each in enumerate(inputs) if self._is_read[at] or wanted[at] or each.ndim
        ]
        positions: list[int] = []

        def flat(tensors: list[Tensor]) -> list[Tensor]:
            given = dict(enumerate(inputs)) | dict(zip(varying, tensors[1:], strict=True))
            gradients = self._by_the_rules(tensors[0], [*given.values()], wanted)
            positions.extend(gradients)
            return [*gradients.values()]

        with recording.paused():
            traced, _ = trace("backward", flat, [dy, *(inputs[at] for at in varying)])
        return functools.partial(_run_backward, _fused(traced, _MOST_REPEATS), varying, positions)


def _without_repeats(array: Array) -> Array:
    """Undoes `broadcast_to`, such as that in the gradient of a sum. The kernel broadcasts again."""
    return array[*(slice(None if stride else 1) for stride in array.strides), ...]


def _is_transposed(array: Array) -> bool:
    strides = [abs(stride) for stride in array.squeeze().strides]
    return strides != sorted(strides, reverse=True)


_Backward = Callable[[Tensor, Sequence[Tensor]], dict[int, Tensor]]


def _run_backward(
    graph: Graph, varying: list[int], positions: list[int], dy: Tensor, inputs: Sequence[Tensor]
) -> dict[int, Tensor]:
    return dict(zip(positions, graph.run([dy, *(inputs[at] for at in varying)]), strict=True))
