"""A kernel's JVP as the source of another kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from playground.compiler import limits
from playground.compiler.analysis.affine import apply
from playground.compiler.derive import algebra
from playground.compiler.derive.readable import readable
from playground.compiler.derive.tangent import derive_tangent, tangent_inputs
from playground.compiler.derive.zero_guards import with_narrow_zero_guards
from playground.compiler.errors import CompileError
from playground.compiler.frontend.glsl import syntax
from playground.compiler.ir import builtins, tree, walk
from playground.compiler.ir.interface import Input, accessor
from playground.compiler.ir.names import Names
from playground.compiler.ir.printer import print_size
from playground.compiler.ir.types import FLOAT, INT
from playground.compiler.passes import flatten
from playground.kernel import cache
from playground.kernel.definition import Definition
from playground.kernel.printed_text import (
    COORDINATES,
    main_text,
    named_sizes,
    sizes_of,
    uniform_text,
)
from playground.kernel.signature import Bound, Signature

# The guarded product as functions, by the name that each would like.
_HELPERS = {
    "times": "float {}(float a, float b) {{ return a == 0.0 || b == 0.0 ? 0.0 : a * b; }}\n",
    "over": "float {}(float a, float b) {{ return a == 0.0 || isinf(b) ? 0.0 : a / b; }}\n",
}
_ABOUT_HELPERS = (
    "\n// A zero tangent, or a zero slope, gives zero even beside a NaN or an infinity.\n"
)


def tangent_source(definition: Definition, bound: Bound, inputs: tuple[str, ...]) -> str:
    """For all inputs of these ranks. It takes the inputs, and then a tangent for each of `inputs`.

    It gives the output's tangent. Of several outputs it gives all, as its sections may need them,
    and then the tangent of each float one.
    """
    signature = definition.signature
    if FLOAT not in signature.output_types:
        raise ValueError("every output of this kernel is an int, so it has no tangent")
    modules = {
        signature.outputs[at]: cache.checked(definition.forward(bound, at))
        for at in definition.order
    }
    floats = tuple(each.name for each in bound.outputs if each.type == FLOAT)
    first = next(iter(modules.values()))
    every = (
        *bound.inputs,
        *(Input(each.name, each.shape, type=each.type) for each in bound.outputs),
    )
    uniforms = tuple((name, each.type) for name, each in definition.uniforms.items())
    whole = replace(first, interface=replace(first.interface, inputs=every), uniforms=uniforms)
    tangents = {n: own.name for n, own in tangent_inputs(whole, (*inputs, *floats)).items()}
    helpers = {each: Names(whole.interface, definition.uniforms).fresh(each) for each in _HELPERS}
    reserved = [
        COORDINATES,
        *helpers.values(),
        *definition.uniforms,
        *map(accessor, tangents.values()),
    ]

    sections, tangent_sections, sizes = [], [], named_sizes(signature, bound)
    with limits.deep_stack(first.span):
        for output, module in modules.items():
            flat = flatten(module)
            if len(modules) > 1:
                main = main_text(readable(flat, reserved), ())
                sections.append(_heading(signature, output, output) + main)
            if output in floats:
                tangent = readable(
                    _tangent(with_narrow_zero_guards(flat, sizes), tangents), reserved
                )
                main = main_text(_as_written(tangent, helpers), ())
                tangent_sections.append(_heading(signature, output, tangents[output]) + main)
    code = "".join(f"\n{each}" for each in (*sections, *tangent_sections))
    called = "".join(_HELPERS[own].format(n) for own, n in helpers.items() if f"{n}(" in code)
    policy = definition.texts.out_of_bounds
    text = (
        f"#pragma signature {_signature(signature, inputs, tangents)}\n"
        + f"#pragma out_of_bounds {policy}\n" * (policy != "raise")
        + "".join(uniform_text(*each) for each in definition.uniforms.items())
        + (called and _ABOUT_HELPERS + called)
        + code
    )
    if len(text) > limits.SOURCE_CHARACTERS:
        raise CompileError(
            f"the printed tangent would be past the limit of {limits.SOURCE_CHARACTERS:,} "
            "characters; pg.jvp still runs",
            first.span,
        )
    return text


def _tangent(module: tree.Module, names: Mapping[str, str]) -> tree.Module:
    """It reads each tangent under the name that all sections know it by."""
    moving = tuple(each.name for each in module.interface.given if each.name in names)
    derived = derive_tangent(module, moving)
    own = (each.name for each in derived.interface.inputs[len(module.interface.inputs) :])
    new = dict(zip(own, (names[each] for each in moving), strict=True))
    return replace(derived, main=walk.reading(derived.main, new))


def _as_written(module: tree.Module, helpers: Mapping[str, str]) -> tree.Module:
    """With calls for the guarded products, and `a - b * c` for `a + -b * c`."""

    def change(value: tree.Expression) -> tree.Expression:
        match value := walk.map_operands(value, change):
            case tree.Apply(builtins.GUARDED_PRODUCT, (a, tree.Apply("/", (algebra.ONE, b)))):
                return tree.Apply(helpers["over"], (a, b), FLOAT)
            case tree.Apply(builtins.GUARDED_PRODUCT, factors):
                return tree.Apply(helpers["times"], factors, FLOAT)
            case tree.Apply("+", (a, tree.Apply("*", (tree.Apply("unary -", (b,)), c)))):
                return apply("-", a, apply("*", b, c))
        return value

    return replace(module, main=walk.mapped(module.main, change))


def _heading(signature: Signature, output: str, name: str) -> str:
    if domain := signature.domains.get(output):
        return f"#pragma output {name} over {_axes(domain)}\n"
    return f"#pragma output {name}\n" * (len(signature.outputs) > 1)


def _signature(signature: Signature, inputs: Sequence[str], tangents: Mapping[str, str]) -> str:
    axes = {each.name.text: each.axes for each in signature.node.inputs}
    axes |= dict(zip(signature.outputs, signature.output_axes, strict=True))
    types = zip(axes, (*signature.input_types, *signature.output_types), strict=True)
    own = {name: f"{'int ' * (type_ == INT)}{name}{_axes(axes[name])}" for name, type_ in types}
    moved = {name: tangent + _axes(axes[name]) for name, tangent in tangents.items()}
    taken = ", ".join([*map(own.__getitem__, signature.inputs), *map(moved.__getitem__, inputs)])
    outputs = signature.named_outputs
    given = [own[name] for name in outputs if len(outputs) > 1]
    given += [moved[name] for name in outputs if name in moved]
    text = ", ".join(given) or _axes(signature.output_axes[0])
    return f"{taken} -> {text}".strip() if text else taken


def _axes(axes: syntax.Axes | None) -> str:
    if axes is None:
        return ""
    return f"[{', '.join([*['...'] * axes.batched, *map(print_size, sizes_of(axes))])}]"
