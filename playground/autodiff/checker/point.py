"""A function at one point: its value, its gradients, and its slopes by finite differences."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from playground.autodiff.checker import narrowness
from playground.autodiff.checker.foreign import call_refusing_foreign_rules
from playground.autodiff.checker.outputs import Outputs
from playground.autodiff.checker.report import Subject
from playground.autodiff.checker.surrogates import Anchors, Linearising
from playground.autodiff.foreign.calls import Call
from playground.autodiff.foreign.derivatives import ForeignOp
from playground.autodiff.tape import Tape
from playground.eager.dtypes import Array
from playground.eager.recording import Recorder, opened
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

_MOST_KEPT = 2**22  # elements, of outputs at nearby points

_NEGLIGIBLE = 1e-10
_FLAT, _FLAT_IN_FLOAT32, _CANCELLED = 1e-7, 1e-3, 1e-11  # of the natural slope
_WHOLLY_FLAT_IN_FLOAT32 = 1e-5  # likewise; a function's only output has less rounding behind it

# An index computed from x has jumped out of range, or the function refuses the value.
_OUTSIDE_THE_DOMAIN = (IndexError, ValueError, ArithmeticError)


class Function:
    """The function under check. It counts its evaluations, since they are the cost."""

    def __init__(
        self,
        f: Callable[..., Outputs],
        new_tape: Callable[..., Tape],
        *,
        is_linearised: bool = False,
    ) -> None:
        self._f, self.new_tape = f, new_tape
        self.is_linearised = is_linearised  # whether finite differences follow ops' surrogates
        self.evaluations = 0
        self.is_rounded: dict[tuple[int, Subject], bool] = {}  # by input and output, once known

    def __call__(self, inputs: Sequence[Tensor]) -> Outputs:
        self.evaluations += 1
        return self._f(*inputs)


class Recording:
    """One evaluation, which gives the gradient for any dy without another."""

    def __init__(
        self, function: Function, inputs: Sequence[Tensor], positions: Iterable[int]
    ) -> None:
        self.function, self.inputs = function, inputs
        self._anchors = Anchors()
        self._kept: dict[Hashable, Outputs] = {}
        with self._if_linearised(self._anchors), function.new_tape(persistent=True) as self._tape:
            self._tape.watch(checked := [inputs[at] for at in positions])
            self.outputs = call_refusing_foreign_rules(function, inputs, checked)

    def gradient(self, position: int, outputs: Sequence[Tensor], dy: Array) -> Array:
        """Flat, and for a dy that has those of the outputs end to end."""
        parts = np.split(dy, np.cumsum([each.size for each in outputs[:-1]], dtype=int))
        seeds = [part.reshape(each.shape) for part, each in zip(parts, outputs, strict=True)]
        return _flat(self._tape.gradient(outputs, self.inputs[position], seeds))

    def nearby(self, inputs: Sequence[Tensor], key: Hashable = None) -> Outputs:
        """Several outputs are each checked with the same steps, so those with a key are kept."""
        if key in self._kept:
            self.function.evaluations += 1  # so that a verdict does not depend on what was kept
            return self._kept[key]
        with self._if_linearised(Linearising(self._anchors)):
            outputs = self.function(inputs)
        size = sum(each.size for each in outputs.values())
        if key and len(outputs) > 1 and size * (len(self._kept) + 1) <= _MOST_KEPT:
            self._kept[key] = outputs
        return outputs

    def surrogate_notes(self) -> str:
        surrogates = (step.op.surrogate for step in self._tape._steps)
        return " and ".join(dict.fromkeys(each.note for each in surrogates if each))

    def foreign_calls(self) -> list[Call]:
        return [step.op.call for step in self._tape._steps if isinstance(step.op, ForeignOp)]

    def _if_linearised(self, recorder: Recorder) -> AbstractContextManager[None]:
        """Only then, since a second recorder keeps `pg.function` from fusing."""
        return opened(recorder) if self.function.is_linearised else nullcontext()


@dataclass(frozen=True)
class Slopes:
    """The change in each output for one step. All are NaN or infinite where the function is."""

    value: Array
    roughness: Array  # near 0 where the function is smooth; bounds the error that a kink makes
    rounding: Array


class Point:
    """Some outputs as a function of one input, the others held. Arrays are flat and float64."""

    def __init__(self, recording: Recording, position: int, subjects: Sequence[Subject]) -> None:
        self._recording, self._position, self._subjects = recording, position, subjects
        self._input = recording.inputs[position]
        self._outputs = [recording.outputs[each] for each in subjects]
        self.function, self.y = recording.function, _flat(*self._outputs)
        self.shape, self.output_shape = self._input.shape, self._outputs[0].shape
        self.subject = subjects[0]
        if len(subjects) > 1:
            order, self.output_shape = self.subject.order, self.y.shape
            self.subject = Subject(None if order else "all outputs at once", order)
        self.x = _flat(self._input)
        self.is_finite = np.isfinite(self.y)

    def gradient(self, dy: Array) -> Array:
        return self._recording.gradient(self._position, self._outputs, dy)

    @cached_property
    def precision(self) -> float:
        """The relative rounding error of one operation: float32's, if the function casts to it."""
        if any(each.dtype == np.float32 for each in self._outputs):
            return _SINGLE
        if self._recording.foreign_calls() and self._has_rounded_values():
            return _SINGLE
        # A gradient is linear in dy, but for rounding; and for a faulty rule, as -dy will show.
        dy = random_weights(np.random.default_rng(0), self.y.size) * self.is_finite
        plain, scaled = self.gradient(dy), self.gradient(1.1 * dy)
        lost = abs(scaled - 1.1 * plain) > 2**-35 * abs(plain)
        lost &= abs(plain) >= typical_size(plain)
        if self._may_be_flat:  # what is left of terms that cancel is not linear in float64 either
            lost &= abs(plain) > _CANCELLED * self._natural_slope
        if lost.sum() <= 0.1 * np.count_nonzero(plain[np.isfinite(plain)]):
            return _DOUBLE
        return _SINGLE if np.array_equal(self.gradient(-dy), -plain, equal_nan=True) else _DOUBLE

    def _has_rounded_values(self) -> bool:
        known, key = self.function.is_rounded, (self._position, self.subject)
        if key not in known:
            spent = self.function.evaluations
            direction = self.scale * random_weights(np.random.default_rng(0), self.x.size)
            known[key] = narrowness.is_rounded(self.y, lambda far: self.value_at(far * direction))
            self.function.evaluations = spent  # the budget is for judging
        return known[key]

    @property
    def is_whole(self) -> bool:
        """Whether this is the function's only output, and not one of several, or a derivative."""
        return self.subject == Subject()

    @property
    def _may_be_flat(self) -> bool:
        """Constant in the input but for rounding: as a part of a function often is, such as
        `s * (x / s)` in s; and as a module is in a bias that a normalisation removes."""
        recording = self._recording
        return not self.is_whole or bool(len(recording.inputs) > 1 and recording.foreign_calls())

    @property
    def is_single(self) -> bool:
        return self.precision == _SINGLE

    @cached_property
    def scale(self) -> Array:
        """For each element, the size that steps are relative to; 0 if it is not finite."""
        least = min(typical_size(self.x) or 1.0, 1.0)
        return np.where(np.isfinite(self.x), np.maximum(np.abs(self.x), least), 0.0)

    @cached_property
    def negligible(self) -> float:
        """A slope that counts as none, if no step can say more."""
        if not self._may_be_flat:
            return _NEGLIGIBLE
        in_float32 = _WHOLLY_FLAT_IN_FLOAT32 if self.is_whole else _FLAT_IN_FLOAT32
        flat = in_float32 if self.is_single else _FLAT
        return max(_NEGLIGIBLE, flat * self._natural_slope)

    @property
    def _natural_slope(self) -> float:
        """That at which an output changes by its own size over the input's scale."""
        return typical_size(self.y) / (typical_size(self.scale) or 1.0)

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
        """None if that is outside the function's domain, or an output has another shape there."""
        try:
            recording = Recording(self.function, self._inputs_at(offset), [self._position])
        except _OUTSIDE_THE_DOMAIN:
            return None
        if not self._has_the_same_shapes(recording.outputs):
            return None
        return Point(recording, self._position, self._subjects)

    def value_at(self, offset: Array) -> Array:
        key = None
        if np.count_nonzero(offset) == 1:
            key = self._position, int(element := offset.nonzero()[0][0]), float(offset[element])
        try:
            outputs = self._recording.nearby(self._inputs_at(offset), key)
        except _OUTSIDE_THE_DOMAIN:
            return np.full_like(self.y, np.nan)
        if not self._has_the_same_shapes(outputs):
            return np.full_like(self.y, np.nan)
        return _flat(*(outputs[each] for each in self._subjects))

    def slopes(self, step: Array, outputs: Array | slice = slice(None)) -> Slopes:
        """Central differences of the fourth order, from four evaluations."""
        y = self.y[outputs]
        far_left, left, right, far_right = (
            self.value_at(multiple * step)[outputs] - y for multiple in (-2, -1, 1, 2)
        )
        rise, roughness = central_differences(far_left, left, right, far_right)
        least = np.finfo(np.float32 if self.is_single else np.float64).tiny
        rounding = self.precision * (abs(y) + abs(right - left)) + least
        return Slopes(rise, roughness / 4, rounding)

    def _has_the_same_shapes(self, outputs: Outputs) -> bool:
        pairs = zip(self._subjects, self._outputs, strict=True)
        return all(key in outputs and outputs[key].shape == each.shape for key, each in pairs)

    def _inputs_at(self, offset: Array) -> list[Tensor]:
        inputs = list(self._recording.inputs)
        moved = (self.x + offset).reshape(self.shape)
        inputs[self._position] = tensor(moved, device=self._input.device)
        return inputs


def central_differences(
    far_left: Array, left: Array, right: Array, far_right: Array
) -> tuple[Array, Array]:
    """The rise over one step and its roughness, from the changes at -2, -1, 1 and 2 steps."""
    near, far = right - left, far_right - far_left
    # The third and fourth differences vanish for a parabola, but not across a kink or a jump.
    roughness = abs(far - 2 * near) + abs(far_right + far_left - 4 * (right + left))
    return (8 * near - far) / 12, roughness


def _flat(*tensors: Tensor) -> Array:
    arrays = [np.asarray(each.numpy(), np.float64).ravel() for each in tensors]
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]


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
