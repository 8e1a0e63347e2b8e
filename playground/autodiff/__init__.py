"""Reverse-mode differentiation, and checking it against finite differences."""
