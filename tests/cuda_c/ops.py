"""Ops in CUDA C with pragmas, and the same in the library's own ops."""

import numpy as np

import playground as pg

NORM = """\
#pragma signature x[N, C], w[C] -> y[N, C], rstd[N]
#pragma launch norm<<<(N + 3) / 4, 128, C * sizeof(float)>>>(y, rstd, x, w, N, C, epsilon)

// One warp for each row.
__global__ void norm(float* y, float* rstd, const float* x, const float* w, int N, int C, float e) {
  extern __shared__ float weights[];
  for (int c = threadIdx.x; c < C; c += blockDim.x) weights[c] = w[c];
  __syncthreads();
  int row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= N) return;
  float sum = 0.0f;
  for (int c = lane; c < C; c += 32) sum += x[row * C + c] * x[row * C + c];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(0xffffffff, sum, step);
  float r = rsqrtf(sum / C + e);
  if (lane == 0) rstd[row] = r;
  for (int c = lane; c < C; c += 32) y[row * C + c] = x[row * C + c] * r * weights[c];
}
"""

NORM_BACK = """
#pragma backward norm_back<<<N, 1>>>(grad(x), grad(w), grad(y), x, w, rstd, C)
__global__ void norm_back(float* dx, float* dw, const float* dy, const float* x, const float* w,
                          const float* rstd, int C) {
  int at = blockIdx.x * C;
  float r = rstd[blockIdx.x], dot = 0.0f;
  for (int c = 0; c < C; c++) dot += dy[at + c] * w[c] * x[at + c];
  for (int c = 0; c < C; c++) {
    dx[at + c] = r * dy[at + c] * w[c] - x[at + c] * r * r * r * dot / C;
    if (dw) atomicAdd(&dw[c], dy[at + c] * x[at + c] * r);
  }
}
"""

# In place, with a tensor that only carries values from one launch to the next.
CHAIN = """\
#pragma signature x[N], out[N] -> out[N], squares[N]
#pragma launch square<<<1, N>>>(squares, x)
#pragma launch scale<<<1, N>>>(out, squares, by)
__global__ void square(float* y, const float* x) {
  y[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x];
}
__global__ void scale(float* y, const float* s, float by) { y[threadIdx.x] *= by * s[threadIdx.x]; }
"""


def norm(x, w, epsilon):
    rstd = (pg.mean(x * x, axis=-1) + epsilon) ** -0.5
    return x * pg.expand_dims(rstd, -1) * w, rstd


def chain(x, out, by):
    return out * by * x * x, x * x


def random(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


X, W = random(5, 6), random(6)


def gradients(f, *inputs, outputs=(0,), **named):
    """Of a random mix of those outputs."""

    def loss(*own):
        results = f(*own, **named)
        results = results if isinstance(results, tuple) else (results,)
        return sum(pg.sum(results[at] * random(*results[at].shape, seed=1)) for at in outputs)

    return pg.grad(loss, tuple(range(len(inputs))))(*inputs)


def assert_close(found, expected):
    for one, other in zip(found, expected, strict=True):
        one, other = (
            x.numpy() if isinstance(x, pg.Tensor) else np.asarray(x) for x in (one, other)
        )
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-5)
