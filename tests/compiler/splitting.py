"""Options that split everything or nothing, and a look at what a call would launch."""

import math
import re
from typing import NamedTuple

import numpy as np

import playground as pg
from compiler.second_orders import directions_for, hessian_times, tangent_of
from cuda.both import assert_close, value_and_gradients
from playground.compiler import options
from playground.compiler.analysis.cost import launch_work
from playground.compiler.options import Options
from playground.kernel import cache
from support import noise

UNSPLIT = Options(least_work_to_split=math.inf)
EAGER = Options(
    least_work_to_split=0,
    least_gain=0,
    least_work_for_a_stage=0,
    least_terms_to_tile=0,
    least_tile=(2, 2),
    lanes=2,
    least_terms_to_share_out=200,
    verifies=True,
)


class Planned(NamedTuple):
    kinds: list[str]
    work: float
    slices: list[int]


def program_of(kernel, inputs, wanted=(), device="cpu", *, of_tangent=False):
    call = kernel._bind(inputs, {})
    unit, batch = kernel._definition.forward(call.bound), call.bound.batch
    unit = unit.tangent(kernel.inputs) if of_tangent else unit
    return cache.planned(unit, wanted, batch, call.launch.converted(call.arrays)[1], device)


def planned(kernel, inputs, wanted=(), device="cpu", *, of_tangent=False):
    program, batch = (
        program_of(kernel, inputs, wanted, device, of_tangent=of_tangent),
        kernel._bind(inputs, {}).bound.batch,
    )
    pairs = zip(program.launches, program.repeats(math.prod(batch)), strict=True)
    work = sum(launch_work(each) * repeats for each, repeats in pairs)
    return Planned([each.kind for each in program.launches], work, [s.size for s in program.slices])


def shapes_of(source, sizes):
    shapes = re.findall(r"\w+\[(.*?)\]", source.split("->")[0].split("\n")[0])
    return [tuple(int(sizes.get(each, each)) for each in shape.split(", ")) for shape in shapes]


def inputs_of(source, sizes):
    return [noise(*shape, seed=seed) for seed, shape in enumerate(shapes_of(source, sizes))]


def assert_as_unsplit(source, inputs, chosen, device="cpu"):
    """The same bits, and the same gradients but for rounding."""
    results = []
    for each in (UNSPLIT, chosen):
        with options.using(each):
            results.append(value_and_gradients(pg.Kernel(source), inputs, device, {}))
    (expected, *references), (output, *gradients) = results
    np.testing.assert_array_equal(output, expected)
    for gradient, reference in zip(gradients, references, strict=True):
        assert_close(gradient, reference)


def assert_as_unsplit_to_the_second_order(kernel, inputs, chosen, device="cpu", direction=None):
    """The same JVP, and the same Hessian-vector product but for rounding."""
    every, results = tuple(range(len(inputs))), []
    direction = direction or directions_for(inputs, every, seed=20)
    for each in (UNSPLIT, chosen):
        with options.using(each), pg.device(device):
            tangent = tangent_of(kernel, direction)(*map(pg.tensor, inputs)).numpy()
            dy = noise(*tangent.shape, dtype=tangent.dtype, seed=5)
            results.append([tangent, *hessian_times(kernel, inputs, every, direction, dy)])
    (expected, *references), (tangent, *products) = results
    np.testing.assert_array_equal(tangent, expected)
    for product, reference in zip(products, references, strict=True):
        assert_close(product, reference)
    return tangent


