"""How far the GPU's results are from the CPU's."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

import playground as pg
from playground_widgets.workbench.reference import excess_errors


@dataclass(frozen=True)
class Difference:
    agrees: bool
    text: str
    maps: Mapping[str, pg.Tensor]  # by the title of what was compared


def difference(on_gpu: Mapping[str, pg.Tensor], on_cpu: Mapping[str, pg.Tensor]) -> Difference:
    """Both are by title."""
    maps, largest, apart = {}, 0.0, []
    for title, tensor in on_gpu.items():
        errors, excess = excess_errors(tensor.numpy(), on_cpu[title].numpy().astype(np.float64))
        maps[title], largest = pg.tensor(errors), max(largest, errors.max(initial=0))
        apart += [title] * bool(excess.any())
    if apart:
        text = f"GPU and CPU differ by more than rounding, up to {largest:.2g}: {', '.join(apart)}."
    else:
        text = f"GPU and CPU agree to {largest:.2g}." if largest else "GPU and CPU agree exactly."
    return Difference(not apart, text, maps)
