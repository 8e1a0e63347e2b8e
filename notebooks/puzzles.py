"""The puzzles of 09_puzzles.ipynb: how each starts, what it must compute, and the marking."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

import playground as pg
from playground_widgets import Workbench

Shapes = Sequence[tuple[int, ...]]

_HEADING = re.compile(r"^\s*#\s*pragma\s+(gradient|adjoint)", re.MULTILINE)


@dataclass(frozen=True)
class Puzzle:
    title: str
    start: str
    reference: Callable[..., np.ndarray]
    shown: Shapes  # of the inputs in the Workbench
    unseen: Shapes  # of those in its further cases
    largest: float = 3  # of the inputs' values

    @property
    def asks_for_gradient(self) -> bool:
        return "#pragma gradient" in self.start

    def inputs(self, shapes: Shapes, seed: int = 0) -> list[np.ndarray]:
        """In steps of a half, which are easy to check by eye."""
        random, halves = np.random.default_rng(seed + 2), int(2 * self.largest)
        return [np.float32(random.integers(-halves, halves + 1, each) / 2) for each in shapes]

    def cases(self) -> list[tuple[np.ndarray, ...]]:
        """Other shapes; then values of every size, close to zero too, and of both signs."""
        random = np.random.default_rng(0)

        def of_every_size(shape: tuple[int, ...]) -> np.ndarray:
            count = np.prod(shape)
            sizes = np.geomspace(1e-3, 3 * self.largest, count) * (-1) ** np.arange(count)
            return np.float32(random.permutation(sizes).reshape(shape))

        return [tuple(self.inputs(self.unseen, seed=1)), tuple(map(of_every_size, self.unseen))]


def _kernel(signature: str, *lines: str) -> str:
    body = "".join(f"  {line}\n" for line in lines)
    return f"#pragma signature {signature}\n\nvoid main() {{\n{body}}}\n"


def _with_blank_gradient(signature: str, *lines: str) -> str:
    return (
        _kernel(signature, *lines) + "\n#pragma gradient X\nvoid main() {\n  setOutput(0.0);\n}\n"
    )


PUZZLES = dict(
    enumerate(
        [
            Puzzle(
                "Leaky ReLU",
                _kernel("X[N] -> [N]", "float x = getXAtOutCoords();", "setOutput(x);"),
                lambda x: np.where(x > 0, x, 0.1 * x),
                [(8,)],
                [(31,)],
            ),
            Puzzle(
                "An addition table",
                _kernel(
                    "A[R], B[C] -> [R, C]",
                    "ivec2 at = getOutputCoords();",
                    "setOutput(getA(at.x));",
                ),
                np.add.outer,
                [(3,), (4,)],
                [(6,), (2,)],
            ),
            Puzzle(
                "A mirror",
                _kernel(
                    "X[R, C] -> [R, C]",
                    "ivec2 at = getOutputCoords();",
                    "setOutput(getX(at.x, at.y));",
                ),
                np.fliplr,
                [(3, 4)],
                [(5, 7)],
            ),
            Puzzle(
                "Differences",
                _kernel("X[N] -> [N]", "int i = getOutputCoords();", "setOutput(getX(i));"),
                lambda x: np.diff(x, prepend=0),
                [(8,)],
                [(13,)],
            ),
            Puzzle(
                "The mean of each row",
                _kernel("X[R, C] -> [R]", "int r = getOutputCoords();", "setOutput(getX(r, 0));"),
                lambda x: x.mean(axis=1),
                [(3, 4)],
                [(5, 7)],
            ),
            Puzzle(
                "A convolution",
                _kernel(
                    "X[N], W[K] -> [N]",
                    "int i = getOutputCoords();",
                    "setOutput(getX(i) * getW(K / 2));",
                ),
                lambda x, w: np.correlate(x, w, "same"),
                [(8,), (3,)],
                [(11,), (5,)],
            ),
            Puzzle(
                "Log-sum-exp",
                _kernel(
                    "X[R, C] -> [R]",
                    "int r = getOutputCoords();",
                    "float total = 0.0;",
                    "for (int c = 0; c < C; c++) total += exp(getX(r, c));",
                    "setOutput(log(total));",
                ),
                lambda x: np.logaddexp.reduce(x, axis=1),
                [(4, 3)],
                [(40, 2)],
                largest=200,
            ),
            Puzzle(
                "The gradient of a sigmoid",
                _with_blank_gradient(
                    "X[N] -> [N]", "setOutput(1.0 / (1.0 + exp(-getXAtOutCoords())));"
                ),
                lambda x: 1 / (1 + np.exp(-x)),
                [(8,)],
                [(13,)],
            ),
            Puzzle(
                "The gradient of upsampling",
                _with_blank_gradient(
                    "X[R, C] -> [2 * R, 2 * C]",
                    "ivec2 at = getOutputCoords() / 2;",
                    "setOutput(getX(at.x, at.y));",
                ),
                lambda x: np.kron(x, np.ones((2, 2))),
                [(2, 3)],
                [(5, 4)],
            ),
            Puzzle(
                "The gradient of softmax",
                _with_blank_gradient(
                    "X[..., C] -> [..., C]",
                    "float total = 0.0;",
                    "for (int c = 0; c < C; c++) total += exp(getX(c));",
                    "setOutput(exp(getXAtOutCoords()) / total);",
                ),
                lambda x: np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True),
                [(3, 4)],
                [(2, 7)],
            ),
        ],
        start=1,
    )
)

_opened: dict[int, Workbench] = {}


def workbench(number: int) -> Workbench:
    """Opens a puzzle, and remembers it for the score."""
    if number not in PUZZLES:
        raise ValueError(f"the puzzles are numbered from 1 to {len(PUZZLES)}, but got {number!r}")
    puzzle = PUZZLES[number]
    bench = _opened[number] = Workbench(
        puzzle.start,
        *puzzle.inputs(puzzle.shown),
        reference=puzzle.reference,
        cases=puzzle.cases(),
        fingerprint=True,
    )
    bench.wait()
    return bench


def fault(puzzle: Puzzle, source: str, gradients: Mapping[str, str]) -> str | None:
    """Why an op is not yet an answer; None if it is one."""
    if puzzle.asks_for_gradient and not (gradients or _HEADING.search(source)):
        return "the gradient is to be written by hand"
    for number, inputs in enumerate([puzzle.inputs(puzzle.shown), *puzzle.cases()]):
        where = f" for case {number}" if number else ""
        try:
            with pg.time_limit(5):
                op = pg.Kernel(source, gradients=gradients)
                pg.testing.assert_close(
                    op(*inputs), puzzle.reference(*inputs), rtol=1e-4, atol=1e-5
                )
                if not pg.check_gradients(op, *inputs).ok:
                    return f"the gradient is wrong{where}"
        except AssertionError:
            return f"the output is wrong{where}"
        except (pg.KernelError, TypeError, ValueError):
            return f"the kernel has an error{where}"
    return None


def standing(number: int) -> str:
    """A restart empties the editors, so the drafts count too."""
    puzzle = PUZZLES[number]
    with closing(Workbench(puzzle.start)) as fresh:
        bench = _opened.get(number, fresh)
        is_edited = (bench.source, bench.gradients) != (fresh.source, fresh.gradients)
        in_editors = fault(puzzle, bench.source, bench.gradients) if is_edited else "not started"
        in_drafts = [fault(puzzle, each, {}) for each in fresh.drafts] if in_editors else []
    if None in in_drafts:
        return "solved, in a draft"
    return f"{in_drafts[0]}, in a draft" if in_drafts and not is_edited else in_editors or "solved"


def score() -> None:
    standings = {number: standing(number) for number in PUZZLES}
    for number, found in standings.items():
        print(f"{number:2}. {PUZZLES[number].title}: {found}")
    solved = sum(each.startswith("solved") for each in standings.values())
    print(f"\n{solved} of {len(PUZZLES)} solved")
