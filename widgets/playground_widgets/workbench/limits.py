"""A slip of the finger must not take the notebook's memory, or its processor for long."""

import math

from playground_widgets.pictures.summary import Index

SECONDS_TO_RUN = 5.0
SECONDS_TO_CHECK = 30.0  # and for the reference
# Costs that take longer than the first are put off until the verdict has been given.
SECONDS_FOR_EARLY_COSTS, SECONDS_FOR_COSTS = 0.1, 2.0
SECONDS_TO_SHOW = 8.0  # that a text form waits for its verdict
LARGEST_TENSOR = 4096 * 4096
LARGEST_CHECKED = 2048 * 2048
LARGEST_UPLOAD = 150 * 10**6  # bytes
LARGEST_IMAGE_SIDE = 2048
MOST_PIXELS = 64 * 10**6
MOST_AXES = 8
MOST_PRINTED = 20_000  # characters, of what a kernel's printf gives
MOST_SHARED_ARRAYS = 9  # that are drawn


def refuse_large(what: str, shape: Index) -> None:
    if math.prod(size or 1 for size in shape) > LARGEST_TENSOR:
        raise ValueError(
            f"{what} has shape {shape}, past the Workbench's limit of {LARGEST_TENSOR:,} elements"
        )
