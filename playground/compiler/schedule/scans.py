"""A scan as one loop, which writes its state after every trip."""

from dataclasses import dataclass, replace

from playground.compiler.analysis import nests
from playground.compiler.analysis.sizes import bounds
from playground.compiler.ir import tree, values
from playground.compiler.ir.stages import Setting, Stage
from playground.compiler.ir.symbolic import possibly
from playground.compiler.ir.values import Axis, Loop, Value
from playground.compiler.passes.from_graph import Writer


@dataclass(frozen=True)
class Scan:
    """A stage whose loop ends at `first_end` plus the position along one axis."""

    along: Axis
    others: tuple[Axis, ...]
    first_end: int
    loop: Loop  # with all the trips that any element makes

    @classmethod
    def of(cls, stage: Stage) -> "Scan | None":
        loop = Loop.of(stage.value)
        if not (loop and nests.is_scan(stage.value)):
            return None
        along = next(each for each in stage.axes if each in loop.end.free)
        (first, last), start = bounds(loop.end), bounds(loop.starts[loop.counter])[0]
        is_rising = loop.fold.step > 0
        if loop.end is not values.shifted(along, first) or possibly(
            first < start if is_rising else last > start
        ):
            return None
        others = tuple(each for each in stage.axes if each is not along)
        return cls(
            along, others, first, replace(loop, end=values.constant(last if is_rising else first))
        )

    def position(self, end: Value) -> tuple[Value, Value]:
        """Of the element whose loop ends there, and whether there is one."""
        position, tests = values.shifted(end, -self.first_end), []
        if possibly(bounds(position)[0] < 0):
            tests.append(values.compared(">=", position, values.constant(0)))
        if possibly(bounds(position)[1] >= self.along.size):
            tests.append(values.compared("<", position, values.constant(self.along.size)))
        return position, values.all_of(tests)


def scanned(stage: Stage, scan: Scan, setting: Setting) -> tree.Module:
    loop, span = scan.loop, stage.value.span
    domain = tuple(each.size for each in scan.others)
    empty = setting.module(domain, stage.value, stage.wanted_if, gives=stage.type)
    writer = Writer(empty, scan.others)
    state = writer.variable(stage.value.label, writer.of(loop.starts[loop.state]), span)

    def write(end: Value) -> None:
        position, exists = scan.position(end)
        with writer.when(exists):
            writer.write([position if a is scan.along else a for a in stage.axes], state)

    write(loop.starts[loop.counter])
    with writer.when(stage.wanted_if), writer.trips(loop, state, span):
        write(loop.updates[loop.counter])
    return writer.module(stage.shape)
