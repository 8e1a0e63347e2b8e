"""What only a fresh process can measure: the time of an import, and the peak of memory."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.kernels import libraries, workloads

STATUS = Path("/proc/self/status")


def import_seconds(module: str) -> float:
    clock = "time.perf_counter()"
    program = f"import time; start = {clock}; import {module}; print({clock} - start)"
    # With cached bytecode, as an installed package has.
    return _number_from(["-c", program], PYTHONDONTWRITEBYTECODE="")


def extra_bytes(name: str, shape: Sequence[int]) -> float:
    """The peak of resident memory over a first call with gradients, less its inputs and results."""
    # With a fixed threshold glibc returns freed arrays to the system, so none is reused unseen.
    return _number_from(["-m", __name__, name, *map(str, shape)], MALLOC_MMAP_THRESHOLD_="131072")


def _number_from(arguments: list[str], **variables: str) -> float:
    return float(subprocess.check_output([sys.executable, *arguments], env=os.environ | variables))


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", STATUS.read_text())[0])


def _measure_here(name: str, shape: Sequence[int]) -> int:
    ours, workload = libraries.load(libraries.OURS), workloads.make(name, shape)
    prepare = ours.with_gradients if workload.inputs else ours.forward
    prepare(workloads.make(name, (8, 8)))()  # loads the compiler
    run = prepare(workload)
    before = _status_bytes("VmRSS")
    results = sum(each.size * each.dtype.itemsize for each in run())
    return max(_status_bytes("VmHWM") - before - results, 0)


if __name__ == "__main__":
    print(_measure_here(sys.argv[1], [int(extent) for extent in sys.argv[2:]]))
