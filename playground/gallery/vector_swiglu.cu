// Each thread loads four elements at once. The last few go one at a time.
#pragma signature gate[N], up[N] -> y[N]
#pragma launch swiglu<<<(N + 511) / 512, 128>>>(y, gate, up, N)

__device__ float gated(float gate, float up) {
  return up * gate * 0.5f * (1.0f + tanhf(0.5f * gate));  // the sigmoid, with no overflow
}

__global__ void swiglu(float* y, const float* gate, const float* up, int N) {
  int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 4 <= N) {
    float4 g = *reinterpret_cast<const float4*>(gate + i);
    float4 u = *reinterpret_cast<const float4*>(up + i);
    float4 result = {gated(g.x, u.x), gated(g.y, u.y), gated(g.z, u.z), gated(g.w, u.w)};
    *reinterpret_cast<float4*>(y + i) = result;
  } else {
    for (; i < N; i++) y[i] = gated(gate[i], up[i]);
  }
}
