"""The CUDA back end: CUDA C with one output element in each thread, run through CuPy."""

from playground.compiler.codegen.cuda.codegen import generate
from playground.compiler.runtime.cuda.executable import Executable

__all__ = ["Executable", "generate"]
