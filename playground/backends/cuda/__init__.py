"""The CUDA back end: CUDA C with one output element in each thread, run through CuPy."""

from playground.backends.cuda.codegen import generate
from playground.backends.cuda.executable import Executable

__all__ = ["Executable", "generate"]
