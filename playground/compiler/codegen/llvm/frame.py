"""What the code for all of one kernel's statements shares."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from playground.compiler.analysis.affine import Forms
from playground.compiler.codegen.llvm.arrays import LocalArray, Scratch
from playground.compiler.codegen.llvm.ir import Function, Reg, Slot
from playground.compiler.codegen.llvm.lanes import LaneValue
from playground.compiler.codegen.llvm.ordering import AdditionLog
from playground.compiler.codegen.llvm.primitives import Primitives
from playground.compiler.codegen.llvm.reports import Reports
from playground.compiler.codegen.llvm.windows import Window
from playground.compiler.ir import tree
from playground.compiler.ir.interface import Interface


@dataclass(frozen=True)
class Local:
    slot: Slot
    mask: Reg  # that of its declaration: other lanes never see the variable


@dataclass(frozen=True)
class Frame:
    function: Function
    interface: Interface
    reports: Reports
    primitives: Primitives
    scratch: Scratch
    forms: Forms
    brief_loops: Collection[tree.Variable]
    windows: Mapping[int, Sequence[Window]] = field(default_factory=dict)  # by their block's `id`

    fixed: dict[tree.Expression, LaneValue] = field(default_factory=dict)  # and uniforms
    locals: dict[tree.Variable, Local] = field(default_factory=dict)  # the changing variables
    arrays: dict[tree.Array, tuple[LocalArray, Reg]] = field(default_factory=dict)  # with masks
    inputs: dict[str, Reg] = field(default_factory=dict)
    written: list[Reg] = field(default_factory=list)  # the output, if `Write` fills it
    gradients: dict[str, tuple[Reg, str]] = field(default_factory=dict)
    logs: dict[str, AdditionLog] = field(default_factory=dict)  # of the vector that is running
