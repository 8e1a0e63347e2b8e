"""The CPU back end: LLVM vectors with one output element in each lane, run on a thread pool."""

from playground.compiler.runtime.cpu.back_end import BackEnd
from playground.compiler.runtime.cpu.executable import Executable, emit

__all__ = ["BackEnd", "Executable", "emit"]
