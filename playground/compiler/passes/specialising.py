"""Puts numbers in place of run-time sizes, in code whose plan has been made without them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeAlias, TypeVar, cast

from playground.compiler import limits
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Interface, Shape
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.program import Launch, Program
from playground.compiler.ir.symbolic import Size, Symbol, substituted, value_at
from playground.compiler.ir.types import INT, Type

Change: TypeAlias = Callable[[int], int]
_Node = TypeVar("_Node", bound=tree.Expression)


def sizes_in(interface: Interface) -> list[int]:
    """Its extents' values, and then the lengths of its axes."""
    shapes = (*(each.shape for each in interface.inputs), interface.output_shape)
    return [*(value for _, value in interface.extents), *(n for each in shapes for n in each)]


def with_sizes(interface: Interface, change: Change) -> Interface:
    def changed(shape: Shape) -> Shape:
        return tuple(map(change, shape))

    return replace(
        interface,
        inputs=tuple(replace(each, shape=changed(each.shape)) for each in interface.inputs),
        output_shape=changed(interface.output_shape),
        extents=tuple((name, change(value)) for name, value in interface.extents),
        written_shape=interface.written_shape and changed(interface.written_shape),
    )


def with_symbols(module: tree.Module, *more: int) -> tree.Module:
    """With a uniform for each symbol of its interface, and of these sizes."""
    sizes = (each for each in (*sizes_in(module.interface), *more) if isinstance(each, Size))
    names = {symbol.name for each in sizes for symbol in each.symbols}.difference(
        name for name, _ in module.uniforms
    )
    added = ((name, Type(INT)) for name in sorted(names))
    return replace(module, uniforms=(*module.uniforms, *added)) if names else module


def symbols_in(module: tree.Module) -> set[Symbol]:
    found: set[Symbol] = set()

    def note(size: int) -> int:
        found.update(size.symbols if isinstance(size, Size) else ())
        return size

    _with_sizes(module, note)
    return found


def specialised(launch: Launch, numbers: Mapping[Symbol, int]) -> Launch:
    """One that gives the same bits where the symbols have these values.

    The order of an adjoint's additions depends on the back end's choices. So it keeps its symbols,
    and only the back end's last step writes in their values.
    """
    if not numbers:
        return launch
    if launch.module.interface.is_adjoint:
        numbers = {each: Size.of(replace(each, known=n)) for each, n in numbers.items()}
    module = _with_sizes(launch.module, lambda size: substituted(size, numbers))
    return replace(launch, module=module, work=launch.work and substituted(launch.work, numbers))


def in_run(uniforms: Uniforms) -> Change:
    return lambda size: value_at(size, uniforms)


def as_run(module: tree.Module, uniforms: Uniforms) -> tree.Module:
    """A flat module with the sizes of one run, as its errors tell of them."""
    return _with_sizes(module, in_run(uniforms))


def program_as_run(program: Program, uniforms: Uniforms) -> Program:
    launches = (
        replace(e, module=as_run(e.module, uniforms), work=e.work and value_at(e.work, uniforms))
        for e in program.launches
    )
    slices = (replace(e, length=e.length and value_at(e.length, uniforms)) for e in program.slices)
    return replace(program, launches=tuple(launches), slices=tuple(slices))


def resized(expression: _Node, change: Change) -> _Node:
    new: tree.Expression = expression
    if isinstance(new, tree.Constant) and isinstance(new.value, Size):
        new = tree.Constant(change(new.value), new.type)
    elif isinstance(new, tree.Element) and isinstance(new.array.length, Size):
        new = replace(new, array=_resized_array(new.array, change))
    return cast(_Node, walk.map_operands(new, lambda each: resized(each, change)))


def _resized_array(array: tree.Array, change: Change) -> tree.Array:
    return replace(array, length=change(array.length), size=resized(array.size, change))


def _with_sizes(module: tree.Module, change: Change) -> tree.Module:
    def statement(each: tree.Statement) -> tree.Block:
        if isinstance(each, tree.DeclareArray) and isinstance(each.array.length, Size):
            return (replace(each, array=_resized_array(each.array, change)),)
        return (walk.map_own_expressions(each, lambda part: resized(part, change)),)

    with limits.deep_stack(module.span):
        main = walk.rewritten(module.main, statement)
    return replace(module, interface=with_sizes(module.interface, change), main=main)
