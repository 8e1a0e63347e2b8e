// Runs a grid on the host: one warp after another, with a warp's threads taking turns.

#include <time.h>
#include <ucontext.h>

#include <cstdio>

struct Place {
  unsigned x;
};
Place threadIdx, blockIdx, blockDim, gridDim;

namespace {

struct Lane {
  ucontext_t context;
  bool is_alive;
  unsigned long arrivals;  // at the two halves of a shuffle
  double offered;
  char stack[1 << 18];
} lanes[32];

ucontext_t scheduler;
void (*kernel)(void**);
void** arguments;

Lane& own() { return lanes[threadIdx.x % 32]; }

void yield() { swapcontext(&own().context, &scheduler); }

void run_lane() {
  kernel(arguments);
  own().is_alive = false;
}

void meet(unsigned mask) {
  own().arrivals++;
  for (int lane = 0; lane < 32; lane++)
    while (mask >> lane & 1 && lanes[lane].arrivals < own().arrivals) {
      if (!lanes[lane].is_alive) return (void)fputs("runtime error: a shuffle lacks a lane\n", stderr);
      yield();
    }
}

void run_warp(unsigned first) {
  for (unsigned at = 0; at < 32; at++) {
    Lane& lane = lanes[at];
    lane.arrivals = 0;
    lane.is_alive = first + at < blockDim.x;
    if (!lane.is_alive) continue;
    if (!lane.context.uc_link) getcontext(&lane.context);
    lane.context.uc_stack = {lane.stack, 0, sizeof lane.stack};
    lane.context.uc_link = &scheduler;
    makecontext(&lane.context, run_lane, 0);
  }
  for (bool has_run = true; has_run;) {
    has_run = false;
    for (int at = 31; at >= 0; at--) {  // backwards, so that nothing can count on the order
      if (!lanes[at].is_alive) continue;
      threadIdx.x = first + at;
      swapcontext(&scheduler, &lanes[at].context);
      has_run = true;
    }
  }
}

}  // namespace

extern "C" unsigned long long global_timer() {
  yield();
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

extern "C" double exchange(unsigned mask, double value, int distance) {
  const unsigned lane = threadIdx.x % 32, other = lane ^ distance;
  if (!(mask >> lane & mask >> other & 1)) fputs("runtime error: a shuffle outside its mask\n", stderr);
  own().offered = value;
  meet(mask);
  value = lanes[other].offered;
  meet(mask);
  return value;
}

extern "C" void run_grid(void (*entry)(void**), void** values, unsigned blocks, unsigned threads) {
  kernel = entry, arguments = values;
  gridDim.x = blocks, blockDim.x = threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
    for (unsigned first = 0; first < threads; first += 32) run_warp(first);
}
