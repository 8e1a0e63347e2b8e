"""A second `main`, for where no lane is idle and reads near the element need no check."""

from collections.abc import Collection
from dataclasses import dataclass

from playground.compiler.analysis.affine import MIRRORED, Forms
from playground.compiler.analysis.ranges import Interval, Ranges, whole_output
from playground.compiler.codegen.llvm import elementary
from playground.compiler.codegen.llvm.layout import Layout
from playground.compiler.codegen.llvm.slabs import with_slabs
from playground.compiler.ir import tree, walk
from playground.compiler.ir.symbolic import least, most
from playground.compiler.ir.types import INT
from playground.compiler.schedule.running_extremes import with_nans_apart
from playground.compiler.schedule.unroll import unrolled

_MARGINS = (1, 2, 3, 4, 8, 16, 32)
_FEWEST_VECTORS = 3  # in a row, for some to lie between margins


@dataclass(frozen=True)
class Interior:
    box: list[Interval]  # its coordinates
    main: tree.Block

    def suits_more_lanes(self, module: tree.Module) -> bool:
        """Not if lanes may leave a loop apart, nor with edges or gathers, whose cost would grow."""
        forms = Forms(self.main, dict(module.interface.extents))
        counts = [forms.count(s) for s in walk.statements(self.main) if isinstance(s, tree.Loop)]
        return (
            self.box == whole_output(module)
            and all(count and not count.has_other_exits for count in counts)
            and not any(map(walk.fails_itself, walk.expressions(self.main)))
        )


def find_interior(module: tree.Module, layout: Layout, tiled: Collection[str]) -> Interior:
    """With the narrowest margin that settles as much as the widest does.

    The module has been through `ranges`.
    """

    def inside(margin: int) -> tuple[list[Interval], tree.Module]:
        box = whole_output(module)
        for axis in range(0 if layout.crosses_items else layout.outer_axes + 1):
            kept = min(margin, least(layout.shape[axis]) // 8)
            if (
                axis < layout.outer_axes
                or most(layout.row_length) >= _FEWEST_VECTORS * layout.lanes
            ):
                box[axis] = kept, box[axis][1] - kept
        return box, Ranges(module, box).module()

    box, settled, left = whole_output(module), module, _unsettled(module.main)
    if left and (fewest := _unsettled(inside(_MARGINS[-1])[1].main)) < left:
        box, settled = next(e for e in map(inside, _MARGINS) if _unsettled(e[1].main) <= fewest)
    if (written_out := unrolled(settled, elementary.size)).main != settled.main:
        settled = Ranges(written_out, box).module()
    settled = with_nans_apart(settled)
    return Interior(box, (with_slabs(settled, tiled) if tiled else settled).main)


def _unsettled(block: tree.Block) -> int:
    return sum(
        walk.fails_itself(each)
        or (
            isinstance(each, tree.Apply)
            and each.operands[0].type == INT
            and each.primitive in (*MIRRORED, "min", "max", "clamp")
        )
        for each in walk.expressions(block)
    )
