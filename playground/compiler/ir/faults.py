"""The words for what goes wrong at run time, the same for the interpreter and every back end."""

from typing import TypeAlias

from playground.compiler import limits
from playground.compiler.errors import ElementError, HistoryLimitError, OutOfBoundsError
from playground.compiler.ir import tree
from playground.compiler.ir.interface import Interface, Shape
from playground.compiler.ir.types import Scalar

Fallible: TypeAlias = tree.Access | tree.Push | tree.Pop
_FULL = (
    f"the gradient's history is past the limit of {limits.HISTORY:,} values; "
    "shorten the loop, or write the gradient by hand"
)


def out_of_bounds(
    site: Fallible, index: Shape, element: Shape, interface: Interface
) -> ElementError:
    where = "point {} of the domain" if interface.is_scatter else "output element {}"
    problem = _problem(site, index, interface)
    message = f"{problem} (first at {where.format(list(element))})"
    if isinstance(site, tree.Read) and interface.out_of_bounds == "raise":
        access = "call" if _adds_to_the_output(site, interface) else "read"
        message += f"; guard the {access}, or add '#pragma out_of_bounds zero' or 'clamp'"
    error = (HistoryLimitError if problem == _FULL else OutOfBoundsError)(message, site.span)
    error._element = element
    return error


def _adds_to_the_output(site: tree.Read, interface: Interface) -> bool:
    return interface.is_scatter and site.input in interface.adds_to


def _problem(site: Fallible, index: Shape, interface: Interface) -> str:
    match site:
        case tree.Read(input=name) if _adds_to_the_output(site, interface):
            shape = interface.input(name).shape
            return f"addOutput adds to {name}{list(index)}, outside {name}'s shape {shape}"
        case tree.Read(input=name):
            return f"{name}{list(index)} is outside {name}'s shape {interface.input(name).shape}"
        case tree.Pick():
            return f"index {index[0]} is outside {site.of.format(len(site.options))}"
        case tree.Element(array=tree.Stack()):
            return _empty(site.type) if index[0] < 0 else _FULL
        case tree.Element():
            return f"index {index[0]} is outside an array of length {site.array.length}"
        case tree.Pop():
            return _empty(site.type)
        case tree.Push():
            return _FULL


def _empty(scalar: Scalar) -> str:
    return f"the history has no {scalar} left to pop"
