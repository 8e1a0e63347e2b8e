"""What a function can reach besides its arguments: closures, globals, attributes and their items.

A graph holds what these were when it was traced. If `w = w - step` later gives a name a new tensor,
the old graph would compute with the old one, and give the new one a gradient of zero. So a graph is
used only while the places found here hold what they held.
"""

import array
import functools
import hashlib
import sys
from collections import UserList, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from playground.autodiff import nesting
from playground.eager.tensor import Tensor

# Every call looks at every place again, so there must not be too many. These limits are for what
# code names; what an argument holds is looked at whatever its size.
_MOST_PLACES = 2000
_LONGEST_CONTAINER = 1000
_LARGEST_ARRAY = 2**20  # bytes

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "playground"} - {"__main__"}
_PLAIN = (type(None), int, float, complex, str, bytes, slice, range, np.generic, np.dtype)

_CODE = (FunctionType, ModuleType, type)
_CONTAINERS = (list, set, frozenset, deque, UserList)
# Methods that code calls without naming them, and names by which it reads every attribute.
_IMPLICIT = {
    *(name for name in dir(np.ndarray) if name.startswith("__") and name not in dir(object)),
    *("__call__", "__getattr__", "__next__", "__eq__", "__lt__", "__le__", "__gt__", "__ge__"),
}
_READS_ALL = {"vars", "__dict__", "asdict", "astuple"}

_ABSENT = object()

_Read = Callable[[], Sequence[Any]]


class Place(NamedTuple):
    read: _Read
    held: Sequence[Any]

    def is_unchanged(self) -> bool:
        now = self.read()
        return len(now) == len(self.held) and all(map(_same, now, self.held))


def is_plain(value: Any) -> bool:
    """Whether its type and its repr say all about it."""
    return isinstance(value, _PLAIN)


def _same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    return a == b if isinstance(a, bytes) else is_plain(a) and repr(a) == repr(b)


def places(f: Callable[..., Any], arguments: Sequence[Any]) -> list[Place]:
    """Only attributes that some reachable code names count. Finding code can turn up more names."""
    names = {*_IMPLICIT, "_rules"}  # a GradientRegistry's
    while True:
        known = len(names)
        found = list(_walk(f, arguments, names))
        if len(names) == known:
            return found


def depended_on(before: Iterable[Place], constants: Collection[Tensor]) -> list[Place]:
    """Leaves out what the function changed itself, such as a log, unless it computed with it."""
    used = set(map(id, constants))
    return [each for each in before if each.is_unchanged() or _lost(each, used)]


def _lost(place: Place, used: set[int]) -> bool:
    return bool(used & _ids(place.held) - _ids(place.read()))


def _ids(values: Sequence[Any]) -> set[int]:
    return {id(each) for each in nesting.leaves(values)}


def _walk(f: Callable[..., Any], arguments: Sequence[Any], names: set[str]) -> Iterator[Place]:
    # First what the arguments hold, and then what code names. A method's object is an argument.
    held, named = deque[Any]([f, *arguments]), deque[Any]()
    seen, count = {}, 0
    while held or (named and count < _MOST_PLACES):
        is_limited = not held
        value = (held or named).popleft()
        if id(value) in seen or is_plain(value) or isinstance(value, Tensor):
            continue
        seen[id(value)] = value
        pending = named if is_limited or isinstance(value, _CODE) else held
        pending.extend(_fixed_parts(value, is_limited))
        for read in _reads(value, names, is_limited):
            yield (place := Place(read, read()))
            pending.extend(place.held)
            count += pending is named


def _fixed_parts(value: Any, is_limited: bool) -> Sequence[Any]:
    if isinstance(value, tuple):
        return value[:_LONGEST_CONTAINER] if is_limited else value
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, type):
        return value.__bases__
    if hasattr(type(value), "__dlpack__"):  # an array library's own code is not the user's
        return []
    parts = [type(value), _attributes(value).get("__wrapped__")]
    if isinstance(value, FunctionType):
        parts += [value.__defaults__, value.__kwdefaults__]
    return parts


def _reads(value: Any, names: set[str], is_limited: bool) -> list[_Read]:
    reads = _named_reads(value, names)
    if _is_array(value):
        read, size, limit = _digest, getattr(value, "nbytes", 0), _LARGEST_ARRAY
    elif isinstance(value, (Mapping, *_CONTAINERS)):
        read, size, limit = _items, len(value), _LONGEST_CONTAINER
    else:
        return reads
    return reads if is_limited and size > limit else [functools.partial(read, value), *reads]


def _is_array(value: Any) -> bool:
    is_buffer = isinstance(value, bytearray | memoryview | array.array)
    return is_buffer or hasattr(type(value), "__array__")


def _digest(value: Any) -> Sequence[Any]:
    """Of an array's contents, whichever library it is from."""
    try:
        values = np.asarray(value.detach() if hasattr(value, "detach") else value)
    except (TypeError, RuntimeError, ValueError):  # it is on a GPU, say, or NumPy lacks its dtype
        return (repr(value.tolist()),) if hasattr(value, "tolist") else ()
    contents = values.tobytes()
    if len(contents) > _LARGEST_ARRAY:
        contents = hashlib.sha256(contents).digest()
    return contents, values.dtype, *values.shape


def _items(value: Any) -> Sequence[Any]:
    return (*value, *value.values()) if isinstance(value, Mapping) else (*value,)


def _named_reads(value: Any, names: set[str]) -> list[_Read]:
    if isinstance(value, FunctionType):
        if _is_library(value.__globals__.get("__name__")):
            return []
        names |= (own := _names(value.__code__))
        cells = [functools.partial(_contents, cell) for cell in value.__closure__ or ()]
        scope = value.__globals__
        return cells + [functools.partial(_entry, scope, key) for key in sorted(own & scope.keys())]
    if isinstance(value, ModuleType) and _is_library(value.__name__):
        return []
    if isinstance(value, type) and _is_library(value.__module__):
        return []
    if names & _READS_ALL and not isinstance(value, _CODE):
        names = names | {*_attributes(value), *getattr(type(value), "__slots__", ())}
    reads: list[_Read] = []
    for name in sorted(names):
        in_class = getattr(type(value), name, _ABSENT)
        if name in _IMPLICIT and name not in _attributes(value):
            continue
        if isinstance(in_class, MemberDescriptorType):
            reads.append(functools.partial(_slot, value, name))
        elif name in _attributes(value) or in_class is not _ABSENT:  # it may be shadowed later
            reads.append(functools.partial(_entry, _attributes(value), name))
    return reads


def _is_library(module: str | None) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _attributes(value: Any) -> Any:
    return vars(value) if hasattr(value, "__dict__") else {}


def _entry(mapping: Any, key: str) -> Sequence[Any]:
    return (mapping.get(key, _ABSENT),)


def _slot(owner: Any, name: str) -> Sequence[Any]:
    return (getattr(owner, name, _ABSENT),)


def _contents(cell: Any) -> Sequence[Any]:
    try:
        return (cell.cell_contents,)
    except ValueError:  # the name has no value yet
        return ()


def _names(code: CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    for_getattr = (each for each in code.co_consts if isinstance(each, str) and each.isidentifier())
    return set(code.co_names).union(for_getattr, *inner)
