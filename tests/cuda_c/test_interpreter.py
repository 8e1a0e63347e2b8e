import numpy as np
import pytest

import playground as pg
from cuda_c.interpreting import Interpreted, geometry_of, named
from cuda_c.kernels import CASES
from playground.compiler import stopping
from playground.compiler.ir.grid_faults import Thread
from playground.compiler.ir.grid_tracing import MOST_STEPS, trace_thread
from playground.compiler.ir.verifier import verify_grid


def kernel(body):
    return Interpreted(f"__global__ void k(int* y) {{\n{body}\n}}", "k")


@pytest.mark.parametrize("name", CASES)
def test_gives_numpys_answer(name):
    case = CASES[name]
    dtype = np.float64 if name in ("tree_sum", "axpy4") else np.float32
    run, arguments = Interpreted(case.code, case.name, dtype), case.arguments(dtype)
    verify_grid(run.kernel)
    run(case.grid, case.block, arguments.values(), case.shared_bytes)
    case.check(arguments)


def test_a_thread_that_spins_lets_the_others_run():
    y = np.zeros(2, np.int32)
    body = "if (threadIdx.x == 0) { while (!atomicAdd(y, 0)); y[1] = 7; } else atomicAdd(y, 1);"
    kernel(body)((1,), (2,), [y])
    assert y.tolist() == [1, 7]


def test_the_active_mask_has_the_lanes_that_are_there():
    y = np.zeros(5, np.int32)
    kernel("if (threadIdx.x % 2) y[threadIdx.x] = __activemask();")((1,), (5,), [y])
    assert y.tolist() == [0, 0b1010, 0, 0b1010, 0]


def test_an_endless_loop_can_be_stopped():
    endless = kernel("while (true) y[0]++;")
    with pytest.raises(pg.TimeLimitError), pg.time_limit(0.01):
        endless((1,), (1,), [np.zeros(1, np.int32)])
    polls = iter([False, False, True])
    with pytest.raises(stopping.Cancelled), stopping.cancel_when(lambda: next(polls)):
        endless((1,), (1,), [np.zeros(1, np.int32)])


@pytest.mark.parametrize(
    ("body", "y", "words"),
    [
        ("y[threadIdx.x + blockIdx.x] = 0;", np.zeros(4, np.int32), r"y\[4\].*thread 3 of block 1"),
        ("y[0] = 0;", None, "null pointer"),
        ("int own[3]; own[threadIdx.x] = 1;", None, "index 3 is outside own"),
    ],
)
def test_out_of_bounds(body, y, words):
    with pytest.raises(pg.OutOfBoundsError, match=words):
        kernel(body)((2,), (4,), [y])


def test_a_trace_has_the_threads_steps_and_shared_memory_at_each_barrier():
    case = CASES["tree_sum"]
    tree_sum = Interpreted(case.code, case.name).kernel
    arguments = named(tree_sum, [np.zeros(2, np.float32), np.arange(8, dtype=np.float32), 8])
    trace = trace_thread(tree_sum, Thread(geometry_of((2,), (4,), 20), 1, 0), arguments)
    assert [each.shared["partial"].tolist() for each in trace.snapshots] == [
        [4, 5, 6, 7, None],
        [10, 12, 6, 7, None],
        [22, 12, 6, 7, None],
    ]
    writes = [(e.span.line, e.name, e.value) for e in trace.steps if e.verb == "writes"]
    assert writes == [
        (5, "partial[0]", 4),
        (8, "partial[0]", 10),
        (8, "partial[0]", 22),
        (11, "sums[1]", 22),
    ]
    assert [each.value for each in trace.steps if each.name == "stride"] == [2, 1, 0]
    assert arguments["sums"].tolist() == [0, 22]
    assert trace.unset["partial"].mask.all()


def test_a_long_trace_ends_at_its_limit():
    endless = kernel("while (true) y[0]++;").kernel
    thread = Thread(geometry_of((1,), (1,)), 0, 0)
    trace = trace_thread(endless, thread, {"y": np.zeros(1, np.int32)})
    assert trace.truncated
    assert len(trace.steps) == MOST_STEPS
