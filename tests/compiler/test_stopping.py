import _thread
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import playground as pg
from playground.compiler.codegen.llvm import layout
from playground.compiler.runtime.cpu import pool
from playground.compiler.stopping import Cancelled, cancel_when
from support import ENDLESS, SQUARE_AND_ADD, elementwise, noise

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and fork")


def assert_the_next_run_works():
    x = noise(600, 600)
    np.testing.assert_array_equal(pg.Kernel(SQUARE_AND_ADD)(x), x * x + x)


@pytest.mark.parametrize("size", [1, 100_000])
@pytest.mark.parametrize(
    "loop", ["while (true) {}", "for (;;) continue;", "do {} while (getXAtOutCoords() < 9.0);"]
)
def test_time_limit(loop, size):
    kernel = pg.Kernel(f"void main() {{\n{loop}\n}}", "X")
    with pg.time_limit(0.03), pytest.raises(pg.TimeLimitError, match=r"line 2.*0\.03 s"):
        kernel(noise(size))
    assert_the_next_run_works()


@pytest.mark.parametrize(("outer", "inner", "line"), [("0", "1", 2), ("1", "0", 3)])
def test_the_error_points_at_the_loop_that_does_not_end(outer, inner, line):
    source = f"""void main() {{
      for (int i = 0; i < 50; i += {outer})
        for (int j = 0; j < 50; j += {inner}) {{}}
    }}"""
    with pg.time_limit(0.05), pytest.raises(pg.TimeLimitError) as caught:
        pg.Kernel(source, "-> []")()
    assert caught.value.line == line


def test_time_limit_stops_a_gradient():
    kernel = pg.Kernel(SQUARE_AND_ADD, gradients={"X": ENDLESS})
    with pg.time_limit(0.03), pytest.raises(pg.TimeLimitError, match="gradient of X"):
        pg.grad(kernel)([1])


def test_time_limit_stops_a_derived_gradient():
    kernel = pg.Kernel(
        "uniform int n; void main() { float s = 0.0;"
        "for (int i = 0; i < n; i++) s += getXAtOutCoords() * float(i); setOutput(s); }"
    )
    launch = kernel._bind([noise(100)], {"n": 2**31 - 1}).launch
    with pg.time_limit(0.03), pytest.raises(pg.TimeLimitError):
        launch.sections["Result"].run.gradients([0], *[noise(100)] * 3)
    assert pg.grad(kernel)([1], n=3).item() == 3


def test_the_shortest_limit_holds():
    with pg.time_limit(0.03), pg.time_limit(1e6), pytest.raises(pg.TimeLimitError):
        pg.Kernel(ENDLESS)([1])


@pytest.mark.parametrize("seconds", [0, -1, float("nan")])
def test_a_limit_must_be_positive(seconds):
    with pytest.raises(ValueError, match="positive"):
        pg.time_limit(seconds)


def test_lanes_past_the_end_do_not_loop():
    source = "void main() { float x = getXAtOutCoords(); while (x < 8.0) x *= 2.0; setOutput(x); }"
    with pg.time_limit(30):
        assert pg.Kernel(source)([1, 3, 5]).numpy().tolist() == [8, 12, 10]


@pytest.mark.parametrize(
    "interrupt",
    [
        pytest.param(lambda: os.kill(os.getpid(), signal.SIGINT), marks=posix_only, id="signal"),
        pytest.param(_thread.interrupt_main, id="as Jupyter does on Windows"),
    ],
)
def test_ctrl_c(interrupt):
    kernel = pg.Kernel(ENDLESS)
    kernel([np.nan])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        kernel([1])
    signal.signal(signal.SIGINT, previous)
    assert_the_next_run_works()


def test_an_endless_kernel_does_not_hold_up_another_thread():
    enough = threading.Event()

    def endless():
        with cancel_when(enough.is_set):
            pg.Kernel(ENDLESS)(noise(10_000))

    with ThreadPoolExecutor() as threads:
        future = threads.submit(endless)
        for _ in range(5):
            assert_the_next_run_works()
        enough.set()
        assert isinstance(future.exception(), Cancelled)


def test_threads_compile_and_run_at_once():
    x = noise(400, 400)
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda n: elementwise(f"x + {n}.0")(x), range(12)))
    for n, result in enumerate(results):
        np.testing.assert_array_equal(result, x + n)


@posix_only
def test_a_forked_child_runs_kernels_and_python_exits_under_a_running_one():
    script = f"""
import os, threading, time
import playground as pg
from playground.compiler.codegen.llvm import layout
from playground.compiler.runtime.cpu import pool
kernel = pg.Kernel({ENDLESS!r})
kernel([float("nan")])
if os.fork() == 0:
    kernel([float("nan")])
    os._exit(0)
assert os.wait()[1] == 0
threading.Thread(target=kernel, args=[[1]], daemon=True).start()
time.sleep(0.1)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


@pytest.mark.parametrize("threads", [1, 2])
def test_the_caller_stops_between_its_turns(threads, monkeypatch):
    """Each element is brief, so the caller runs chunks itself; all of them would take minutes."""
    monkeypatch.setattr(pool, "thread_count", lambda: threads)
    monkeypatch.setattr(layout, "_LARGEST_CHUNK", 64)
    source = """void main() {
      float x = float(getOutputCoords());
      for (int i = 0; i < 20000; i++) x = sin(x);
      setOutput(x);
    }"""
    with pg.time_limit(0.05), pytest.raises(pg.TimeLimitError):
        pg.Kernel(source, "-> [N]")(N=2**22)


@posix_only
@pytest.mark.parametrize(
    ("upset", "printed"),
    [
        ("interrupt_everywhere", []),
        ("interrupt_the_first_import", ["interrupted"]),
        ("exit_during_a_compile", ["interrupted", "done"]),
        ("fork_during_compiles_and_runs", []),
        ("fork_while_llvmlite_is_locked", []),
        ("fork_during_the_first_import", []),
    ],
)
def test_the_process_survives(upset, printed):
    command = [sys.executable, Path(__file__).with_name("upsets.py"), upset]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout.split()) == (0, printed), result.stderr
