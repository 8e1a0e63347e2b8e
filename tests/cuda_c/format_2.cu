#pragma format 2
#pragma signature x[N], y[N] -> y[N]
#pragma launch axpy<<<(N + 63) / 64, 64>>>(y, x, a, N)
#pragma backward axpy<<<(N + 63) / 64, 64>>>(grad(x), grad(y), a, N)

__global__ void axpy(float* y, const float* x, float a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
