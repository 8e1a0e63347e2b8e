"""C++ names for a kernel's own. A name stays as it is, unless it could mean something else there.

A local may hide a type or a function that generated code does not use, such as `float4`.
"""

import re
from collections.abc import Hashable

from playground.compiler.ir.builtins import PRIMITIVES

KEYWORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
constinit continue decltype default delete do double dynamic_cast else enum explicit export extern
false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr
operator or or_eq private protected public register reinterpret_cast requires restrict return short
signed sizeof static static_assert static_cast struct switch template this thread_local throw true
try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor
xor_eq
"""
MACROS = """
alloca assert offsetof va_arg va_copy va_end va_start
CUDARTAPI INFINITY NAN NOMINMAX NULL STD THROWBADALLOC
"""
_CUDA = "atomicAdd blockDim blockIdx gridDim threadIdx warpSize fabs rint"
_OURS = """
pg capacity count entry first guard host item memory offset output position report result scratch
site thread threads turn uniforms
"""
_RESERVED = frozenset(" ".join([KEYWORDS, MACROS, _CUDA, _OURS, *PRIMITIVES]).split())
# Our numbered names, and then the forms of the hundreds of other macros that NVRTC defines.
_RESERVED_FORMS = re.compile(r"(at|index|loop|size)\d+|cuda[A-Z]\w*|[A-Z]\w*_[A-Z]\w*")


class Names:
    def __init__(self) -> None:
        self._given: dict[Hashable, str] = {}
        self._taken = set(_RESERVED)

    def of(self, role: str, wish: str) -> str:
        """The same for the same role and wish, and for no others."""
        if (role, wish) not in self._given:
            self._given[role, wish] = self._fresh(wish)
        return self._given[role, wish]

    def _fresh(self, wish: str) -> str:
        stem = "_".join(re.findall(r"[A-Za-z0-9]+", wish))  # C++ keeps `_X` and `x__y` for itself
        stem = stem if stem[:1].isalpha() else f"v{stem}"
        name, tries = stem, 1
        if stem in self._taken or _RESERVED_FORMS.fullmatch(stem):
            name = f"{stem}_"
        while name in self._taken:
            tries += 1
            name = f"{stem}_{tries}_"
        self._taken.add(name)
        return name
