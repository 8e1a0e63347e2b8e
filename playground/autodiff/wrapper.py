"""What `grad`, `custom_grad` and `function` return: a function made from another."""

import functools
import sys
from collections.abc import Callable
from types import MethodType
from typing import Any


class Wrapper:
    """Like a closure it binds as a method, but it is pickled and copied with what it wraps.

    So the copy of an object that holds `grad(self.loss)` differentiates the copy's own loss.
    """

    __wrapped__: Callable[..., Any]

    def __init__(self, f: Callable[..., Any]) -> None:
        functools.update_wrapper(self, f, updated=())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def __get__(self, instance: object, _owner: object = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        # Used as a decorator, it has taken the name by which pickle would look for f.
        found: Any = sys.modules.get(self.__module__)
        name = vars(self).get("__qualname__", "")
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (object.__new__, (type(self),), self.__getstate__())

    def __getstate__(self) -> dict[str, Any]:
        f = self.__wrapped__
        if isinstance(f, MethodType) and f.__name__ in getattr(f.__self__, "__dict__", ()):
            # After `self.step = function(self.step)`, the method's name would find the wrapper.
            return vars(self) | {"__wrapped__": (f.__func__, f.__self__)}
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if type(parts := state["__wrapped__"]) is tuple:
            self.__wrapped__ = MethodType(*parts)

    def __repr__(self) -> str:
        return f"<{type(self).__name__.strip('_')} of {self.__wrapped__!r}>"
