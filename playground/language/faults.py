"""The words for what goes wrong at run time, the same for the interpreter and every back end."""

from playground.language import tree
from playground.language.errors import OutOfBoundsError
from playground.language.interface import Interface, Shape


def out_of_bounds(
    access: tree.Read | tree.Pick, index: Shape, element: Shape, interface: Interface
) -> OutOfBoundsError:
    where = f"(first at output element {list(element)})"
    if isinstance(access, tree.Pick):
        size = len(access.options)
        message = f"index {index[0]} is outside a vector of {size} components {where}"
    else:
        shape = interface.input(access.input).shape
        message = f"{access.input}{list(index)} is outside {access.input}'s shape {shape} {where}"
        if interface.out_of_bounds == "raise":
            message += "; guard the read, or add '#pragma out_of_bounds zero' or 'clamp'"
    return OutOfBoundsError(message, access.span)
