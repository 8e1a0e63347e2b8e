"""What the readings of one module share, and which of its parts stay code."""

from collections.abc import Mapping
from dataclasses import replace

from playground.compiler import limits
from playground.compiler.analysis.affine import Forms, indices_of
from playground.compiler.analysis.cost import longest_axis
from playground.compiler.analysis.effects import Effects
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.ir import tree, walk
from playground.compiler.ir.symbolic import surely
from playground.compiler.ir.values import Axis
from playground.compiler.passes.deferring import deferred

# More stays code, which keeps the time that splitting takes in bounds.
MOST_NODES, MOST_RESULTS = 1500, 32
_MOST_WORK_ON_SPEC = 512  # for each element of the longest axis


class Source:
    """A module, and what earlier readings have found out about its parts, by their ids."""

    def __init__(self, module: tree.Module, items: int | None, buffers: Mapping[str, str]) -> None:
        self.interface, self.buffers, self.effects = module.interface, buffers, Effects()
        self.batch = () if items is None else (Axis(items),)
        self.axes = tuple(map(Axis, module.interface.output_shape))
        self.output = tree.Variable("the output", module.interface.output_type)
        module = replace(module, main=walk.rewritten(module.main, self._assigned))
        self.ranges = Ranges(module, whole_output(module), longest_axis(module.interface))
        self.module = self.ranges.module()
        self.early, self.late = self._parts()
        self._forms = Forms(self.early, dict(module.interface.extents))
        self.unproved: set[tuple[int, int]] = set()  # accesses, each with an axis
        self.capped: set[int] = set()  # loops whose own tests do not bound their trips
        self.opaque: set[int] = set()

    def _assigned(self, each: tree.Statement) -> tree.Block:
        if isinstance(each, tree.SetOutput):
            return (tree.Assign(self.output, each.value, each.span),)
        return (each,)

    def _parts(self) -> tuple[tree.Block, tree.Block]:
        """What has side effects stays code. So does, in a long kernel, what no row shares."""
        main, last = self.module.main, tree.Coordinate(len(self.axes) - 1)
        has_many_nodes = is_long(main)

        def acts(each: tree.Statement) -> bool:
            is_pop = any(isinstance(part, tree.Pop) for part in walk.own_expressions(each))
            return is_pop or isinstance(each, tree.Push | tree.Accumulate)

        def must_wait(each: tree.Statement) -> bool:
            parts = walk.subexpressions(*walk.own_expressions(each)) if has_many_nodes else []
            reads = (part for part in parts if isinstance(part, tree.Read))
            parts += [index for read in reads for index in indices_of(read, self.interface)]
            return acts(each) or walk.stored(each) == self.output or last in parts

        if not (has_many_nodes or self.interface.adds_to or any(map(acts, walk.statements(main)))):
            return main, ()
        early, late = deferred(self.module, must_wait)
        if is_long(early) and len(self.effects.of_block(late).reads) > MOST_RESULTS:
            return (), main
        return early, late

    def has_fixed_trips(self, loop: tree.Loop) -> bool:
        """Whether it makes one for each value within its counter's bounds, and at least one."""
        count = self._forms.count(loop)
        is_plain = count and abs(count.step) == 1 and not count.has_other_exits
        ends = self._forms.ends(count) if count and is_plain else None
        return bool(count and ends and surely((ends[1] - ends[0]) * count.step > 0))

    def may_not_end(self, loop: tree.Loop) -> bool:
        return self.ranges.most_trips(loop) > limits.TENSOR_ELEMENTS

    def may_be_long(self, block: tree.Block) -> bool:
        """Wherever it is run, and whatever it is given."""
        ranges = Ranges(replace(self.module, main=block), whole_output(self.module))
        return ranges.work(ranges.block(block)) > _MOST_WORK_ON_SPEC * longest_axis(self.interface)


def is_long(block: tree.Block) -> bool:
    return len(walk.expressions(block)) > MOST_NODES
