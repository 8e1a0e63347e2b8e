__global__ void prefix_sums(float* y, const float* x, int n) {
  __shared__ float sums[128];
  int t = threadIdx.x;
  sums[t] = t < n ? x[t] : 0.0f;
  for (int step = 1; step < 128; step *= 2) {
    __syncthreads();
    float earlier = t >= step ? sums[t - step] : 0.0f;
    __syncthreads();  // all have read before any writes
    sums[t] += earlier;
  }
  if (t < n) y[t] = sums[t];
}
