__global__ void lookup_backward(float* dtable, const float* dy, const int* index, int n) {
  __shared__ float sums[16];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  if (t < 16) sums[t] = 0.0f;
  __syncthreads();
  if (i < n) atomicAdd(&sums[index[i]], dy[i]);
  __syncthreads();
  if (t < 16) atomicAdd(&dtable[t], sums[t]);
}
