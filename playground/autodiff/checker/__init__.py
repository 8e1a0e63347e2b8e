"""Checks gradients against finite differences. docs/gradients.md explains the method."""
