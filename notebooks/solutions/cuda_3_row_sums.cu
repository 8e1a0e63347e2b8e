__global__ void row_sums(float* y, const float* x, int rows, int columns) {
  int row = blockIdx.x;
  float sum = 0.0f;
  for (int c = threadIdx.x; c < columns; c += 32) sum += x[row * columns + c];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(0xffffffff, sum, step);
  if (threadIdx.x == 0) y[row] = sum;
}
