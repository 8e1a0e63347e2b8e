// Enough of CUDA for g++ to run the random kernels, with no code of the compiler's. A block's threads
// take turns, last first, and each runs until it has to wait.

#include <math.h>
#include <ucontext.h>

#define __global__
#define __device__ static
#define __shared__ static

struct Index {
  unsigned x, y, z;
};
static Index threadIdx, blockIdx, blockDim, gridDim;

static struct Thread {
  ucontext_t context;
  bool is_alive, waits;
  unsigned mask;  // of what it waits for; 0 is the block
  double sent, received[32];
  char stack[1 << 16];
} threads[128];
static ucontext_t scheduler;
static unsigned current;

static double* meet(unsigned mask, double value = 0) {
  Thread& own = threads[current];
  own.waits = true, own.mask = mask, own.sent = value;
  swapcontext(&own.context, &scheduler);
  return own.received;
}

static bool takes_part(unsigned other, unsigned own) {
  const unsigned mask = threads[own].mask;
  return threads[other].is_alive && (!mask || (other / 32 == own / 32 && mask >> other % 32 & 1));
}

static void release_if_complete(unsigned own, unsigned count) {
  double values[32] = {};
  for (unsigned at = 0; at < count; at++) {
    if (!takes_part(at, own)) continue;
    if (!threads[at].waits || threads[at].mask != threads[own].mask) return;
    values[at % 32] = threads[at].sent;
  }
  for (unsigned at = 0; at < count; at++) {
    if (!takes_part(at, own)) continue;
    threads[at].waits = false;
    __builtin_memcpy(threads[at].received, values, sizeof values);
  }
}

static void __syncthreads() { meet(0); }
static void __syncwarp(unsigned mask = ~0u) { meet(mask); }
template <class T> static T __shfl_sync(unsigned mask, T value, int lane, int width = 32) {
  const double* values = meet(mask, value);
  return values[current % 32 / width * width + lane % width];
}
template <class T> static T __shfl_xor_sync(unsigned mask, T value, int bits) {
  return __shfl_sync(mask, value, current % 32 ^ bits);
}
template <class T> static T __shfl_down_sync(unsigned mask, T value, int by, int width = 32) {
  const int lane = current % width;
  return __shfl_sync(mask, value, lane + by < width ? lane + by : lane, width);
}
template <class T> static T __shfl_up_sync(unsigned mask, T value, int by, int width = 32) {
  const int lane = current % width;
  return __shfl_sync(mask, value, lane >= by ? lane - by : lane, width);
}
static unsigned __ballot_sync(unsigned mask, int holds) {
  const double* values = meet(mask, holds != 0);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; lane++) bits |= unsigned(values[lane]) << lane;
  return bits;
}
static int __any_sync(unsigned mask, int holds) { return __ballot_sync(mask, holds) != 0; }
static int __all_sync(unsigned mask, int holds) { return __ballot_sync(mask, !holds) == 0; }

template <class T> static void atomicAdd(T* place, T value) { *place += value; }
static void atomicMax(int* place, int value) { *place = value > *place ? value : *place; }
static void atomicXor(int* place, int value) { *place ^= value; }
static int __popc(unsigned x) { return __builtin_popcount(x); }
static int __clz(int x) { return x ? __builtin_clz(x) : 32; }

using Kernel = void (*)(float*, float*, int*, float*, const float*, const int*, int);
static Kernel kernel;
static void** arrays;
static int live;

static void run_thread() {
  void** a = arrays;
  kernel((float*)a[0], (float*)a[1], (int*)a[2], (float*)a[3], (float*)a[4], (int*)a[5], live);
  threads[current].is_alive = false;
}

extern "C" void run_grid(Kernel entry, void** given, int n, unsigned blocks, unsigned x, unsigned y) {
  kernel = entry, arrays = given, live = n;
  gridDim = {blocks, 1, 1}, blockDim = {x, y, 1};
  const unsigned count = x * y;
  for (blockIdx.x = blocks; blockIdx.x--;) {
    for (unsigned at = 0; at < count; at++) {
      Thread& thread = threads[at];
      thread.is_alive = true, thread.waits = false;
      getcontext(&thread.context);
      thread.context.uc_stack = {thread.stack, 0, sizeof thread.stack};
      thread.context.uc_link = &scheduler;
      makecontext(&thread.context, run_thread, 0);
    }
    for (bool has_run = true; has_run;) {
      has_run = false;
      for (current = count; current--;) {
        if (!threads[current].is_alive || threads[current].waits) continue;
        threadIdx = {current % x, current / x, 0};
        swapcontext(&scheduler, &threads[current].context);
        has_run = true;
      }
      for (unsigned at = 0; at < count; at++)
        if (threads[at].is_alive && threads[at].waits) release_if_complete(at, count);
    }
  }
}
