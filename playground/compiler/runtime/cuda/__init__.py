"""The CUDA back end: CUDA C, run through CuPy."""

from playground.compiler.codegen.cuda.codegen import generate
from playground.compiler.options import Target
from playground.compiler.runtime.cuda.back_end import BackEnd
from playground.compiler.runtime.cuda.executable import Executable

__all__ = ["TARGET", "BackEnd", "Executable", "generate"]

TARGET = Target(tile=(4, 4), block=128)
