// A block computes one tile of C, from tiles of A and B that it stages in shared memory.
#define TILE 16
#pragma signature A[M, K], B[K, N] -> C[M, N]
#pragma launch matmul<<<dim3((N + TILE - 1) / TILE, (M + TILE - 1) / TILE), dim3(TILE, TILE)>>>(C, A, B, M, N, K)

__global__ void matmul(float* C, const float* A, const float* B, int M, int N, int K) {
  __shared__ float a[TILE][TILE], b[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0.0f;
  for (int start = 0; start < K; start += TILE) {
    a[y][x] = row < M && start + x < K ? A[row * K + start + x] : 0.0f;
    b[y][x] = column < N && start + y < K ? B[(start + y) * N + column] : 0.0f;
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += a[y][k] * b[k][x];
    __syncthreads();
  }
  if (row < M && column < N) C[row * N + column] = sum;
}
