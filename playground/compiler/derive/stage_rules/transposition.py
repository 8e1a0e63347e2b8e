"""The rule for a read: what each element of the buffer gets from the places that read it."""

from collections.abc import Sequence
from dataclasses import replace

from playground.compiler.analysis.affine import integer
from playground.compiler.analysis.ranges import is_inside
from playground.compiler.analysis.sizes import bounds, most_volume, work
from playground.compiler.derive.gather import as_gather
from playground.compiler.derive.stage_rules.cotangents import Cotangent
from playground.compiler.derive.stage_rules.steps import Steps, in_memory_order
from playground.compiler.ir import tree, values
from playground.compiler.ir.interface import DY, Input
from playground.compiler.ir.stages import Setting
from playground.compiler.ir.symbolic import possibly
from playground.compiler.ir.values import Axis, Load, Value
from playground.compiler.passes.from_graph import Writer
from playground.compiler.passes.to_graph import to_graph

_WORK_A_READ = 64  # in a gather, for the reads that there are; with more, it is mostly searching


def transposed(read: Value, d: Cotangent, axes: Sequence[Axis], steps: Steps) -> Cotangent:
    """Over the buffer's axes: by renaming, as a gather, as one hot, or from a scatter's launch."""
    assert isinstance(read.op, Load)
    if term := _renamed(read, d, axes, steps.setting):
        return term
    name, domain = read.op.buffer, in_memory_order(read.free, read)
    if gathered := _gathered(read, d, domain, axes, steps.setting):
        return Cotangent(gathered)
    if term := _one_hot(read, d, axes, steps.setting):
        return term
    if any(map(values.is_loop, values.nodes(d.whole))):
        d = Cotangent(steps.stored(f"d_{name}", domain, d.whole))
    module = _scatter(read, d.whole, domain, steps.setting)
    part = steps.setting.buffer(f"d_{name}", steps.setting.shapes[name])
    steps.done.append(steps.setting.launch(module, part, "adjoint"))
    return Cotangent(values.load(part, axes))


def _renamed(read: Value, d: Cotangent, axes: Sequence[Axis], setting: Setting) -> Cotangent | None:
    """If each index is a number, or an axis of its own plus a number."""
    new: dict[Value, Value] = {}
    tests = []
    for index, axis in zip(read.operands, axes, strict=True):
        index = _given(index, d.conditions)
        (low, high), own = bounds(index), next(iter(index.free), None)
        if setting.out_of_bounds == "clamp" and not is_inside((low, high), axis.size):
            return None
        if own and own not in new and index is values.shifted(own, low):
            new[own] = values.shifted(axis, -low)
        elif index.number is None:
            return None
        tests += [values.compared(">=", axis, values.constant(low))] * possibly(low > 0)
        tests += [values.compared("<=", axis, values.constant(high))] * possibly(
            high < axis.size - 1
        )
    value, *conditions = (values.substituted(each, new) for each in (d.value, *d.conditions))
    return Cotangent(value, (*tests, *conditions))


def _one_hot(read: Value, d: Cotangent, axes: Sequence[Axis], setting: Setting) -> Cotangent | None:
    """If each row reads one element of its own, as at its label: the others just test for that."""
    pairs = list(zip(read.operands, axes, strict=True))
    new: dict[Value, Value] = {
        at: axis for at, axis in pairs if isinstance(at, Axis) and at.size == axis.size
    }
    if not read.free <= new.keys():
        return None
    renamed, tests = values.renaming(new), []
    for index, axis in pairs:
        if new.get(index) is not axis:
            if setting.out_of_bounds == "clamp":
                ends = values.constant(0), values.constant(axis.size - 1)
                index = values.operation("clamp", index, *ends)
            tests.append(values.compared("==", renamed(index), axis))
    return Cotangent(renamed(d.value), (*tests, *map(renamed, d.conditions)))


def _given(index: Value, conditions: Sequence[Value]) -> Value:
    """With `a` for `max(a, b)`, if a condition says that `a >= b`."""

    def change(value: Value) -> Value | None:
        is_known = value.op == "max" and values.compared(">=", *value.operands) in conditions
        return value.operands[0] if is_known else None

    return values.rewriting_upwards(change)(index)


def _gathered(
    read: Value, d: Cotangent, domain: Sequence[Axis], axes: Sequence[Axis], setting: Setting
) -> Value | None:
    module = _scatter(read, None, domain, setting)
    sizes = {each.name: tuple(map(integer, each.shape)) for each in module.interface.inputs}
    if not (gather := as_gather(module, sizes, {})):
        return None
    own, term, _ = to_graph(gather)
    if most_volume(own) * work(term) > _WORK_A_READ * (most_volume(own) + most_volume(domain)):
        return None

    def given(value: Value) -> Value | None:
        if value.op != Load(DY):
            return None
        pairs = list(zip(domain, value.operands, strict=True))
        tests = (
            values.is_within(index, axis.size)
            for axis, index in pairs
            if not is_inside(bounds(index), axis.size)
        )
        return Cotangent(values.substituted(d.whole, dict(pairs)), tuple(tests)).whole

    return values.rewritten(values.substituted(term, dict(zip(own, axes, strict=True))), given)


def _scatter(read: Value, d: Value | None, domain: Sequence[Axis], setting: Setting) -> tree.Module:
    """Adds the cotangent where the read is; or with None, the element's own Dy."""
    assert isinstance(read.op, Load)
    shape = tuple(each.size for each in domain)
    empty = setting.module(shape, read, d or read)
    inputs = (*empty.interface.inputs, *[Input(DY, shape)] * (d is None))
    interface = replace(empty.interface, inputs=inputs, adds_to=(read.op.buffer,))
    writer = Writer(replace(empty, interface=interface), tuple(domain))
    place = tree.Read(read.op.buffer, tuple(map(writer.of, read.operands)), writer.span)
    added = writer.of(d) if d else tree.Read(DY, None, writer.span)
    writer.emit(tree.Accumulate(place, added, writer.span))
    return writer.module()
