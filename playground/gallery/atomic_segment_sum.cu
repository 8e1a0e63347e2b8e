// Adds each row to its segment's. Rows of one segment may meet, so the additions are atomic.
// example: S = 8, segment = range(0, 7)
#pragma signature x[N, C], segment[N] -> sums[S, C]
#pragma launch segment_sum<<<(N * C + 255) / 256, 256>>>(sums, x, segment, N, C)

__global__ void segment_sum(float* sums, const float* x, const int* segment, int N, int C) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < N * C) atomicAdd(&sums[segment[i / C] * C + i % C], x[i]);
}
