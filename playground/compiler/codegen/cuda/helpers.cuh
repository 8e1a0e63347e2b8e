// Generated code gets the helpers that it names. Two blank lines part them, and each stands after
// those that it uses. `real` is float or double.


__device__ real infinity() { return __int_as_float(0x7f800000); }


__device__ real not_a_number() { return __int_as_float(0x7fc00000); }


// C++ leaves the overflow of an int undefined, and the kernel language wraps.
__device__ int add(int a, int b) { return unsigned(a) + unsigned(b); }


__device__ int subtract(int a, int b) { return unsigned(a) - unsigned(b); }


__device__ int multiply(int a, int b) { return unsigned(a) * unsigned(b); }


__device__ int negate(int a) { return 0u - unsigned(a); }


__device__ int divide(int a, int b) { return b == 0 ? 0 : b == -1 ? pg::negate(a) : a / b; }
__device__ unsigned divide(unsigned a, unsigned b) { return b == 0 ? 0 : a / b; }


__device__ int remainder(int a, int b) { return b == 0 || b == -1 ? 0 : a % b; }
__device__ unsigned remainder(unsigned a, unsigned b) { return b == 0 ? 0 : a % b; }


template <class T> __device__ T shift_left(T a, T b) { return unsigned(a) << (b & 31); }


template <class T> __device__ T shift_right(T a, T b) { return a >> (b & 31); }


__device__ int abs(int a) { return a < 0 ? pg::negate(a) : a; }


__device__ int sign(int a) { return (a > 0) - (a < 0); }
__device__ real sign(real x) { return x > 0 ? 1 : x < 0 ? -1 : fabs(x); }


__device__ real guarded_product(real a, real b) { return a == 0 || b == 0 ? 0 : a * b; }


// Unlike CUDA's own, min and max pass NaN on.
template <class T> __device__ T min(T a, T b) { return a < b || a != a ? a : b; }


template <class T> __device__ T max(T a, T b) { return a > b || a != a ? a : b; }


template <class T> __device__ T clamp(T x, T low, T high) { return pg::min(pg::max(x, low), high); }


__device__ int to_int(real x) {
  if (x != x) return 0;
  return x >= real(2147483648.0) ? 2147483647 : x <= real(-2147483648.0) ? -2147483647 - 1 : int(x);
}


__device__ unsigned to_uint(real x) {
  return x >= real(4294967296.0) ? 4294967295u : x > 0 ? unsigned(x) : 0u;
}


__device__ int bits_of(real x) { return x != x ? 0x7fc00000 : __float_as_int(float(x)); }


__device__ real square(real x) { return x * x; }


__device__ real cube(real x) { return x * x * x; }


// CUDA's pow can be a few ulp off, and kernels count on whole powers of whole numbers being exact.
__device__ real power(real x, real y) {
  if (x != trunc(x) || y != trunc(y)) return pow(x, y);
  const double whole = x == 2 ? exp2(double(y)) : pow(double(x), double(y));
  return y >= 0 ? rint(whole) : whole;
}


__device__ real sigmoid(real x) {
  const real small = exp(-fabs(x));
  return (x < 0 ? small : 1) / (1 + small);
}


// Threefry-2x32 with 20 rounds, of a key and a counter. Its result is the key for the next counter.
template <class... Rest>
__device__ real random_uniform(unsigned key0, unsigned key1, unsigned x, unsigned y, Rest... rest) {
  const unsigned keys[] = {key0, key1, key0 ^ key1 ^ 0x1bd11bda};
  const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  x += key0, y += key1;
#pragma unroll
  for (int step = 0; step < 20; step++) {
    const int by = rotations[step % 8], injection = step / 4 + 1;
    x += y;
    y = (y << by | y >> (32 - by)) ^ x;
    if (step % 4 == 3) x += keys[injection % 3], y += keys[(injection + 1) % 3] + injection;
  }
  if constexpr (sizeof...(rest) > 0) return pg::random_uniform(x, y, rest...);
  else return real(x >> 8) * (real(1) / 16777216);
}


