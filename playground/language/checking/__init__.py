"""Syntax to the typed tree: resolves names, checks types, and splits vectors into scalars."""

from playground.language.checking.module import (
    UniformDeclaration,
    check,
    declared_uniforms,
    find_main,
)

__all__ = ["UniformDeclaration", "check", "declared_uniforms", "find_main"]
