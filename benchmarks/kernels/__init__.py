"""Times kernels beside jax.jit, Numba, PyTorch and NumPy: `python -m benchmarks.kernels --help`."""
