"""CUDA C, with one output element in each thread."""