# By name: the source, small sizes, and the kinds of its launches.
KERNELS = {
    "softmax down columns": (
        """#pragma signature X[R, C]
        void main() {
          int c = getOutputCoords().y;
          float m = -INFINITY, z = 0.0;
          for (int r = 0; r < R; r++) m = max(m, getX(r, c));
          for (int r = 0; r < R; r++) z += exp(getX(r, c) - m);
          setOutput(exp(getXAtOutCoords() - m) / z);
        }""",
        {"R": 150, "C": 19},
        ["reduce", "map", "reduce", "map"],
    ),
    "softmax, picked in the loop": (
        """#pragma signature X[R, C]
        void main() {
          ivec2 at = getOutputCoords();
          float z = 0.0, mine = 0.0;
          int c = 0;
          while (c < C) { float e = exp(getX(at.x, c)); z = z + e; if (c == at.y) mine = e; c++; }
          setOutput(mine / z);
        }""",
        {"R": 5, "C": 150},
        ["map", "reduce", "map"],
    ),
    "group norm": (
        """#pragma signature X[C, H]
        void main() {
          int each = C / 4, first = getOutputCoords().x / each * each;
          float s = 0.0;
          for (int c = first; c < first + each; c++) for (int h = 0; h < H; h++) s += getX(c, h);
          setOutput(getXAtOutCoords() - s / float(each * H));
        }""",
        {"C": 12, "H": 50},
        ["reduce", "map"],
    ),
    "attention": (
        """#pragma signature Q[T, D], K[T, D], V[T, D] -> [T, D]
        float score(int i, int j) {
          float s = 0.0;
          for (int e = 0; e < D; e++) s += getQ(i, e) * getK(j, e);
          return s / 4.0;
        }
        void main() {
          ivec2 at = getOutputCoords();
          float m = -INFINITY, z = 0.0, total = 0.0;
          for (int j = 0; j <= at.x; j++) m = max(m, score(at.x, j));
          for (int j = 0; j <= at.x; j++) {
            float p = exp(score(at.x, j) - m);
            z += p;
            total += p * getV(j, at.y);
          }
          setOutput(total / z);
        }""",
        {"T": 37, "D": 18},
        ["tiled reduce", "reduce", "map", "tiled reduce", "reduce", "map"],
    ),
    "online attention": (
        """#pragma signature Q[T, D], K[T, D], V[T, D] -> [T, D]
        void main() {
          ivec2 at = getOutputCoords();
          float m = -INFINITY, z = 0.0, total = 0.0;
          for (int j = 0; j <= at.x; j++) {
            float s = 0.0;
            for (int e = 0; e < D; e++) s += getQ(at.x, e) * getK(j, e) / 4.0;
            float next = max(m, s), shrink = exp(m - next), p = exp(s - next);
            z = z * shrink + p;
            total = total * shrink + p * getV(j, at.y);
            m = next;
          }
          setOutput(total / z);
        }""",
        {"T": 21, "D": 18},
        ["tiled reduce", "scan", "map", "map", "reduce", "reduce", "map"],
    ),
    "a sliding window": (
        """#pragma signature X[N, D], P[N] -> [N, D]
        void main() {
          ivec2 at = getOutputCoords();
          float s = 0.0;
          for (int j = max(at.x - 2, 0); j <= min(at.x + 2, N - 1); j++)
            s += exp(-abs(getP(at.x) - getP(j))) * getX(j, at.y);
          setOutput(s);
        }""",
        {"N": 30, "D": 12},
        ["map", "reduce"],
    ),
    "cumulative sum": (
        """#pragma signature X[R, T]
        void main() {
          ivec2 at = getOutputCoords();
          float s = 0.0;
          for (int t = 0; t <= at.y; t++) s += getX(at.x, t);
          setOutput(s);
        }""",
        {"R": 3, "T": 300},
        ["scan"],
    ),
    "recurrence": (
        """#pragma signature U[T, D], A[D, S] -> [T, D]
        void main() {
          ivec2 at = getOutputCoords();
          float y = 0.0;
          for (int s = 0; s < S; s++) {
            float h = 0.0;
            for (int t = T - 1; t >= at.x; t--) h = h * cos(getA(at.y, s)) + getU(t, at.y);
            y += h;
          }
          setOutput(y);
        }""",
        {"T": 40, "D": 5, "S": 3},
        ["scan", "reduce"],
    ),
    "histogram": (
        """#pragma signature Value[N], Key[N] -> [50]
        void main() {
          float s = 0.0;
          for (int n = 0; n < N; n++)
            if (int(getKey(n) * 3.0) == getOutputCoords()) s += getValue(n);
          setOutput(s);
        }""",
        {"N": 2000},
        ["scatter"],
    ),
    "L1 distances": (
        """#pragma signature A[M, D], B[N, D] -> [M, N]
        void main() {
          ivec2 at = getOutputCoords();
          float s = 0.0;
          for (int d = 0; d < D; d++) s += abs(getA(at.x, d) - getB(at.y, d));
          setOutput(s);
        }""",
        {"M": 11, "N": 35, "D": 300},
        ["tiled reduce"],
    ),
    "convolution": (
        """#pragma signature X[C, H, W], F[O, C, 3, 3] -> [O, H, W]
        #pragma out_of_bounds zero
        void main() {
          ivec3 at = getOutputCoords();
          float s = 0.0;
          for (int c = 0; c < C; c++) for (int i = 0; i < 3; i++) for (int j = 0; j < 3; j++)
            s += getX(c, at.y + i - 1, at.z + j - 1) * getF(at.x, c, i, j);
          setOutput(s);
        }""",
        {"C": 17, "H": 5, "W": 7, "O": 9},
        ["tiled reduce"],
    ),
}
