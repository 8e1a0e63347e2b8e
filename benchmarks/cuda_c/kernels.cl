kernel void gelu(global float* y, global const float* x, int n) {
  int i = get_global_id(0);
  if (i >= n) return;
  float v = x[i];
  y[i] = 0.5f * v * (1.0f + tanh(0.7978845608f * (v + 0.044715f * v * v * v)));
}

kernel void matmul(global float* y, global const float* a, global const float* b, int n) {
  local float left[16][16], right[16][16];
  int tx = get_local_id(0), ty = get_local_id(1);
  int row = get_group_id(1) * 16 + ty, column = get_group_id(0) * 16 + tx;
  float sum = 0.0f;
  for (int start = 0; start < n; start += 16) {
    left[ty][tx] = a[row * n + start + tx];
    right[ty][tx] = b[(start + ty) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; k++) sum += left[ty][k] * right[k][tx];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  y[row * n + column] = SCALE * sum;
}

kernel void tree_sum(global float* y, global const float* x, int n) {
  local float partial[256];
  int t = get_local_id(0), i = get_group_id(0) * 256 + t;
  partial[t] = i < n ? x[i] : 0.0f;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int stride = 128; stride > 0; stride >>= 1) {
    if (t < stride) partial[t] += partial[t + stride];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (t == 0) y[get_group_id(0)] = partial[0];
}

kernel void softmax(global float* y, global const float* x, int n) {
  local float lanes[32];  // PoCL 3 has no shuffles, so a group of 32 exchanges values here
  int row = get_group_id(0), lane = get_local_id(0);
  float largest = -INFINITY, sum = 0.0f;
  for (int c = lane; c < n; c += 32) largest = fmax(largest, x[row * n + c]);
  for (int step = 16; step > 0; step /= 2) {
    lanes[lane] = largest;
    barrier(CLK_LOCAL_MEM_FENCE);
    largest = fmax(largest, lanes[lane ^ step]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int c = lane; c < n; c += 32) sum += exp(x[row * n + c] - largest);
  for (int step = 16; step > 0; step /= 2) {
    lanes[lane] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum += lanes[lane ^ step];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int c = lane; c < n; c += 32) y[row * n + c] = exp(x[row * n + c] - largest) / sum;
}
