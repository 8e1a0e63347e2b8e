"""Where `randomUniform(seed, draw)` may leave out its position, and what that then is."""

from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import DY, RESULT, Interface, upstream_of
from playground.compiler.ir.types import INT


def own_position(interface: Interface) -> tuple[tree.Expression, ...]:
    """As `getOutputCoords` gives it."""
    return tuple(map(tree.Coordinate, range(len(interface.output_shape)))) or (tree.zero(INT),)


def is_draw(expression: tree.Expression) -> bool:
    return isinstance(expression, tree.Apply) and expression.primitive == "randomUniform"


def arguments(draw: tree.Apply, module: tree.Module) -> tuple[tree.Expression, ...]:
    """With which to print it, for any sizes."""
    (seed, number, _, *position), interface = draw.operands, module.interface
    is_implied = tuple(position) == own_position(interface) and not interface.named_outputs
    if is_implied and _is_gather(interface):
        has_same_shape = interface.input(DY).shape == interface.output_shape
        is_implied = has_same_shape and not _indexed_upstream_reads(module.main, interface)
    return (seed, number) if is_implied else (seed, number, *position)


def runs_at_the_outputs_position(module: tree.Module) -> bool:
    """Of a gradient, whether it is about no output element but the one at its own position.

    For a gather, equal shapes do not show that: a transpose can have them, and a convolution.
    """
    interface = module.interface
    if interface.provisional:
        return True
    if interface.has_other_domains or not _is_gather(interface):
        return not interface.has_other_domains
    code = (*(each for function in module.functions for each in function.body), *module.main)
    values, own = _unchanging_values(code, module), own_position(interface)

    def original(index: tree.Expression) -> tree.Expression:
        while index in values:
            index = values[index]
        return index

    reads = _indexed_upstream_reads(code, interface)
    return all(tuple(map(original, indices)) == own for indices in reads)


def _upstreams(interface: Interface) -> set[str]:
    names = map(upstream_of, interface.named_outputs or (RESULT,))
    return {each.name for each in interface.inputs}.intersection(names)


def _is_gather(interface: Interface) -> bool:
    return bool(_upstreams(interface)) and not interface.adds_to


def _indexed_upstream_reads(
    code: tree.Block, interface: Interface
) -> list[tuple[tree.Expression, ...]]:
    upstreams = _upstreams(interface)
    reads = (each for each in walk.expressions(code) if isinstance(each, tree.Read))
    return [each.indices for each in reads if each.input in upstreams and each.indices]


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
