"""Tensors, and the ops that make one from others."""
