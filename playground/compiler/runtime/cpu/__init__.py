"""The CPU back end: LLVM vectors with one output element in each lane, run on a thread pool."""

from playground.compiler.runtime.cpu.executable import Executable, emit, target

__all__ = ["Executable", "emit", "target"]
