"""What the code for all of one kernel's statements shares."""

from collections.abc import Collection
from dataclasses import dataclass, field

from playground.backends.cpu.arrays import LocalArray, Scratch
from playground.backends.cpu.ir import Function, Reg, Slot
from playground.backends.cpu.lanes import LaneValue
from playground.backends.cpu.lookahead import Lookahead
from playground.backends.cpu.primitives import Primitives
from playground.backends.cpu.reports import Reports
from playground.language import tree
from playground.language.interface import Interface
from playground.transforms.affine import Forms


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
    lookahead: Lookahead

    fixed: dict[tree.Expression, LaneValue] = field(default_factory=dict)  # and uniforms
    locals: dict[tree.Variable, Local] = field(default_factory=dict)  # the changing variables
    arrays: dict[tree.Array, tuple[LocalArray, Reg]] = field(default_factory=dict)  # with masks
    shares: dict[tree.Variable, Slot] = field(default_factory=dict)  # each lane's, of a sum
    inputs: dict[str, Reg] = field(default_factory=dict)
    written: list[Reg] = field(default_factory=list)  # the output, if `Write` fills it
    gradients: dict[str, tuple[Reg, str]] = field(default_factory=dict)
