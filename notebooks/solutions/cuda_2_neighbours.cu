__global__ void neighbours(float* y, const float* x, int n) {
  __shared__ float tile[64 + 2];
  int t = threadIdx.x, first = blockIdx.x * 64;
  for (int slot = t; slot < 64 + 2; slot += 64) {
    int i = first + slot - 1;
    tile[slot] = i >= 0 && i < n ? x[i] : 0.0f;
  }
  __syncthreads();
  if (first + t < n) y[first + t] = tile[t] + tile[t + 1] + tile[t + 2];
}
