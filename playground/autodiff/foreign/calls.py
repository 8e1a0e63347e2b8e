"""One call of a framework's function, and what is asked of the framework."""

import inspect
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias, cast

import numpy as np

from playground.eager import foreign_arrays
from playground.eager.dtypes import Array
from playground.eager.tensor import Tensor
from playground.process import import_whole

Rebuild: TypeAlias = Callable[[Sequence[Any]], Any]  # a nest, from its leaves


class NotTheirsError(TypeError):
    """The function is one of Tensors already."""


class Level(NamedTuple):
    """One differentiation. It takes the operands below it, and a dy for each seeded output."""

    below: int  # how many operands there are below it
    wanted: tuple[int, ...]  # the operands to give gradients for
    seeded: tuple[int, ...]  # outputs


class Evaluation(NamedTuple):
    outputs: list[Array]  # of the last level
    values: list[Array]  # the function's own outputs
    # For each output below the last level, the operands that the framework's graph ties it to.
    reached: Sequence[Collection[int]] | None = None


class Framework(Protocol):
    """The modules `in_torch` and `in_jax`."""

    PACKAGE: str
    NAME: str

    def owns(self, f: object) -> bool:
        """Whether f is one of the framework's own kinds of callable."""

    def signature(self, f: Callable[..., Any]) -> inspect.Signature: ...

    def parameters(self, f: Callable[..., Any]) -> dict[str, Any]:
        """The arrays that f holds and that are trained, by name."""

    def flatten(self, nest: Any) -> tuple[list[tuple[str, Any]], Rebuild]:
        """Each leaf comes with its path, such as `[0]['w']`."""

    def is_float(self, array: Any) -> bool: ...

    def random_state(self) -> list[Array]: ...

    def set_random_state(self, state: Sequence[Array]) -> None: ...

    def evaluate(
        self, call: "Call", arrays: Sequence[Array], levels: Sequence[Level]
    ) -> Evaluation: ...


def framework(package: str) -> Framework:
    return cast(Framework, import_whole(f"{__package__}.in_{package}"))


def imported() -> list[Framework]:
    packages = foreign_arrays.TORCH, foreign_arrays.JAX
    return [framework(each) for each in packages if sys.modules.get(each)]


@contextmanager
def random_state_kept(framework: Framework) -> Iterator[None]:
    before = framework.random_state()
    try:
        yield
    finally:
        if not all(map(np.array_equal, before, framework.random_state())):
            framework.set_random_state(before)


@dataclass(eq=False)
class Call:
    """A function with all its arguments but the operands, which are the arrays that may change."""

    framework: Framework
    name: str
    f: Callable[..., Any]
    leaves: Sequence[Any]  # of (args, kwargs), with None for an operand
    rebuild: Rebuild
    positional: int  # how many of the leaves are of args
    places: Sequence[int]  # of the first operands, among the leaves
    parameters: Sequence[str]  # f's own, which the remaining operands stand for
    labels: Sequence[str]  # of all operands
    device: Any = None  # the framework's, if an argument has told

    # What running it has shown:
    returned: Rebuild = list  # takes the outputs
    output_paths: Sequence[str] = ()
    written: set[int] = field(default_factory=set)  # the operands that it changes in place
    bypassed: set[int] = field(default_factory=set)  # parameters that it gets at in its own way
    gives_halves: bool = False  # floats of 16 bits or fewer

    def arguments(self, operands: Sequence[Any], constant: Callable[[Any], Any]) -> Any:
        given = dict(zip(self.places, operands, strict=False))
        leaves = enumerate(self.leaves)
        return self.rebuild([given[at] if at in given else constant(x) for at, x in leaves])

    def outputs(self, result: Any) -> list[Any]:
        leaves, rebuild = self.framework.flatten(result)
        arrays = {at: pair for at, pair in enumerate(leaves) if pair[1] is not None}
        for _, each in arrays.values():
            if foreign_arrays.framework_of(each) != self.framework.PACKAGE:
                raise (NotTheirsError if isinstance(each, Tensor) else TypeError)(
                    f"{self.name} must return {self.framework.NAME}'s arrays, alone or in tuples, "
                    f"lists and dicts, but it returned {type(each).__module__}."
                    f"{type(each).__name__}"
                )
        places, count = list(arrays), len(leaves)

        def returned(outputs: Sequence[Any]) -> Any:
            return rebuild([*map(dict(zip(places, outputs, strict=True)).get, range(count))])

        self.returned, self.output_paths = returned, [path for path, _ in arrays.values()]
        outputs = [each for _, each in arrays.values()]
        self.gives_halves = any(
            self.framework.is_float(each) and each.dtype.itemsize < 4 for each in outputs
        )
        return outputs
