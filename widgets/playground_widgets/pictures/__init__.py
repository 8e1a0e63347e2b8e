"""Tensors as pictures: live in a browser, still in matplotlib, and in words."""
