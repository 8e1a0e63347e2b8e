// A warp takes a row. Its lanes share their maxima and sums by shuffles, with no shared memory.
#pragma signature x[R, C] -> y[R, C]
#pragma launch softmax<<<(R + 3) / 4, 128>>>(y, x, R, C)

__global__ void softmax(float* y, const float* x, int R, int C) {
  int row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= R) return;
  x += row * C;
  y += row * C;
  float largest = -INFINITY, total = 0.0f;
  for (int c = lane; c < C; c += 32) largest = fmaxf(largest, x[c]);
  for (int step = 16; step > 0; step /= 2)
    largest = fmaxf(largest, __shfl_xor_sync(0xffffffff, largest, step));
  for (int c = lane; c < C; c += 32) total += expf(x[c] - largest);
  for (int step = 16; step > 0; step /= 2) total += __shfl_xor_sync(0xffffffff, total, step);
  for (int c = lane; c < C; c += 32) y[c] = expf(x[c] - largest) / total;
}
