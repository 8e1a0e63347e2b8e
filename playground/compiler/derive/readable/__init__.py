"""Makes derived code read as a person would write it. The result is for printing only."""

import re
from collections.abc import Iterable
from dataclasses import replace

from playground.compiler.analysis.affine import apply
from playground.compiler.derive.algebra import is_modest
from playground.compiler.derive.readable.copies import Copies, merged
from playground.compiler.derive.readable.guards import without_needless_guards
from playground.compiler.derive.readable.inlining import inlined
from playground.compiler.errors import Derived
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import RESULT, upstream_of
from playground.compiler.ir.names import Names
from playground.compiler.passes.dead_code import pruned


def readable(
    module: tree.Module, reserved: Iterable[str], upstreams: Iterable[str] = ()
) -> tree.Module:
    """Variables in different blocks may now share a name, and none has a reserved one.

    `upstreams` names the memories that hold a grid kernel's upstream gradients.
    """
    main = module.main
    for _ in range(2):
        copies = Copies(main, len(module.interface.output_shape))
        main = pruned(walk.renamed(copies.block(merged(main)), copies.adopted))
    upstreams = [*upstreams, *map(upstream_of, module.interface.named_outputs or (RESULT,))]
    main = inlined(without_needless_guards(main, upstreams))
    main = walk.rewritten(main, _with_plain_products)
    names = Names(module.interface, [*reserved, *dict(module.uniforms)])
    return replace(module, main=_named(main, names))


def _with_plain_products(statement: tree.Statement) -> tree.Block:
    """`2.0 * (dy * x)` as `2.0 * dy * x`. Values that a branch may hang on keep their rounding."""

    def plain(value: tree.Expression) -> tree.Expression:
        match value:
            case tree.Apply("*", (a, tree.Apply("/", (tree.Constant(1.0), c)))):
                return apply("/", plain(a), plain(c))
            case tree.Apply("*", (a, tree.Apply("*" | "/" as second, (b, c)))) if any(
                map(is_modest, (a, b))  # in another order, other factors could leave the range
            ):
                return apply(second, plain(apply("*", a, b)), plain(c))
            case tree.Apply("unary -", (tree.Apply("*" | "/" as name, (a, b)),)):
                return plain(apply(name, plain(apply("unary -", a)), b))
            case tree.Apply("+" | "-" | "*" | "/" | "unary -"):
                return walk.map_operands(value, plain)
            case tree.Select():
                return replace(value, if_true=plain(value.if_true), if_false=plain(value.if_false))
        return value

    is_derived = isinstance(statement, tree.SetOutput) or isinstance(statement.span, Derived)
    if isinstance(statement, tree.If | tree.Loop) or not is_derived:
        return (statement,)
    return (walk.map_own_expressions(statement, plain),)


def _named(whole: tree.Block, outermost: Names) -> tree.Block:
    """Each variable gets the plainest name that is free in its scope."""
    new: dict[tree.Storage, tree.Storage] = {}

    def name(block: tree.Block, names: Names) -> None:
        for each in block:
            if isinstance(each, tree.If):
                name(each.if_true, names.copy())
                name(each.if_false, names.copy())
            elif isinstance(each, tree.Loop):
                name(walk.inner_statements(each), names.copy())
            else:
                for own in walk.declared((each,)):
                    new[own] = replace(own, name=names.fresh(_plain_name(own)))

    name(whole, outermost)
    return walk.renamed(whole, new)


def _plain_name(storage: tree.Storage) -> str:
    spelled = storage.label or re.sub(r"(_\d+)+$", "", storage.name)
    return re.sub(r"[\W_]+", "_", spelled).strip("_") or "t"
