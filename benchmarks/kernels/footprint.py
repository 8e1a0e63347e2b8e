"""What only a fresh process can measure: the time of an import, and the peak of memory."""

import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import playground as pg
from benchmarks.kernels import libraries, workloads
from benchmarks.kernels.workloads import Sizes

STATUS = Path("/proc/self/status")


def import_seconds(module: str) -> float:
    clock = "time.perf_counter()"
    program = f"import time; start = {clock}; import {module}; print({clock} - start)"
    # With cached bytecode, as an installed package has.
    return _number_from(["-c", program], PYTHONDONTWRITEBYTECODE="")


def extra_bytes(name: str, sizes: Sizes, time_limit: float) -> float:
    """The peak of resident memory over a first call with gradients, less its inputs and results."""
    # With a fixed threshold glibc returns freed arrays to the system, so none is reused unseen.
    arguments = ["-m", __name__, json.dumps([name, sizes, time_limit])]
    extra = _number_from(arguments, MALLOC_MMAP_THRESHOLD_="131072")
    if extra == math.inf:
        raise TimeoutError(f"the kernel ran for more than {time_limit:g} s")
    return extra


def _number_from(arguments: list[str], **variables: str) -> float:
    return float(subprocess.check_output([sys.executable, *arguments], env=os.environ | variables))


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", STATUS.read_text())[0])


def _measure_here(name: str, sizes: Sizes, time_limit: float) -> float:
    """Infinite if a kernel passes the time limit."""
    ours, workload = libraries.load(libraries.OURS), workloads.make(name, sizes)
    prepare = ours.with_gradients if workload.inputs else ours.forward
    prepare(workloads.make(name, dict.fromkeys(sizes, 8)))()  # loads the compiler
    run = prepare(workload)
    before = _status_bytes("VmRSS")
    try:
        with pg.time_limit(time_limit):
            results = sum(each.size * each.dtype.itemsize for each in run())
    except pg.TimeLimitError:
        return math.inf
    return max(_status_bytes("VmHWM") - before - results, 0)


if __name__ == "__main__":
    print(_measure_here(*json.loads(sys.argv[1])))
