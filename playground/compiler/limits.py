"""How large a kernel may be. Each limit is far above real kernels; docs/language.md lists them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from playground.compiler.errors import CompileError, Span

SOURCE_CHARACTERS = 100_000
TOKEN_CHARACTERS = 1024  # in a name or a number, as in GLSL
MACRO_TOKENS = 100_000  # that macros take and give, in one section
GRADIENT_SECTIONS = 64
OUTPUTS = 32
NESTING = 250
STRUCT_NESTING = 16
COMPONENTS = 1024  # of a struct or a uniform
CHECKED_SCALARS = 150_000  # with vectors, matrices, structs and builtins written out
INLINED_OPERATIONS = 25_000
TENSOR_ELEMENTS = 2**30  # offsets into a tensor are 32-bit
OUTPUT_RANK = 6
ARRAY_ELEMENTS = 2**18  # of all the arrays together, with calls inlined
DERIVED_STATEMENTS = 50_000  # that a derived gradient repeats, or that a tangent has
TANGENT_ARRAY_ELEMENTS = 4 * ARRAY_ELEMENTS  # enough for any kernel's tangent of a tangent
DERIVED_LOOP_NESTING = 40  # each level reruns those inside it
TRACED_STATEMENTS = 200_000
HISTORY = 2**22  # values of each type, for one output element
CHECKED_ELEMENTS = 2**26  # of an array that is checked for races, at up to 48 bytes each

# For CUDA C; docs/cuda.md lists them.
CUDA_CHARACTERS = 1_000_000  # in a kernel's text, and again in all the files that it includes
CUDA_INCLUDES = 4096  # names that are looked for
CUDA_LAUNCHES = 64  # lines in one file, forward and backward
CUDA_PRAGMA_CHARACTERS = 20_000
CUDA_NESTING = 400  # of statements and expressions, with calls inlined
CUDA_STEPS = 300_000  # in lowering, over all its passes
CUDA_SECONDS = 5.0  # of processor time: for clang, and again for lowering
CLANG_BYTES = 1 << 30
BLOCK_BYTES = 1 << 30  # for the arrays and variables of all of a block's threads
PRINTF_CALLS, PRINTF_CHARACTERS = 4096, 1_000_000  # that one launch prints

# The compiler walks trees by recursion, a few Python frames to a level of nesting.
_FRAMES = 16 * NESTING


@contextmanager
def deep_stack(span: Span) -> Iterator[None]:
    """Make room for deep kernels, and refuse those whose calls and exits nest deeper still."""
    # Never lowered again: another thread may be compiling.
    sys.setrecursionlimit(max(_FRAMES, sys.getrecursionlimit()))
    try:
        yield
    except RecursionError:
        raise CompileError(
            f"counting calls and early exits, this nests past the limit of {NESTING} levels", span
        ) from None
