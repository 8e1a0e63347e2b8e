// Through shared memory, so that both the reads and the writes of a warp are consecutive.
#pragma signature x[R, C] -> y[C, R]
#pragma launch transpose<<<dim3((C + 31) / 32, (R + 31) / 32), dim3(32, 8)>>>(y, x, R, C)

__global__ void transpose(float* y, const float* x, int R, int C) {
  __shared__ float tile[32][33];  // with 32, a column would lie in one bank
  int top = blockIdx.y * 32, left = blockIdx.x * 32, lane = threadIdx.x;
  for (int r = threadIdx.y; r < 32; r += 8)
    if (top + r < R && left + lane < C) tile[r][lane] = x[(top + r) * C + left + lane];
  __syncthreads();
  for (int c = threadIdx.y; c < 32; c += 8)
    if (left + c < C && top + lane < R) y[(left + c) * R + top + lane] = tile[lane][c];
}
