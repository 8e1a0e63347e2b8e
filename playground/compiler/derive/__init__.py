"""Gradients: the adjoint of a module, its gathers, and the rules of stages."""
