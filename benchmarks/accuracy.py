"""Measures the float32 vector functions against float64, over every float32 there is."""

import numpy as np

import playground as pg

BLOCK = 2**22


def worst_ulps(name: str) -> tuple[float, float]:
    """The largest error in units of the last place, and the argument that has it."""
    kernel = pg.Kernel(f"void main() {{ setOutput({name}(getXAtOutCoords())); }}")
    worst = (0.0, 0.0)
    for start in range(0, 2**32, BLOCK):
        x = (np.arange(BLOCK, dtype=np.uint32) + np.uint32(start)).view(np.float32)
        got, exact = kernel(x).numpy(), getattr(np, name)(x.astype(np.float64))
        rounded = exact.astype(np.float32)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(got[~finite], rounded[~finite])
        errors = np.where(finite, np.abs(got - exact) / np.spacing(np.abs(rounded)), 0.0)
        worst = max(worst, (errors.max(), x[errors.argmax()]))
    return worst


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        for function in ("exp", "log", "tanh", "sin", "cos"):
            ulps, argument = worst_ulps(function)
            print(f"{function:5} {ulps:.2f} ulp, at {argument:.9g}", flush=True)
