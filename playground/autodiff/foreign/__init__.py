"""Functions of PyTorch and JAX as functions of Tensors, with their own gradient rules."""
