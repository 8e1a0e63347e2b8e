"""Where the compiler meets tensors: kernels as ops."""
