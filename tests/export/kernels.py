"""Kernels that each framework's tests export."""

import itertools

import numpy as np

import playground as pg
from kernel.test_higher_orders import ADJOINT, AT, GATHER_W, GATHER_X, WEIGHTED
from kernel.test_outputs import DERIVED, MOMENTS, SPLAT, WRITTEN
from support import noise

RMS_NORM = pg.gallery.load("rms_norm")
LOOKUP = pg.Kernel(
    "void main() { setOutput(getX(round(getAtAtOutCoords()))); }", "X[N], At[K] -> [K]"
)
# Its gradient is written from the result, and so loses its digits if that is rounded to 16 bits.
TANH = pg.Kernel(
    """
    void main() { setOutput(tanh(getXAtOutCoords())); }
    #pragma gradient X
    void main() {
      float y = getResultAtOutCoords();
      setOutput(getDyAtOutCoords() * (1.0 - y * y));
    }"""
)
# Only A's gradient can be run.
HALF_BROKEN = pg.Kernel(
    """
    void main() { setOutput(getAAtOutCoords() * getBAtOutCoords()); }
    #pragma gradient B
    void main() { setOutput(getA(getOutputCoords() + N)); }""",
    "A[N], B[N]",
)
RAMP = pg.Kernel(
    """
    uniform vec2 line; uniform int skip = 1; uniform bool flip = false;
    void main() {
      float y = line.x * getX(getOutputCoords() * skip % N) + line.y;
      setOutput(flip ? -y : y);
    }""",
    "X[N] -> [M]",
)
# Each gives int Best, Margin and the scatter Votes, from X and int Label.
MARGINS = {"derived": pg.Kernel(DERIVED), "written": pg.Kernel(WRITTEN)}
LARGEST = pg.Kernel(
    """#pragma signature X[..., C] -> Top[...], int At[...]
    #pragma output At
    void main() {
      int best = 0;
      for (int c = 1; c < C; c++) if (getX(c) > getX(best)) best = c;
      setOutput(best);
    }
    #pragma output Top
    void main() { setOutput(getX(getAt())); }"""
)
NEXT_ID = pg.Kernel(
    """#pragma signature int Id[N], X[N] -> int Next[N], Y[N]
    #pragma output Next
    void main() { setOutput(getIdAtOutCoords() + 1); }
    #pragma output Y
    void main() { setOutput(float(getNextAtOutCoords() % 2) * getXAtOutCoords()); }"""
)
DROPOUT = pg.Kernel(
    """#pragma signature X[..., C], W[C] -> [..., C]
    uniform int seed = 1;
    void main() {
      float kept = float(randomUniform(seed, 0) < 0.5);
      setOutput(kept * getXAtOutCoords() * getWAtOutCoords() * float(1 + batchIndex()));
    }"""
)
ROUND_THROUGH = pg.Kernel(
    """void main() {
      float x = getXAtOutCoords(), rounded = x + stopGradient(floor(x + 0.5) - x);
      setOutput(rounded * rounded);
    }"""
)
# In stages, its derived gradient reads the result.
RECURRENCE = pg.Kernel(
    """#pragma signature X[..., T] -> [..., T]
    void main() {
      float h = 0.0;
      for (int t = 0; t <= getOutputCoords(); t++) h = tanh(h + getX(t));
      setOutput(h);
    }"""
)


def expected(kernel, inputs, dy, **named):
    """The library's own output, and the gradients of the float inputs."""
    floats = tuple(at for at, each in enumerate(inputs) if each.dtype.kind == "f")
    output = kernel(*inputs, **named).numpy()
    gradients = pg.grad(kernel, floats)(*map(pg.tensor, inputs), dy=dy, **named) if floats else ()
    return output, [np.asarray(each.numpy()) for each in gradients]


