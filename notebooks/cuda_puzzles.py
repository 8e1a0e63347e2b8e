"""The puzzles of 17_cuda_puzzles.ipynb: their launches, what they must compute, and the marking."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

import playground as pg

Sizes = tuple[int, ...]


def _floats(*shape: int) -> np.ndarray:
    """Whole numbers, so that a sum is exact in any order."""
    return np.float32(np.random.default_rng(0).integers(-9, 10, shape))


def _blocks(elements: int, threads: int) -> int:
    return -(-elements // threads)


@dataclass(frozen=True)
class Puzzle:
    """Its kernel takes the output, which starts at zero, then the inputs, and then the sizes."""

    kernel: str
    cases: Sequence[Sizes]
    grid: Callable[..., Sizes]  # from a case's sizes
    block: Sizes
    reference: Callable[..., np.ndarray]
    inputs: Callable[..., list[np.ndarray]] = lambda *sizes: [_floats(*sizes)]
    budget: Mapping[str, float] = field(default_factory=dict)  # of the first case's counts


PUZZLES = dict(
    enumerate(
        [
            Puzzle("square", [(200,), (37,), (1000,)], lambda n: (2,), (32,), np.square),
            Puzzle(
                "neighbours",
                [(256,), (150,), (65,)],
                lambda n: (_blocks(n, 64),),
                (64,),
                lambda x: np.convolve(x, [1, 1, 1], "same"),
                budget={"global_bytes": 2100},
            ),
            Puzzle(
                "row_sums",
                [(4, 128), (3, 45), (2, 7)],
                lambda rows, columns: (rows,),
                (32,),
                lambda x: x.sum(axis=1),
                budget={"global_requests": 20, "global_bytes": 2064, "shared_requests": 0},
            ),
            Puzzle(
                "transpose",
                [(64, 64), (40, 70)],
                lambda rows, columns: (_blocks(columns, 32), _blocks(rows, 32)),
                (32, 32),
                np.transpose,
                budget={"sectors": 1024, "bank_conflicts": 0},
            ),
            Puzzle(
                "prefix_sums",
                [(128,), (77,)],
                lambda n: (1,),
                (128,),
                np.cumsum,
                budget={"global_requests": 8, "operations": 1000},
            ),
            Puzzle(
                "lookup_backward",
                [(1024,), (300,)],
                lambda n: (_blocks(n, 256),),
                (256,),
                lambda dy, index: np.bincount(index, dy, minlength=16),
                lambda n: [_floats(n), np.random.default_rng(1).integers(0, 16, n, np.int32)],
                budget={"global_requests": 68},
            ),
        ],
        start=1,
    )
)

_solved: dict[int, bool] = {}


def fault(puzzle: Puzzle, source: str) -> str | None:
    """Why a kernel is not yet an answer; None if it is one."""
    kernel, launches = pg.RawKernel(source, puzzle.kernel), []
    for sizes in puzzle.cases:
        inputs = puzzle.inputs(*sizes)
        expected = puzzle.reference(*inputs)
        output = np.zeros(expected.shape, np.float32)
        launches.append((puzzle.grid(*sizes), puzzle.block, (output, *inputs, *sizes)))
        where = f"For an input of shape {sizes}"
        try:
            with pg.time_limit(5), pg.hazard_checks(True):
                kernel(*launches[-1])
        except (pg.CompileError, TypeError, ValueError) as error:
            return str(error)
        except pg.KernelError as error:
            return f"{where}, {error}"
        if len(wrong := np.argwhere(output != expected)):
            at = tuple(wrong[0])
            return (
                f"{where}, the output is wrong at {len(wrong)} of {output.size} elements. "
                f"At {wrong[0].tolist()} it is {output[at]:g}, but should be {expected[at]:g}."
            )
    profile = kernel.profile(*launches[0])
    for name, most in puzzle.budget.items():
        if (count := getattr(profile.total, name)) > most:
            return f"The output is right, but {name} is {count:,}, of {most:,} allowed.\n{profile}"
    return None


def check(number: int, source: str) -> None:
    """Prints the verdict, and remembers it for the score."""
    if number not in PUZZLES:
        raise ValueError(f"the puzzles are numbered from 1 to {len(PUZZLES)}, but got {number!r}")
    found = fault(PUZZLES[number], source)
    _solved[number] = found is None
    print(found or "Solved.")


def score() -> None:
    for number, puzzle in PUZZLES.items():
        print(f"{number}. {puzzle.kernel}: {'solved' if _solved.get(number) else 'not yet'}")
    print(f"\n{sum(_solved.values())} of {len(PUZZLES)} solved")
