"""The built-in ops, one file to a family. Each op stands beside its gradient rule."""

from playground.ops import operators

operators.install()
