"""Ops that rearrange or repeat elements."""

import numpy as np

from playground.eager.op import Op

reshape: Op = Op(
    "reshape",
    lambda x, shape: x.reshape(shape),
    lambda dy, _, x, shape: [reshape(dy, shape=x.shape)],
)

broadcast_to = Op("broadcast_to", np.broadcast_to, lambda dy, _, x, shape: [dy])