__device__ bool inside(int index, int length) { return unsigned(index) < unsigned(length); }


template <class T, class... Others> __device__ T pick(int index, T chosen, Others... others) {
  int at = 0;
  ((chosen = ++at == index ? others : chosen), ...);
  return chosen;
}


// Arrays in global memory. The threads' copies of one element lie side by side, so that a warp
// reads them at once.
struct Scratch {
  template <class T> struct Array {
    T* own;
    unsigned threads;
    __device__ T& operator[](int index) const { return own[(unsigned long long)index * threads]; }
    __device__ void clear(int length) const {
      for (int index = 0; index < length; index++) (*this)[index] = T(0);
    }
  };

  char* unused;
  unsigned thread, threads;

  template <class T> __device__ Array<T> take(int length) {
    T* own = (T*)unused + thread;
    unused += (length * sizeof(T) + 7) / 8 * 8 * (unsigned long long)threads;
    return {own, threads};
  }
};


__device__ unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}


struct Loop {
  unsigned site, trips;
};


// Ends a thread's loops once an access has failed, or the host has asked it to stop. Sites are
// numbered in the order of evaluation, so of those that fail before then, the lowest was first.
template <int INDICES> struct Guard {
  // The words of `report`, which is in device memory and starts at zero.
  enum { TICK, STOPPED, BUSIEST_LOOP, FAILURE };
  // The words of `host`, which is host memory.
  enum { STOP, HAS_FAILED };
  enum { HALTED = -1, CLEAR = 0x7fffffff, FUEL = 1 << 15 };

  unsigned long long* report;
  volatile int* host;
  unsigned position = 0;
  int fuel = FUEL;  // about how many operations are left until the next poll
  int site = CLEAR;
  int indices[INDICES] = {};

  __device__ bool is_clear() const { return site == CLEAR; }

  template <class... Index> __device__ void fail(int at, Index... index) {
    if (at >= site) return;
    site = at;
    int axis = 0;
    ((indices[axis++] = index), ...);
  }

  __device__ int checked(int index, int length, int at) {
    if (pg::inside(index, length)) return index;
    fail(at, index);
    return 0;
  }

  __device__ bool starts(unsigned element, int cost) {
    if (!is_clear()) return false;
    position = element;
    if ((fuel -= cost) < 0) poll();
    return is_clear();
  }

  // Of nested loops that are stopped, the one with the most trips is likely the endless one.
  __device__ bool repeats(pg::Loop& loop, int cost) {
    loop.trips++;
    if (is_clear() && (fuel -= cost) < 0) poll();
    if (is_clear()) return true;
    if (site == HALTED) raise(BUSIEST_LOOP, pair(loop.trips, loop.site));
    return false;
  }

  // Host memory is slow to read, so one thread a millisecond does, and tells the others.
  __device__ void poll() {
    fuel = FUEL;
    const unsigned long long tick = pg::nanoseconds() >> 20;
    if (word(TICK) < tick && atomicMax(report + TICK, tick) < tick && host[STOP]) raise(STOPPED, 1);
    if (word(STOPPED) || ~word(FAILURE) >> 32 < position) site = HALTED;
  }

  // Each word holds the position too, inverted, so the first element's words are the highest.
  __device__ void finish() {
    if (site == CLEAR || site == HALTED || ~word(FAILURE) >> 32 < position) return;
    raise(FAILURE, ~pair(position, site));
    for (int axis = 0; axis < INDICES; axis++)
      raise(FAILURE + 1 + axis, ~pair(position, indices[axis]));
    host[HAS_FAILED] = 1;
  }

  __device__ unsigned long long word(int at) const {
    return ((volatile unsigned long long*)report)[at];
  }
  __device__ void raise(int at, unsigned long long value) {
    if (word(at) < value) atomicMax(report + at, value);
  }
  __device__ static unsigned long long pair(unsigned high, unsigned low) {
    return (unsigned long long)high << 32 | low;
  }
};
