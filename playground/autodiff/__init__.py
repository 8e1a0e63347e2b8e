"""Differentiation in reverse and forward mode, and checking it against finite differences."""
