"""Where `randomUniform(seed, draw)` may leave out its position, and what that then is."""

from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import DY, Interface
from playground.compiler.ir.types import INT


def own_position(interface: Interface) -> tuple[tree.Expression, ...]:
    """As `getOutputCoords` gives it."""
    return tuple(map(tree.Coordinate, range(len(interface.output_shape)))) or (tree.zero(INT),)


def arguments(draw: tree.Apply, module: tree.Module) -> tuple[tree.Expression, ...]:
    """The fewest with which source text gives it."""
    seed, number, _, *position = draw.operands
    is_own = tuple(position) == own_position(module.interface)
    if is_own and runs_at_the_outputs_position(module):
        return seed, number
    return seed, number, *position


def runs_at_the_outputs_position(module: tree.Module) -> bool:
    """Of a gather, whether it takes the gradient of no output element but the one at its position.

    Equal shapes do not show that: a transpose can have them, and a convolution.
    """
    interface = module.interface
    upstream = {each.name: each.shape for each in interface.inputs if each.name == DY}
    if interface.adds_to or interface.provisional or not upstream:
        return True
    if set(upstream.values()) != {interface.output_shape}:
        return False
    code = (*(each for function in module.functions for each in function.body), *module.main)
    values, own = _unchanging_values(code, module), own_position(interface)

    def original(index: tree.Expression) -> tree.Expression:
        while index in values:
            index = values[index]
        return index

    return all(
        tuple(map(original, each.indices)) == own
        for each in walk.expressions(code)
        if isinstance(each, tree.Read) and each.input in upstream and each.indices
    )


def _unchanging_values(
    code: tree.Block, module: tree.Module
) -> dict[tree.Expression, tree.Expression]:
    parameters = {function.name: function.parameters for function in module.functions}
    declared: dict[tree.Expression, tree.Expression] = {}
    changed: set[tree.Expression] = set()
    for each in walk.statements(code):
        if isinstance(each, tree.Declare):
            declared[each.variable] = each.value
        elif isinstance(each, tree.Assign):
            changed.add(each.variable)
        elif isinstance(each, tree.Call):
            pairs = zip(parameters[each.function], each.arguments, strict=True)
            changed.update(argument for own, argument in pairs if own.direction != "in")
    return {variable: value for variable, value in declared.items() if variable not in changed}
