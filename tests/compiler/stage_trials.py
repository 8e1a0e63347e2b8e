"""One random kernel under one random schedule, against its unsplit run and the interpreter.

The interpreter is slow, so it runs a few of the output's elements, and an upstream gradient that is
zero elsewhere is held to its record. A dense one is held to finite differences.
"""

import contextlib
import math
import random
from dataclasses import replace

import numpy as np

import playground as pg
from compiler.oracle import Recording
from compiler.random_stages import any_case
from compiler.second_orders import (
    assert_right_to_the_second_order,
    directions_for,
    hessian_times,
    tangent_of,
)
from compiler.splitting import EAGER, UNSPLIT, planned
from compiler.stored_ints import kinds_giving_ints
from playground.compiler import options, pipeline
from playground.compiler.errors import ShapeError
from playground.compiler.options import Options, Target
from playground.kernel import cache
from support import module_of, noise, with_gradient_text

# In operations of the unsplit kernel.
MOST_SMALL, LARGE = 2**24, (2**27, 2**29)
USUALLY_INTERPRETED, MOST_INTERPRETED = 2000, 20_000
MOST_ELEMENTS, WORK_FOR_THREADS = 2**21, 2**21
TILES = [None, None, Target((3, 8), True), Target((2, 4), True)]
WAYS = {"partial_": "two rounds", "shares": "an extreme's rule"}  # by their buffers' names
NO_TILES = [Target(None, True), Target(None, False)]


