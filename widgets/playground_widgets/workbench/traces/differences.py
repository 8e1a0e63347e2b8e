"""The outputs' slopes by one element, from finite differences: CUDA C has no forward mode."""

import numpy as np

import playground as pg
from playground_widgets._library import central_differences, inspection
from playground_widgets.calls import by_name
from playground_widgets.pictures.summary import Array
from playground_widgets.workbench.run import Run

_STEPS = 0.618 * 2.0 ** np.array([-10, -20, -30])  # not round, which could be a period
_ROUNDING = 8 * np.finfo(np.float64).eps
_MOST_DOUBT = 1e-3  # as a share of a slope


def slopes(run: Run, element: inspection.Reading) -> dict[str, Array]:
    """By output. Each is from the step that leaves least doubt; NaN if none leaves little."""
    wide = {n: pg.astype(x, "float64") if n in run.floats else x for n, x in run.inputs.items()}
    start = float(wide[element.input].numpy()[element.index])

    def outputs_at(value: float) -> dict[str, Array]:
        x = np.array(wide[element.input].numpy())
        x[element.index] = value
        inputs = wide | {element.input: pg.tensor(x, device="cpu")}
        with pg.hazard_checks(False):
            found = by_name(run.kernel, run.kernel(**run.values, **inputs))
        return {name: y.numpy() for name, y in found.items() if name not in run.outline.ints}

    middle = outputs_at(start)
    best = {name: np.full(y.shape, np.nan) for name, y in middle.items()}
    least = {name: np.full(y.shape, np.inf) for name, y in middle.items()}
    for step in np.outer([*{1.0, abs(start) or 1.0}], _STEPS).flat if np.isfinite(start) else ():
        around = [outputs_at(start + multiple * step) for multiple in (-2, -1, 1, 2)]
        for name, y in middle.items():
            slope, doubt = _estimate(y, [each[name] for each in around], step)
            is_better = (doubt < least[name]) & ~np.isnan(slope)
            best[name] = np.where(is_better, slope, best[name])
            least[name] = np.where(is_better, doubt, least[name])
    return best


@np.errstate(all="ignore")
def _estimate(y: Array, around: list[Array], step: float) -> tuple[Array, Array]:
    rise, roughness = central_differences(*(each - y for each in around))
    rounding = _ROUNDING * abs(y)
    is_sure = roughness + rounding <= _MOST_DOUBT * abs(rise)
    is_flat = abs(rise) + roughness <= 16 * rounding
    slope = np.where(is_flat, 0, np.where(is_sure, rise / step, np.nan))
    return slope, (roughness + rounding) / step
