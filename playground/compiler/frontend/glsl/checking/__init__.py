"""Syntax to the typed tree: resolves names, checks types, and splits values into scalars."""

from playground.compiler.frontend.glsl.checking.declarations import (
    UniformDeclaration,
    unfit_for_uniform,
)
from playground.compiler.frontend.glsl.checking.entry_point import find_main
from playground.compiler.frontend.glsl.checking.module import (
    check,
    declared_names,
    declared_uniforms,
    uniform_names,
)

__all__ = [
    "UniformDeclaration",
    "check",
    "declared_names",
    "declared_uniforms",
    "find_main",
    "unfit_for_uniform",
    "uniform_names",
]
