"""What steers the choice of stages and schedules: the machine, and thresholds."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    # The rows and lanes of a tile of sums that fit in registers; None where tiles do not pay.
    tile: tuple[int, int] | None = None
    # Whether one thread may take a whole scatter, rather than each element searching for its terms.
    has_few_threads: bool = False
    # On a GPU, the threads of a block, a power of two. `tile` is then what each of them holds.
    block: int | None = None
    # Whether a launch can write only each thread's own element, and has no float64: a shader's.
    only_gathers: bool = False
    wide_tile: tuple[int, int] | None = None  # quicker than `tile`, for where it is as full


@dataclass(frozen=True)
class Options:
    """Work is counted in operations, and sizes in elements."""

    least_work_to_split: float = 2**24  # less does not repay compiling several launches
    least_gain: float = 2  # in work, for stages to replace the kernel as it stands
    least_work_for_a_stage: float = 2**17
    least_terms_to_tile: float = 2**13
    least_tile: tuple[int, int] = 4, 8  # the elements along its shorter side, and each one's terms
    lanes: int = 16  # elements that take hardly longer than one
    # A reduction to fewer elements, each of at least so many terms, goes in two rounds.
    fewest_elements: int = 128
    least_terms_to_share_out: int = 2**12
    trips_between_checkpoints: int = 16  # of a scan, where its elements are computed apart
    largest_stage: int = 2**27
    largest_stored_int: int = 2**31  # in magnitude; less where buffers keep their ints in floats
    most_held: int = 2**23  # in a run's own buffers; a run that needs more goes in slices
    most_cached: int = 2**18  # likewise, where a thread can run whole slices in its own cache
    # The CPU's code for large runs, which takes longer to compile.
    least_elements_to_tune: float = 2**18
    least_work_to_tune: float = 2**27
    most_nodes_to_tune: int = 600
    shortest_aligned_row: int = 256
    seconds_before_tuning: float = 0.2  # of middling runs, which then get that code too
    runs_before_tuning: float = 2  # of a program, if that comes sooner
    most_work_unoptimised: float = 2**27  # such a run takes less time than optimising would
    # How the CPU runs a launch.
    least_work_for_threads: float = 2**22  # less is done before a thread could wake up
    chunks_wanted: int = 32
    least_bytes_to_stream: int = 2**23 + 1  # of results, to be written past the caches
    # Sizes that code takes at run time.
    shortest_run_time_size: float = 17
    values_before_run_time_size: float = 3  # that a size takes, each with code of its own
    seconds_before_exact_sizes: float = 1  # of one shape's runs, which then get their own again
    target: Target | None = None  # in place of the device's own
    slices: tuple[int, ...] | None = None  # along the output's first axes, in place of the best
    verifies: bool = False  # the IR, after every pass


# For code that will be replaced at the next key, and so has few runs to repay its compile.
WHILE_TYPING = Options(
    least_work_to_split=2**27, runs_before_tuning=math.inf, shortest_run_time_size=math.inf
)

_current: ContextVar[Options] = ContextVar("options", default=Options())  # noqa: B039


def current() -> Options:
    return _current.get()


@contextmanager
def using(options: Options) -> Iterator[None]:
    token = _current.set(options)
    try:
        yield
    finally:
        _current.reset(token)
