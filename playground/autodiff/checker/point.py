"""A function at one point: its value, its gradients, and its slopes by finite differences."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from playground.autodiff.checker.foreign import call_refusing_foreign_rules
from playground.autodiff.tape import Tape
from playground.eager.dtypes import Array
from playground.eager.tensor import Tensor
from playground.ops.conversion import tensor
from playground.process import cached_property

_DOUBLE, _SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)

# An element's steps are 2 ** -exponent of its scale. The likeliest to settle it come first.
_EXPONENTS = (16, 12, 20, 8, 24, 4, 28, 32, 36, 40)
_EXPONENTS_IN_FLOAT32 = (8, 12, 4, 16, 0)
APART = 4  # between the exponents of neighbouring steps
WIDE = 4
FINE = 28  # and shorter: only for slopes that longer steps miss, as rounding can mislead here

# An index computed from x has jumped out of range, or the function refuses the value.
_OUTSIDE_THE_DOMAIN = (IndexError, ValueError, ArithmeticError)


class Function:
    """The function under check. It counts its evaluations, since they are the cost."""

    def __init__(self, f: Callable[..., Tensor], new_tape: Callable[..., Tape] = Tape) -> None:
        self._f, self.new_tape = f, new_tape
        self.evaluations = 0

    def __call__(self, inputs: Sequence[Tensor]) -> Tensor:
        self.evaluations += 1
        result = self._f(*inputs)
        if not (isinstance(result, Tensor) and result.dtype.kind == "f"):
            raise TypeError(f"the function to check must return a float Tensor, but got {result!r}")
        return result


class Recording:
    """One evaluation, which gives the gradient for any dy without another. Arrays are flat."""

    def __init__(
        self, function: Function, inputs: Sequence[Tensor], positions: Iterable[int]
    ) -> None:
        self.function, self.inputs = function, inputs
        with function.new_tape(persistent=True) as self._tape:
            self._tape.watch(checked := [inputs[at] for at in positions])
            self.output = call_refusing_foreign_rules(function, inputs, checked)
        self.y = _flat(self.output)

    def gradient(self, position: int, dy: Array) -> Array:
        seed = tensor(dy.reshape(self.output.shape), self.output.dtype, self.output.device)
        return _flat(self._tape.gradient(self.output, self.inputs[position], seed))


@dataclass(frozen=True)
class Slopes:
    """The change in each output for one step. All are NaN or infinite where the function is."""

    value: Array
    roughness: Array  # near 0 where the function is smooth; bounds the error that a kink makes
    rounding: Array


class Point:
    """The function of one input, with the others held. Arrays are flat and float64."""

    def __init__(self, recording: Recording, position: int) -> None:
        self._recording, self._position = recording, position
        self._input = recording.inputs[position]
        self.function, self.y = recording.function, recording.y
        self.shape, self.output_shape = self._input.shape, recording.output.shape
        self.x = _flat(self._input)
        self.is_finite = np.isfinite(self.y)

    def gradient(self, dy: Array) -> Array:
        return self._recording.gradient(self._position, dy)

    @cached_property
    def precision(self) -> float:
        """The relative rounding error of one operation: float32's, if the function casts to it."""
        if self._recording.output.dtype == np.float32:
            return _SINGLE
        # A gradient is linear in dy, but for rounding; and for a faulty rule, as -dy will show.
        dy = random_weights(np.random.default_rng(0), self.y.size) * self.is_finite
        plain, scaled = self.gradient(dy), self.gradient(1.1 * dy)
        lost = abs(scaled - 1.1 * plain) > 2**-35 * abs(plain)
        lost &= abs(plain) >= typical_size(plain)
        if lost.sum() <= 0.1 * np.count_nonzero(plain[np.isfinite(plain)]):
            return _DOUBLE
        return _SINGLE if np.array_equal(self.gradient(-dy), -plain, equal_nan=True) else _DOUBLE

    @property
    def is_single(self) -> bool:
        return self.precision == _SINGLE

    @cached_property
    def scale(self) -> Array:
        """For each element, the size that steps are relative to; 0 if it is not finite."""
        least = min(typical_size(self.x) or 1.0, 1.0)
        return np.where(np.isfinite(self.x), np.maximum(np.abs(self.x), least), 0.0)

    @cached_property
    def other_scales(self) -> list[Array]:
        """1, as for exp near 0 or sin far out; and x itself, as for log. 0 where `scale` serves."""
        own = np.where(np.isfinite(self.x), np.abs(self.x), 0.0)
        is_far_from_one = (self.scale > 0) & (self.scale < 2**-6) | (self.scale > 2**6)
        return [(is_far_from_one & (self.scale < 2**44)) * 1.0, own * (own < 2**-6 * self.scale)]

    def ladder(self) -> list[tuple[int, int]]:
        """The steps to try for an element, in order: which of the scales, and the exponent."""
        exponents = _EXPONENTS_IN_FLOAT32 if self.is_single else _EXPONENTS
        return [(scale, exponent) for exponent in exponents for scale in range(3)]

    def steps(self, scale: int, exponent: int, elements: Array) -> Array:
        """0 for an element that has no use for this rung of the ladder."""
        if not elements.size:
            return np.zeros(0)
        sizes = (self.other_scales[scale - 1] if scale else self.scale)[elements]
        # Not round, which could be a period; nor a power of two apart, which would round alike.
        steps = sizes * 2.0**-exponent * (0.6180339887 + exponent / 997)
        return self.exact(steps * (steps > 8 * self.precision * abs(self.x[elements])), elements)

    def exact(self, steps: Array, elements: Array | slice = slice(None)) -> Array:
        """The nearest steps that x takes without rounding. 0 where it is not finite."""
        x, dtype = self.x[elements], np.float32 if self.is_single else np.float64
        steps = np.subtract((x + steps).astype(dtype), x.astype(dtype), dtype=np.float64)
        steps[~np.isfinite(steps)] = 0
        return np.asarray(steps)

    def moved(self, offset: Array) -> "Point | None":
        """None if that is outside the function's domain."""
        try:
            recording = Recording(self.function, self._inputs_at(offset), [self._position])
        except _OUTSIDE_THE_DOMAIN:
            return None
        return Point(recording, self._position)

    def value_at(self, offset: Array) -> Array:
        try:
            result = self.function(self._inputs_at(offset))
        except _OUTSIDE_THE_DOMAIN:
            return np.full_like(self.y, np.nan)
        return _flat(result) if result.shape == self.output_shape else np.full_like(self.y, np.nan)

    def slopes(self, step: Array, outputs: Array | slice = slice(None)) -> Slopes:
        """Central differences of the fourth order, from four evaluations."""
        y = self.y[outputs]
        far_left, left, right, far_right = (
            self.value_at(multiple * step)[outputs] - y for multiple in (-2, -1, 1, 2)
        )
        near, far = right - left, far_right - far_left
        # The third and fourth differences vanish for a parabola, but not across a kink or a jump.
        roughness = abs(far - 2 * near) + abs(far_right + far_left - 4 * (right + left))
        least = np.finfo(np.float32 if self.is_single else np.float64).tiny
        rounding = self.precision * (abs(y) + abs(near)) + least
        return Slopes((8 * near - far) / 12, roughness / 4, rounding)

    def _inputs_at(self, offset: Array) -> list[Tensor]:
        inputs = list(self._recording.inputs)
        moved = (self.x + offset).reshape(self.shape)
        inputs[self._position] = tensor(moved, device=self._input.device)
        return inputs


def _flat(values: Tensor) -> Array:
    return np.asarray(values.numpy(), np.float64).ravel()


def random_weights(random: np.random.Generator, count: int) -> Array:
    """Of either sign, and far from both 0 and 1: nothing goes unseen, nor does a missing factor."""
    signed = random.uniform(-1, 1, count)
    return np.asarray(signed + np.copysign(1.25, signed))


def typical_size(values: Array) -> float:
    """The upper quartile of the finite sizes other than 0; or 0 if there are none."""
    sizes = np.abs(values)
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    sample = np.sort(sizes[:: sizes.size // 1024 | 1])
    return float(sample[(sample.size - 1) * 3 // 4]) if sample.size else 0.0


def norm(values: Array) -> float:
    """The Euclidean norm, also of values whose squares would overflow or vanish."""
    largest = float(np.abs(values).max(initial=0))
    return largest * float(np.linalg.norm(values / largest)) if 0 < largest < np.inf else largest