POOLED = """#pragma signature X[..., N, D], int Group[..., N] -> int Count[..., G], Mean[..., G, D]
#pragma output Count over [N]
void main() { addOutput(getGroupAtOutCoords(), 1); }
#pragma output Mean over [N, D]
void main() {
  ivec2 at = getOutputCoords();
  int group = getGroup(at.x);
  addOutput(group, at.y, getXAtOutCoords() / float(max(getCount(group), 1)));
}"""
UPSAMPLED = """#pragma signature X[..., N], W[3], Unused[] -> Y[..., 2 * N + 1]
#pragma output Y over [N]
void main() {
  for (int k = 0; k < 3; k++) addOutput(2 * getOutputCoords() + k, getXAtOutCoords() * getW(k));
}"""
SCALES = """#pragma signature X[..., C], W[C] -> Y[..., C], Total[...]
#pragma output Total
void main() { float s = 0.0; for (int c = 0; c < C; c++) s += getX(c) * getW(c); setOutput(s); }
#pragma output Y
void main() { setOutput(getTotal() * getXAtOutCoords() * getWAtOutCoords()); }
#pragma adjoint W
void main() { addGradWAtOutCoords(clamp(getDyYAtOutCoords() + getDyTotal(), -1.0, 1.0)); }"""
# Its sections have a sum in common. Two are equal, and one reads an int that no float holds.
SHARING = pg.Kernel(
    """#pragma signature X[..., C], W[C] -> int Sign[...], Y[..., C], Total[...], Again[...]
    float total() {
      float s = 0.0;
      for (int c = 0; c < C; c++) s += sin(getX(c) * getW(c));
      return s;
    }
    #pragma output Sign
    void main() { setOutput(2147483646 + int(total() > 0.0)); }
    #pragma output Total
    void main() { setOutput(total()); }
    #pragma output Again
    void main() { setOutput(total()); }
    #pragma output Y
    void main() { setOutput(tanh(total()) * getXAtOutCoords() + float(getSign() & 1)); }"""
)
_GROUPS, _ROWS = np.int32([[2, 0, 2, 1], [3, 3, 3, 0]]), noise(2, 4, 3)
# For the exports that stand alone: a kernel, its inputs and its sizes.
NAMED = {
    **{f"{name} margins": (each, [noise(4, 3), _GROUPS[0]], {}) for name, each in MARGINS.items()},
    "moments": (pg.Kernel(MOMENTS), [noise(2, 3, 9), noise(9, seed=1)], {}),
    "written and derived": (pg.Kernel(SCALES), [noise(3, 5), noise(5, seed=1)], {}),
    "large ints": (NEXT_ID, [np.int32([2**24, 2**31 - 2, -(2**31), -3]), noise(4)], {}),
    "dropout": (DROPOUT, [noise(2, 3, 8), noise(8)], {"seed": 2**31 - 1}),
    "stopGradient": (ROUND_THROUGH, [3 * noise(5)], {}),
    "pooled": (pg.Kernel(POOLED), [_ROWS, _GROUPS], {"G": 5}),
    "pooled, clamped": (pg.Kernel(POOLED, out_of_bounds="clamp"), [_ROWS, _GROUPS - 1], {"G": 2}),
    "pooled, dropped": (pg.Kernel(POOLED, out_of_bounds="zero"), [_ROWS, _GROUPS - 1], {"G": 2}),
    "upsampled": (pg.Kernel(UPSAMPLED), [noise(2, 6), noise(3), noise()], {}),
}


def expected_of_several(kernel, inputs, named):
    """The library's outputs, a dy for each with None for an int, and the floats' gradients."""

    def listed(*own):
        outputs = kernel(*own, **named)
        return list(outputs) if len(kernel.outputs) > 1 else [outputs]

    outputs = [each.numpy() for each in listed(*inputs)]
    dys = [noise(*y.shape, seed=n) if y.dtype.kind == "f" else None for n, y in enumerate(outputs)]

    def loss(*own):
        return [y * dy for y, dy in zip(listed(*own), dys, strict=True) if dy is not None]

    floats = tuple(at for at, each in enumerate(inputs) if each.dtype.kind == "f")
    return outputs, dys, [np.asarray(each.numpy()) for each in pg.grad(loss, floats)(*inputs)]


def peers(xp):
    """By name: a kernel, how to call it on x [2, 5] and w [5], and the same in a framework."""

    def joined(outputs):
        return xp.concatenate([each.reshape(-1) for each in outputs])

    def weighted(x, w):
        return xp.exp((x * w).sum(-1))

    def moments(x, g):
        mean = x.mean(-1)[..., None]
        scale = (((x - mean) ** 2).mean(-1)[..., None] + 0.1) ** -0.5
        return joined([(x - mean) * scale * g, mean, scale])

    def plainly(op, x, w):
        return op(x, w)

    at, bins = xp.asarray(AT), xp.asarray(np.eye(3)[AT].T)
    return {
        "derived": (pg.Kernel(WEIGHTED), plainly, weighted),
        "gathers": (pg.Kernel(WEIGHTED + GATHER_X + GATHER_W), plainly, weighted),
        "an adjoint": (pg.Kernel(WEIGHTED + ADJOINT), plainly, weighted),
        "sections": (pg.Kernel(MOMENTS), lambda op, x, w: joined(op(x, w)), moments),
        "a scatter": (
            pg.Kernel(SPLAT),
            lambda op, x, w: op(at, x[0] * w, Bins=3),
            lambda x, w: bins @ (x[0] * w) ** 2,
        ),
    }


# Outermost last. f is forward mode, r is reverse mode, and v is a vmap over x.
MIXES = [
    *itertools.product(["derived", "gathers"], ["f", "ff", "fr", "rf", "rr", "vr", "rv"]),
    *itertools.product(["an adjoint", "sections", "a scatter"], ["fv", "vr", "rf", "rr"]),
    *(("derived", each) for each in ("rvr", "vrf", "rfv", "rrr", "frf")),
]


def doubles(seed):
    return tuple(0.5 * noise(*shape, dtype=np.float64, seed=seed) for shape in ((2, 5), (5,)))


def mixed(f, modes, xp, func):
    """A function of x and w, transformed by `func`, which is `jax` or `torch.func`."""

    def forwards(f, seed):
        return lambda *own: func.jvp(f, own, tuple(map(xp.asarray, doubles(seed))))[1]

    def backwards(f, _):
        gradient = func.grad(lambda *own: xp.sin(f(*own)).sum(), (0, 1))
        return lambda *own: xp.concatenate([each.reshape(-1) for each in gradient(*own)])

    def mapped(f, _):
        return lambda x, w: func.vmap(f, (0, None))(xp.stack([x, x * x, -x]), w)

    for seed, mode in enumerate(modes, start=1):
        f = {"f": forwards, "r": backwards, "v": mapped}[mode](f, seed)
    return f(*map(xp.asarray, doubles(0)))
