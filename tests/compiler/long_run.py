"""Tries many random kernels, and counts what fired. In tests/: python -m compiler.long_run 0 100"""

import argparse
import faulthandler
import gc
import sys
import time
import traceback
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from compiler.stage_trials import Trial

SECONDS_A_KERNEL = 60


def tried(seed, large_share, second_share):
    """In a process of its own, which a crash or a hang may end."""
    warnings.simplefilter("error", RuntimeWarning)
    gc.set_threshold(100_000)  # or a tenth of the time goes to it
    faulthandler.enable()
    faulthandler.dump_traceback_later(SECONDS_A_KERNEL, exit=True)
    trial, start, failure = Trial(seed, large_share), time.process_time(), None
    try:
        trial.run(second_share)
    except Exception:
        failure = f"{trial}\n{traceback.format_exc(limit=-6)}"
    faulthandler.cancel_dump_traceback_later()
    counts = dict.fromkeys(["kernels", *trial.fired], 1) | {
        "CPU seconds": time.process_time() - start
    }
    return {(name, trial.is_large): count for name, count in counts.items()}, failure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--large", type=float, default=0.1, help="the share with default options")
    parser.add_argument("--second", type=float, default=0.3, help="the share to second order")
    given = parser.parse_args()
    counts, failed, worker = Counter(), [], ProcessPoolExecutor(1)
    for seed in range(given.first, given.first + given.count):
        try:
            own, failure = worker.submit(tried, seed, given.large, given.second).result()
        except BrokenProcessPool:
            own, failure, worker = {}, "It crashed or hung.", ProcessPoolExecutor(1)
        counts.update(own)
        if failure:
            failed.append(seed)
            print(f"Seed {seed} failed: {failure}", flush=True)
        if (seed + 1 - given.first) % 1000 == 0 or seed + 1 == given.first + given.count:
            print(f"{f'Seeds {given.first} to {seed}':42}   small   large")
            for name in sorted({name for name, _ in counts}):
                print(f"{name:42}{counts[name, False]:8.0f}{counts[name, True]:8.0f}")
            print(f"Failed: {failed or 'none'}", flush=True)
    worker.shutdown()
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
