// Runs a grid on the host: one block after another, with a block's threads taking turns. Each runs
// as far as it can before the next starts, so a missing barrier gives wrong values.

#include <time.h>
#include <ucontext.h>

#include <cstdio>

struct Place {
  unsigned x;
};
Place threadIdx, blockIdx, blockDim, gridDim;

namespace {

struct Thread {
  ucontext_t context;
  bool is_alive;
  int barrier;  // the line of the one that it waits at, or 0
  int vote;
  char stack[1 << 18];
} threads[1024];

ucontext_t scheduler;
void (*kernel)(void**);
void** arguments;
int all_voted;

Thread& own() { return threads[threadIdx.x]; }

void yield() { swapcontext(&own().context, &scheduler); }

void run_thread() {
  kernel(arguments);
  own().is_alive = false;
}

void start(Thread& thread) {
  thread.is_alive = true, thread.barrier = 0;
  if (!thread.context.uc_link) getcontext(&thread.context);
  thread.context.uc_stack = {thread.stack, 0, sizeof thread.stack};
  thread.context.uc_link = &scheduler;
  makecontext(&thread.context, run_thread, 0);
}

// Until each thread has ended or waits at a barrier.
void run_threads(bool is_backwards) {
  for (bool has_run = true; has_run;) {
    has_run = false;
    for (unsigned at = 0; at < blockDim.x; at++) {
      threadIdx.x = is_backwards ? blockDim.x - 1 - at : at;
      if (!own().is_alive || own().barrier) continue;
      swapcontext(&scheduler, &own().context);
      has_run = true;
    }
  }
}

// Whether any thread goes on.
bool pass_barrier() {
  const int line = threads[0].barrier;
  all_voted = 1;
  for (unsigned at = 0; at < blockDim.x; at++) {
    if (threads[at].barrier != line) {
      fputs("runtime error: a barrier lacks a thread\n", stderr);
      return false;
    }
    all_voted &= threads[at].vote != 0;
    threads[at].barrier = 0;
  }
  return line;
}

}  // namespace

extern "C" unsigned long long global_timer() {
  yield();
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

extern "C" int barrier(int line, int vote) {
  own().barrier = line, own().vote = vote;
  yield();
  return all_voted;
}

extern "C" void run_grid(void (*entry)(void**), void** values, unsigned blocks, unsigned size) {
  kernel = entry, arguments = values;
  gridDim.x = blocks, blockDim.x = size;
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
    for (unsigned at = 0; at < size; at++) start(threads[at]);
    do run_threads(blockIdx.x % 2 == 0);  // so that nothing can count on the order
    while (pass_barrier());
  }
}
