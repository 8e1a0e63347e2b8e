"""A slip of the finger must not take the notebook's memory, or its processor for long."""

import math

from playground_widgets.pictures.summary import Index

SECONDS_FOR_A_RULE = 1.0  # for each call
SECONDS_IN_ALL = 20.0
LARGEST_MADE = 4096  # elements; two such inputs have an outer product that still fits in memory
LARGEST_TENSOR = 1024 * 1024
LARGEST_PADDED = 4 * LARGEST_TENSOR
LARGEST_JACOBIAN_SIDE = 512
MOST_AXES = 6
MOST_NODES = 80
MOST_PRINTED = 2000  # characters


def refuse_large(what: str, shape: Index) -> None:
    if math.prod(size or 1 for size in shape) > LARGEST_TENSOR:
        raise ValueError(
            f"{what} {shape}, past the explorer's limit of {LARGEST_TENSOR:,} elements"
        )
