// Each block halves its partial sums until one is left, and adds that to the total.
#pragma signature x[N] -> total[]
#pragma launch tree_sum<<<(N + 127) / 128, 128>>>(total, x, N)

__global__ void tree_sum(float* total, const float* x, int N) {
  __shared__ float partial[128];
  int t = threadIdx.x, i = blockIdx.x * 128 + t;
  partial[t] = i < N ? x[i] : 0.0f;
  for (int stride = 64; stride > 0; stride /= 2) {
    __syncthreads();
    if (t < stride) partial[t] += partial[t + stride];
  }
  if (t == 0) atomicAdd(total, partial[0]);
}
