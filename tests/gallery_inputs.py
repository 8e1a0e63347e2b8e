"""Small valid arguments for each kernel of the gallery."""

import numpy as np


def gallery_inputs(name, dtype=np.float32, seed=0):
    """The inputs in order, and the sizes to pass by name: `kernel(*inputs, **sizes)`."""
    random = np.random.default_rng(seed)

    def normal(*shape):
        return random.standard_normal(shape).astype(dtype)

    def between(low, high, *shape):
        return random.uniform(low, high, shape).astype(dtype)

    inputs = {
        # Some rays stop early, and some never do.
        "alpha_compositing": lambda: [between(0, 1, 6, 9), between(0.1, 0.9, 6, 9)],
        "attention": lambda: [normal(2, 5, 3), normal(2, 5, 3), normal(2, 5, 3)],
        "batch_norm": lambda: [normal(2, 3, 4, 5), normal(3), normal(3)],
        # Some of the flow points beyond the edge.
        "bilinear_warp": lambda: [normal(5, 6), between(-2, 2, 5, 6, 2)],
        "blur": lambda: [normal(7, 9)],
        "cross_entropy": lambda: [normal(2, 3, 5), random.integers(5, size=(2, 3))],
        "dropout": lambda: [normal(2, 3, 7)],
        "gaussian_splats": lambda: [between(0, 1, 3, 2), between(0.1, 0.4, 3), normal(3)],
        "gelu": lambda: [2 * normal(3, 7)],
        "layer_norm": lambda: [normal(2, 3, 5), normal(5), normal(5)],
        "mandelbrot": lambda: [],
        "matmul": lambda: [normal(3, 4), normal(4, 5)],
        "max_pool": lambda: [normal(2, 4, 7)],
        # Some lie past the last step.
        "quantiser": lambda: [2 * normal(3, 7), np.array(0.3, dtype)],
        "rms_norm": lambda: [normal(2, 3, 5), normal(5)],
        "running_product": lambda: [normal(3, 5)],
        "selective_scan": lambda: [
            normal(2, 5, 3),
            between(0.1, 1, 2, 5, 3),
            between(-1, 0, 3, 4),
            normal(2, 5, 4),
            normal(2, 5, 4),
        ],
        "sobel": lambda: [normal(5, 7)],
        "softmax": lambda: [normal(2, 3, 5)],
        # Some points share pixels, and some lie beyond the edge.
        "splat": lambda: [between(-2, 8, 30, 2), normal(30)],
        "square_and_add": lambda: [normal(3, 7)],
    }[name]()
    return inputs, {"H": 6, "W": 7} if name in ("gaussian_splats", "mandelbrot", "splat") else {}
