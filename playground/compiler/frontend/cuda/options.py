"""The compiler's options, as nvcc and NVRTC spell them."""

import re
from collections.abc import Sequence

_TAKE_A_VALUE = (
    "-D -U -std --std --define-macro --undefine-macro -arch --gpu-architecture -code -gencode"
    " --generate-code -maxrregcount --maxrregcount -Xptxas --ptxas-options --diag-suppress"
)
_DEFINE = re.compile(r"(?:-D=?|--define-macro=)\s*([A-Za-z_]\w*(?:\([\w, .]*\))?)(?:=(.*))?")
_UNDEFINE = re.compile(r"(?:-U=?|--undefine-macro=)\s*([A-Za-z_]\w*)")
_STANDARD = re.compile(r"--?std=c\+\+(03|11|14|17|20)")
# They tune a GPU's code, or let it round more loosely than the CPU does.
_HARMLESS = re.compile(
    r"-O[0-3]|-[gGw]|--?(use_fast_math|lineinfo|generate-line-info|device-debug|restrict"
    r"|expt-relaxed-constexpr|(expt-)?extended-lambda|extra-device-vectorization|disable-warnings"
    r"|(arch|gpu-architecture|code|gencode|generate-code|maxrregcount|Xptxas|ptxas-options|fmad"
    r"|ftz|prec-div|prec-sqrt|dopt|diag-suppress)=.+)"
)


def read_options(options: Sequence[str]) -> tuple[str, str]:
    """The language's standard, and the macros as the preprocessor's lines."""
    if isinstance(options, str) or not all(isinstance(each, str) for each in options):
        raise TypeError(f"options must be a tuple of strings, but got {options!r}")
    standard, lines, pending = "c++17", [], iter(options)
    for option in map(str.strip, pending):
        flag, _, value = option.partition(" ")
        if flag in _TAKE_A_VALUE.split():
            option = f"{flag}={value.strip() or next(pending, '')}"
        if (found := _DEFINE.fullmatch(option)) and not re.search(r"\r|\\\s*$", option):
            lines.append(f"#define {found[1]} {'1' if found[2] is None else found[2]}\n")
        elif found := _UNDEFINE.fullmatch(option):
            lines.append(f"#undef {found[1]}\n")
        elif found := _STANDARD.fullmatch(option):
            standard = "c++20" if found[1] == "20" else "c++17"  # which our header needs
        elif not _HARMLESS.fullmatch(option):
            raise ValueError(
                f"the option {option!r} is not supported; the CPU takes -D, -U and -std, and "
                "ignores those that only tune a GPU's code, such as -O3, -arch and --use_fast_math"
            )
    return standard, "".join(lines)
