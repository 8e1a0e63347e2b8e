"""How many terms an adjoint might add into one element of a gradient."""

import math
from collections.abc import Iterator

from playground.compiler.analysis.affine import Forms, indices_of
from playground.compiler.analysis.ranges import Ranges
from playground.compiler.ir import tree, walk
from playground.compiler.ir.symbolic import most, most_elements

_MANY_TERMS = 64


def sums_many_terms(module: tree.Module, ranges: Ranges, name: str) -> bool:
    """Whether float32 could drift. The module has been through `ranges`."""
    interface = module.interface
    input_, shape = interface.input(name), interface.output_shape
    if interface.is_scatter:  # whose bits must not depend on what can be proved
        return True
    if (interface.has_batch and not input_.batched) or (
        most_elements(input_.shape) * _MANY_TERMS <= most_elements(shape)
    ):
        return True
    forms = Forms(module.main, dict(interface.extents))

    def terms(block: tree.Block, values: dict[object, float]) -> Iterator[float]:
        """`values` says how many each coordinate and each loop around takes."""
        for each in block:
            match each:
                case tree.Accumulate(target) if target.input == name:
                    yield math.prod(left_free(target, values).values())
                case tree.Loop(counter):
                    key = counter.variable if counter else id(each)
                    yield from terms(each.body, values | {key: ranges.most_trips(each)})
                case _:
                    yield from terms(walk.inner_statements(each), values)

    def left_free(target: tree.Read, values: dict[object, float]) -> dict[object, float]:
        """Each index that is affine settles one of its variables, once the others are given."""
        piles_up = interface.out_of_bounds == "clamp" and walk.fails_itself(target)
        free, seen = dict(values), set[tree.Expression]()
        for index in indices_of(target, interface):
            form = forms.of(index)
            if piles_up and not isinstance(index, tree.Coordinate):
                continue
            if form and forms.is_affine_in_counters(form):
                new = [
                    atom
                    for atom, factor in form.terms.items()
                    if atom in free and atom not in seen and most(abs(factor)) * free[atom] <= 2**32
                ]
                free.pop(max(new, key=free.__getitem__, default=None), None)
                seen.update(form.terms)
        return free

    elements: dict[object, float] = {tree.Coordinate(axis): most(n) for axis, n in enumerate(shape)}
    return sum(terms(module.main, elements)) >= _MANY_TERMS