class Trial:
    def __init__(self, seed, large_share):
        chance = self.chance = random.Random(seed)
        self.is_large, self.fired = chance.random() < large_share, set()
        self.dtype = np.dtype(chance.choice([np.float32, np.float64, np.float64, np.float64]))
        self.case = None
        self.options = Options(verifies=True)

    def __str__(self):
        signature, source, policy, shapes = self.case or [None] * 4
        usual = vars(Options())
        changes = {name: v for name, v in vars(self.options).items() if v != usual[name]}
        return f"{signature}, {policy}, {shapes}, {self.dtype}, {changes}\n{source}"

    def draw(self):
        while not (self._draw(self.chance.getrandbits(64)) and self._is_split()):
            pass

    def run(self, second_share=0.0):
        """`second_share` is the chance that its JVP and second derivatives are checked too."""
        chance = self.chance
        self.draw()
        shapes, kernel = self.case.shapes, self.kernel
        inputs = [noise(*each, dtype=self.dtype, seed=at) for at, each in enumerate(shapes)]
        if is_odd := chance.random() < 0.1:
            chance.choice(inputs).flat[-1] = chance.choice([0.0, math.inf, math.nan])
        if has_ties := chance.random() < 0.15:
            inputs = [np.round(2 * each) / 2 for each in inputs]
        every = tuple(range(len(inputs)))
        self.inputs, self.wanted = inputs, chance.choice([every, every, every[-1:], every[::2]])
        with options.using(UNSPLIT):
            expected = _outcome(kernel, inputs, may_not_end=is_odd)
        with options.using(self.options):
            self._note_what_fires(())
            got = _outcome(kernel, inputs, may_not_end=is_odd)
            if isinstance(expected, str):  # an error, which must be the same to the letter
                self.fired.add("an error")
                assert got == expected
                return
            np.testing.assert_array_equal(got, expected)
            self._note_what_fires(
                tuple(kernel._definition.signature.inputs[n] for n in self.wanted)
            )
            dy = noise(*got.shape, dtype=self.dtype, seed=5) * (noise(*got.shape, seed=6) < 1)
            if not is_odd:
                self._against_the_interpreter(got)
            if is_odd or has_ties or self.dtype == np.float32:
                self._against_the_unsplit_gradient(dy)
            else:
                self._against_finite_differences(got, dy)
            if not (is_odd or self.is_large) and chance.random() < 0.04:
                self._against_the_printed_gradient(dy)
            if not is_odd and chance.random() < second_share:
                self._second_order(dy)

    def _draw(self, seed):
        """Whether this seed's kernel could be brought to a suitable size."""
        scale, power, last = 64 if self.is_large else self.chance.choice([1, 1, 3, 8]), 2.5, None
        for _ in range(4):
            signature, source, policy, shapes = self.case = any_case(random.Random(seed), scale)
            self.kernel = pg.Kernel(source, signature, out_of_bounds=policy)
            try:
                bound = self.kernel._definition.signature.bind(shapes, {})
            except ShapeError:  # too large
                return False
            self.unit, self.batch = self.kernel._definition.forward(bound), bound.batch
            with options.using(self.options):
                module, items = cache.prepared(self.unit), math.prod(bound.batch)
            elements = items * math.prod(module.interface.output_shape)
            work = items * pipeline.unsplit_work(module) + 1
            self.work_an_element = work / max(elements, 1)
            fits = 0 < elements <= MOST_ELEMENTS and max(map(math.prod, shapes)) <= MOST_ELEMENTS
            if not self.is_large:
                return fits and work <= MOST_SMALL
            if LARGE[0] < work < LARGE[1] or (work < LARGE[0] and not fits):
                return fits
            if last:
                power = max(math.log(work / last[1]) / math.log(scale / last[0]), 0.5)
            last, scale = (scale, work), min(scale * (1.5 * LARGE[0] / work) ** (1 / power), 1e5)
            if scale <= 1 or scale == last[0]:
                break
        return False

    def _is_split(self):
        """Under a new schedule; or if large, as any user's would be."""
        self.options = self.options if self.is_large else self._schedule()
        with options.using(self.options):
            return cache.planned(self.unit, (), self.batch, self.dtype, "cpu").is_split

    def _schedule(self):
        pick, items = self.chance.choice, math.prod(self.batch)
        axes = self.unit.interface.output_shape[:-1]
        axes = (items, *axes) if items > 1 else axes
        depth = self.chance.randint(1, len(axes)) if axes and pick([0, 1]) else 0
        slices = (*[1] * (depth - 1), self.chance.randint(1, axes[depth - 1])) if depth else ()
        return replace(
            EAGER,
            target=pick(pick([TILES, TILES, NO_TILES])),
            slices=slices,
            least_work_for_a_stage=pick([0, 0, 0, 200]),
            fewest_elements=pick([0, 128, 128, 10**6]),
            least_terms_to_share_out=128,
            lanes=pick([2, 2, 4, 16]),
            largest_stage=pick([2**27] * 7 + [40]),
        )

    def _note_what_fires(self, wanted):
        program = cache.planned(self.unit, wanted, self.batch, self.dtype, "cpu")
        found = {each.kind for each in program.launches} if program.is_split else {"unsplit"}
        written = [name for each in program.launches for name in each.writes]
        found |= {way for stem, way in WAYS.items() if any(n.startswith(stem) for n in written)}
        found |= {"a buffer of ints"} if kinds_giving_ints(program) else set()
        for each in program.slices:
            found.add("bands" if each.length else "slices of a batch")
            if (each.length or math.prod(self.batch)) % each.size:
                found.add("a ragged slice")
        found |= {"nested slices"} if len(program.slices) > 1 else set()
        if program.is_split and planned(self.kernel, self.inputs, wanted).work > WORK_FOR_THREADS:
            found.add("work for threads")
        self.fired |= {f"{'gradient' if wanted else 'output'}: {each}" for each in found}

    def _gradients(self, dy, kernel=None):
        found = pg.grad(kernel or self.kernel, self.wanted)(*self.inputs, dy=dy)
        return [each.numpy() for each in found]

    def _against_the_interpreter(self, output):
        if self.work_an_element > MOST_INTERPRETED * (1 + 2 * self.is_large):
            return
        count = math.ceil(USUALLY_INTERPRETED / self.work_an_element)
        self.fired.add("checked: the interpreter and its record")
        last = output.size - 1
        chosen = [last, *self.chance.sample(range(last), min(count - 1, last, 7))]
        module, batch = module_of(self._unguarded(), *self.inputs)[0], self.batch
        uniforms = self.kernel._bind(self.inputs, {}).launch.uniforms
        dy, tolerance = np.zeros_like(output), 1e-8 if self.dtype == np.float64 else 1e-3
        sums = {
            each.name: np.zeros((2, *array.shape))
            for each, array in zip(module.interface.inputs, self.inputs, strict=True)
        }
        for flat in chosen:
            at = tuple(map(int, np.unravel_index(flat, output.shape)))
            items = {each.name: at[: len(batch)] * each.batched for each in module.interface.inputs}
            arrays = [each[item] for each, item in zip(self.inputs, items.values(), strict=True)]
            run = Recording(module, arrays, uniforms, self.dtype, at[len(batch) :])
            dy[at] = self.chance.uniform(0.5, 1.5)
            for name, index, term in run.gradients(float(dy[at])):
                sums[name][(slice(None), *items[name], *index)] += term, abs(term)
            np.testing.assert_allclose(output[at], run.output, rtol=tolerance, atol=tolerance)
        for got, at in zip(self._gradients(dy), self.wanted, strict=True):
            expected, size = list(sums.values())[at]
            known = np.isfinite(size)
            assert np.all(np.abs(got - expected)[known] <= tolerance * (1 + size[known]))

    def _unguarded(self):
        """For the oracles, which follow the path. A written zero guard counts as its product."""
        signature, source, policy, _ = self.case
        return pg.Kernel(
            source.replace("== 0.0 ? 0.0", "== NAN ? 0.0"), signature, out_of_bounds=policy
        )

    def _second_order(self, dy):
        self.fired.add("checked: the unsplit JVP and Hessian")
        kernel, inputs, wanted = self.kernel, self.inputs, self.wanted
        direction = directions_for(inputs, wanted, seed=20)

        def results():
            tangent = tangent_of(kernel, direction)(*inputs).numpy()
            return tangent, hessian_times(kernel, inputs, wanted, direction, dy)

        tangent, products = results()
        with options.using(UNSPLIT):
            expected, references = results()
        np.testing.assert_array_equal(tangent, expected)
        self._assert_close(products, references)
        if self.dtype == np.float64 and self.work_an_element <= MOST_INTERPRETED / 4:
            count = min(math.ceil(USUALLY_INTERPRETED / 4 / self.work_an_element), dy.size, 6)
            chosen = self.chance.sample(range(dy.size), count)
            elements = [tuple(map(int, np.unravel_index(each, dy.shape))) for each in chosen]
            self.fired.add("checked: dual numbers")
            if assert_right_to_the_second_order(
                kernel, inputs, wanted, elements, self._unguarded()
            ):
                self.fired.add("checked: a second derivative that is not 0")

    def _against_the_unsplit_gradient(self, dy):
        self.fired.add("checked: the unsplit gradient")
        with options.using(UNSPLIT):
            unsplit = self._gradients(dy)
        self._assert_close(self._gradients(dy), unsplit)

    def _against_the_printed_gradient(self, dy):
        """As a hand-written one, it is split too."""
        self.fired.add("checked: the printed gradient")
        printed = with_gradient_text(self.kernel, self.kernel.emit("gradient", *self.inputs))
        self._assert_close(self._gradients(dy), self._gradients(dy, printed))

    def _assert_close(self, gradients, references):
        for got, expected in zip(gradients, references, strict=True):
            known = np.isfinite(expected)
            rounding = 2**13 * np.finfo(self.dtype).eps * np.abs(expected[known]).max(initial=1)
            np.testing.assert_allclose(got[known], expected[known], rtol=0, atol=rounding)

    def _against_finite_differences(self, output, dy):
        """Along one direction, at the elements whose slopes to either side agree."""
        self.fired.add("checked: finite differences")
        directions = [
            noise(*x.shape, dtype=np.float64, seed=7 + at) * (at in self.wanted)
            for at, x in enumerate(self.inputs)
        ]
        pairs = list(zip(self.inputs, directions, strict=True))
        with np.errstate(all="ignore"):
            ahead, behind = (
                (self.kernel(*(x + step * v for x, v in pairs)).numpy() - output) / step
                for step in (3e-8, -3e-8)
            )
            slopes = (ahead + behind) / 2
            error = 1e-5 * (1 + np.abs(slopes) + np.abs(output))
            is_smooth = (np.abs(ahead - behind) <= error) & np.isfinite(error)
        gradients = zip(self._gradients(dy * is_smooth), self.wanted, strict=True)
        along = sum(np.vdot(gradient, directions[at]) for gradient, at in gradients)
        dy, slopes, error = (np.asarray(each)[is_smooth] for each in (dy, slopes, error))
        assert abs(along - np.vdot(dy, slopes)) <= np.linalg.norm(dy * error)


def _outcome(kernel, inputs, may_not_end):
    """A search may never end on an infinity, and must then not end when split either."""
    try:
        with pg.time_limit(10) if may_not_end else contextlib.nullcontext():
            return kernel(*inputs).numpy()
    except pg.OutOfBoundsError as error:
        return str(error)
    except pg.TimeLimitError:
        return "it does not end"
