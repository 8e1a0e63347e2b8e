__global__ void transpose(float* y, const float* x, int rows, int columns) {
  __shared__ float tile[32][32 + 1];  // the padding spreads a column over all the banks
  int tx = threadIdx.x, ty = threadIdx.y, top = blockIdx.y * 32, left = blockIdx.x * 32;
  if (top + ty < rows && left + tx < columns) tile[ty][tx] = x[(top + ty) * columns + left + tx];
  __syncthreads();
  if (top + tx < rows && left + ty < columns) y[(left + ty) * rows + top + tx] = tile[tx][ty];
}
