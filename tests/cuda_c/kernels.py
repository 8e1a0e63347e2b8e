"""CUDA kernels that every part is tested on, each with a launch and NumPy's answer.

None has a hazard, and none has a barrier that it could do without.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Case:
    name: str
    code: str
    grid: tuple
    block: tuple
    # By parameter, in order: a number, an array, or the shape of a random array of floats.
    given: dict
    answer: Callable  # from the arguments, by keyword, to the arrays that change, by name
    shared_bytes: int = 0

    def arguments(self, dtype=np.float32):
        """Fresh ones, by name, and the same each time."""
        random = np.random.default_rng(0)

        def made(each):
            if isinstance(each, tuple):
                return random.normal(size=each).astype(np.float32).astype(dtype)
            if isinstance(each, np.ndarray):
                return each.astype(dtype if each.dtype.kind == "f" else each.dtype)
            return each

        return {name: made(each) for name, each in self.given.items()}

    def check(self, after):
        """`after` is `arguments()` after a run."""
        before = self.arguments(np.float64)
        for name, expected in (before | self.answer(**before)).items():
            if isinstance(expected, np.ndarray):
                np.testing.assert_allclose(after[name], expected, 2e-5, 2e-5, err_msg=name)


GELU = """
__global__ void gelu(float* y, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float v = x[i];
  y[i] = 0.5f * v * (1.0f + tanhf(0.7978845608f * (v + 0.044715f * v * v * v)));
}
"""

NAIVE_MATMUL = """
__global__ void naive_matmul(float* c, const float* a, const float* b, int M, int N, int K) {
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < M && column < N) {
    float sum = 0.0f;
    for (int k = 0; k < K; k++) sum += a[row * K + k] * b[k * N + column];
    c[row * N + column] = sum;
  }
}
"""

TILED_MATMUL = """
template <int TILE>
__global__ void tiled_matmul(float* c, const float* a, const float* b, int M, int N, int K) {
  __shared__ float left[TILE][TILE];
  __shared__ float right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0.0f;
  for (int start = 0; start < K; start += TILE) {
    left[y][x] = row < M && start + x < K ? a[row * K + start + x] : 0.0f;
    right[y][x] = start + y < K && column < N ? b[(start + y) * N + column] : 0.0f;
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  if (row < M && column < N) c[row * N + column] = sum;
}
"""

TREE_SUM = """
__global__ void tree_sum(float* sums, const float* x, int n) {
  extern __shared__ float partial[];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  partial[t] = i < n ? x[i] : 0.0f;
  __syncthreads();
  for (int stride = blockDim.x / 2; stride > 0; stride >>= 1) {
    if (t < stride) partial[t] += partial[t + stride];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}
"""

WARP_SOFTMAX = """
__global__ void warp_softmax(float* y, const float* x, int rows, int columns) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  x += row * columns;
  y += row * columns;
  float largest = -INFINITY;
  for (int c = lane; c < columns; c += 32) largest = fmaxf(largest, x[c]);
  for (int offset = 16; offset > 0; offset /= 2)
    largest = fmaxf(largest, __shfl_xor_sync(0xffffffff, largest, offset));
  float sum = 0.0f;
  for (int c = lane; c < columns; c += 32) sum += expf(x[c] - largest);
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(0xffffffff, sum, offset);
  sum = __shfl_sync(0xffffffff, sum, 0);
  for (int c = lane; c < columns; c += 32) y[c] = expf(x[c] - largest) / sum;
}
"""

TRANSPOSE = """
__global__ void transpose(float* y, const float* x, int rows, int columns) {
  __shared__ float tile[8][9];
  int row = blockIdx.y * 8 + threadIdx.y, column = blockIdx.x * 8 + threadIdx.x;
  if (row < rows && column < columns) tile[threadIdx.y][threadIdx.x] = x[row * columns + column];
  __syncthreads();
  row = blockIdx.y * 8 + threadIdx.x;
  column = blockIdx.x * 8 + threadIdx.y;
  if (row < rows && column < columns) y[column * rows + row] = tile[threadIdx.x][threadIdx.y];
}
"""

HISTOGRAM = """
__global__ void histogram(float* totals, const int* bins, const float* weights, int n) {
  __shared__ float own[8];
  if (threadIdx.x < 8) own[threadIdx.x] = 0.0f;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&own[bins[i]], weights[i]);
  __syncthreads();
  if (threadIdx.x < 8) atomicAdd(&totals[threadIdx.x], own[threadIdx.x]);
}
"""

AXPY4 = """
__global__ void axpy4(float* y, const float* x, float a, int n) {
  int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= n) return;
  float4 u = *reinterpret_cast<const float4*>(x + i);
  float4 v = *reinterpret_cast<float4*>(y + i);
  v = make_float4(a * u.x + v.x, a * u.y + v.y, a * u.z + v.z, a * u.w + v.w);
  *reinterpret_cast<float4*>(y + i) = v;
}
"""

WARP_SCAN = """
__global__ void warp_scan(float* y, const float* x) {
  __shared__ float running[64];
  int t = threadIdx.x, i = blockIdx.x * 64 + t;
  float sum = x[i];
  for (int back = 1; back < 32; back *= 2) {
    running[t] = sum;
    __syncwarp();
    if (t % 32 >= back) sum += running[t - back];
    __syncwarp();
  }
  y[i] = sum;
}
"""

HASH = """
__global__ void hash(unsigned* hashes, int* odd, const int* keys, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned long long h = (i < n ? keys[i] : 0) * 0x9E3779B97F4A7C15ull;
  unsigned votes = __ballot_sync(0xffffffff, i < n && (h >> 63));
  if (threadIdx.x % 32 == 0) atomicAdd(odd, __popc(votes));
  if (i < n) hashes[i] = (unsigned)(h >> 32) ^ (unsigned char)h;
}
"""


def _gelu(x, **_):
    return {"y": 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))}


def _product(a, b, **_):
    return {"c": a @ b}


def _softmax(x, **_):
    return {"y": np.exp(x) / np.exp(x).sum(1, keepdims=True)}


def _hashes(keys, **_):
    h = keys.astype(np.int64).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return {"hashes": (h >> 32) ^ (h & 255), "odd": np.array([(h >> 63).sum()])}


_MATMUL = {"c": np.zeros((10, 12)), "a": (10, 19), "b": (19, 12), "M": 10, "N": 12, "K": 19}

# fmt: off
CASES = {
    "gelu": Case("gelu", GELU, (3,), (48,), {"y": np.zeros(130), "x": (130,), "n": 130}, _gelu),
    "naive_matmul": Case("naive_matmul", NAIVE_MATMUL, (2, 3), (8, 4), _MATMUL, _product),
    "tiled_matmul": Case("tiled_matmul<8>", TILED_MATMUL, (2, 2), (8, 8), _MATMUL, _product),
    "tree_sum": Case(
        "tree_sum", TREE_SUM, (3,), (64,), {"sums": np.zeros(3), "x": (150,), "n": 150},
        lambda x, **_: {"sums": np.add.reduceat(x, [0, 64, 128])}, shared_bytes=256,
    ),
    "warp_softmax": Case(
        "warp_softmax", WARP_SOFTMAX, (2,), (64,),
        {"y": np.zeros((3, 45)), "x": (3, 45), "rows": 3, "columns": 45}, _softmax,
    ),
    "transpose": Case(
        "transpose", TRANSPOSE, (2, 3), (8, 8),
        {"y": np.zeros((11, 20)), "x": (20, 11), "rows": 20, "columns": 11},
        lambda x, **_: {"y": x.T},
    ),
    "histogram": Case(
        "histogram", HISTOGRAM, (2,), (40,),
        {"totals": np.zeros(8), "bins": np.arange(200, dtype=np.int32) ** 2 % 7,
         "weights": (200,), "n": 200},
        lambda bins, weights, **_: {"totals": np.bincount(bins, weights, 8)},
    ),
    "axpy4": Case(
        "axpy4", AXPY4, (2,), (32,), {"y": (200,), "x": (200,), "a": 1.5, "n": 200},
        lambda y, x, a, n: {"y": a * x + y},
    ),
    "warp_scan": Case(
        "warp_scan", WARP_SCAN, (2,), (64,), {"y": np.zeros((4, 32)), "x": (4, 32)},
        lambda x, **_: {"y": x.cumsum(1)},
    ),
    "hash": Case(
        "hash", HASH, (2,), (64,),
        {"hashes": np.zeros(100, np.uint32), "odd": np.zeros(1, np.int32),
         "keys": np.arange(-50, 50, dtype=np.int32), "n": 100},
        _hashes,
    ),
}
# fmt: on
