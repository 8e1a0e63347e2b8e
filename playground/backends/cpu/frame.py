"""What the code for all of one kernel's statements shares."""

from collections.abc import Collection
from dataclasses import dataclass, field

from playground.backends.cpu.arrays import LocalArray, Scratch
from playground.backends.cpu.ir import Function, Reg, Slot
from playground.backends.cpu.lanes import LaneValue
from playground.backends.cpu.primitives import Primitives
from playground.backends.cpu.reports import Reports
from playground.backends.cpu.spread import Spreads
from playground.backends.cpu.sums import Adder
from playground.language import tree
from playground.language.interface import Interface


@dataclass(frozen=True)
class Local:
    slot: Slot
    mask: Reg  # that of its declaration: other lanes never see the variable


@dataclass(frozen=True)
class Frame:
    function: Function
    interface: Interface
    reports: Reports
    spreads: Spreads
    primitives: Primitives
    scratch: Scratch
    changing: Collection[tree.Variable]

    fixed: dict[tree.Expression, LaneValue] = field(default_factory=dict)  # and uniforms
    locals: dict[tree.Variable, Local] = field(default_factory=dict)  # the changing variables
    arrays: dict[tree.Array, tuple[LocalArray, Reg]] = field(default_factory=dict)  # with masks
    row_sums: dict[tree.Variable, Slot] = field(default_factory=dict)  # each lane's share
    inputs: dict[str, Reg] = field(default_factory=dict)
    gradients: dict[str, Adder] = field(default_factory=dict)
