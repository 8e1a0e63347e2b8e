// The fast intrinsics, which are as exact here as the functions that they stand for.
__device__ float __expf(float) __IS("exp");
__device__ float __logf(float) __IS("log");
__device__ float __log2f(float) __IS("log2");
__device__ float __log10f(float) __IS("log10");
__device__ float __sinf(float) __IS("sin");
__device__ float __cosf(float) __IS("cos");
__device__ float __tanf(float) __IS("tan");
__device__ float __tanhf(float) __IS("tanh");
__device__ float __powf(float, float) __IS("pow");
__device__ float __fdividef(float, float) __IS("/");
__device__ inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
__device__ inline float __frsqrt_rn(float x) { return rsqrtf(x); }
#define __ROUNDED(T, f) \
  __device__ T __##f##add_rn(T, T) __IS("+"); \
  __device__ T __##f##sub_rn(T, T) __IS("-"); \
  __device__ T __##f##mul_rn(T, T) __IS("*"); \
  __device__ T __##f##div_rn(T, T) __IS("/"); \
  __device__ T __##f##sqrt_rn(T) __IS("sqrt"); \
  __device__ inline T __##f##rcp_rn(T x) { return 1 / x; }
__ROUNDED(float, f) __ROUNDED(double, d)
__device__ float __fmaf_rn(float, float, float) __IS("fma");
__device__ float __fmaf_ieee_rn(float, float, float) __IS("fma");
__device__ double __fma_rn(double, double, double) __IS("fma");
#define __CLASSES(T, f) \
  __device__ inline int __isnan##f(T x) { return isnan(x); } \
  __device__ inline int __isinf##f(T x) { return isinf(x); } \
  __device__ inline int __finite##f(T x) { return isfinite(x); } \
  __device__ inline int __signbit##f(T x) { return signbit(x); }
__CLASSES(float, f) __CLASSES(double, )

#define __TO_WHOLE(T, W, w) \
  __device__ W __##T##2##w##_rn(T) __IS("roundEven"); \
  __device__ W __##T##2##w##_rz(T) __IS("trunc"); \
  __device__ W __##T##2##w##_rd(T) __IS("floor"); \
  __device__ W __##T##2##w##_ru(T) __IS("ceil"); \
  __device__ T __##w##2##T##_rn(W) __IS(#T);
#define __TO_WHOLES(T) \
  __TO_WHOLE(T, int, int) __TO_WHOLE(T, unsigned, uint) \
  __TO_WHOLE(T, long long, ll) __TO_WHOLE(T, unsigned long long, ull)
__TO_WHOLES(float) __TO_WHOLES(double)
__device__ float __double2float_rn(double) __IS("float");

__device__ int __popc(unsigned) __IS("popcount");
__device__ int __popcll(unsigned long long) __IS("popcount");
__device__ int __clz(int) __IS("clz");
__device__ int __clzll(long long) __IS("clz");
__device__ unsigned __brev(unsigned) __IS("bitReverse");
__device__ unsigned long long __brevll(unsigned long long) __IS("bitReverse");
__device__ int __mulhi(int, int) __IS("mulHigh");
__device__ unsigned __umulhi(unsigned, unsigned) __IS("mulHigh");
__device__ long long __mul64hi(long long, long long) __IS("mulHigh");
__device__ unsigned long long __umul64hi(unsigned long long, unsigned long long) __IS("mulHigh");
__device__ inline int __ffs(int x) { return 32 - __clz(x & -x); }
__device__ inline int __ffsll(long long x) { return 64 - __clzll(x & -x); }
__device__ inline int __hadd(int x, int y) { return long(x) + y >> 1; }
__device__ inline int __rhadd(int x, int y) { return long(x) + y + 1 >> 1; }
__device__ inline unsigned __uhadd(unsigned x, unsigned y) { return long(x) + y >> 1; }
__device__ inline unsigned __urhadd(unsigned x, unsigned y) { return long(x) + y + 1 >> 1; }
__device__ inline int __mul24(int x, int y) { return (x << 8 >> 8) * (y << 8 >> 8); }
__device__ inline unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
__device__ inline unsigned __sad(int x, int y, unsigned z) { return max(x, y) - min(x, y) + z; }
__device__ inline unsigned __usad(unsigned x, unsigned y, unsigned z) { return max(x, y) - min(x, y) + z; }
__device__ inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned n) {
  return ((unsigned long)high << 32 | low) << (n & 31) >> 32;
}
__device__ inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned n) {
  return ((unsigned long)high << 32 | low) >> (n & 31);
}
__device__ inline unsigned __byte_perm(unsigned x, unsigned y, unsigned choices) {
  unsigned long bytes = (unsigned long)y << 32 | x;
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= (bytes >> 8 * (choices >> 4 * i & 7) & 255) << 8 * i;
  return result;
}
__device__ inline int __dp4a(int x, int y, int sum) {
  for (int i = 0; i < 32; i += 8) sum += (signed char)(x >> i) * (signed char)(y >> i);
  return sum;
}
__device__ inline unsigned __dp4a(unsigned x, unsigned y, unsigned sum) {
  for (int i = 0; i < 32; i += 8) sum += (x >> i & 255) * (y >> i & 255);
  return sum;
}
__device__ inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__device__ inline int __double2loint(double x) { return __double_as_longlong(x); }
__device__ inline double __hiloint2double(int high, int low) {
  return __longlong_as_double((long long)high << 32 | (unsigned)low);
}

// Cache hints.
#define __LOAD(name) template <class T> __device__ T name(const T* p) { return *p; }
#define __STORE(name) \
  template <class T> __device__ void name(T* p, typename __only_if<true, T>::type x) { *p = x; }
__LOAD(__ldg) __LOAD(__ldca) __LOAD(__ldcg) __LOAD(__ldcs) __LOAD(__ldlu) __LOAD(__ldcv)
__STORE(__stwb) __STORE(__stcg) __STORE(__stcs) __STORE(__stwt)

__device__ void __threadfence() __IS("fence");
__device__ void __threadfence_block() __IS("fence");
__device__ void __threadfence_system() __IS("fence");
__device__ void __nanosleep(unsigned) __IS("ignored");

#define __ATOMIC(name, operation, T, ...) \
  __device__ T atomic##name(T*, T, ##__VA_ARGS__) __IS("atomic:" operation); \
  __device__ T atomic##name##_block(T*, T, ##__VA_ARGS__) __IS("atomic:" operation); \
  __device__ T atomic##name##_system(T*, T, ##__VA_ARGS__) __IS("atomic:" operation);
#define __ATOMICS(T) \
  __ATOMIC(Min, "min", T) __ATOMIC(Max, "max", T) \
  __ATOMIC(And, "and", T) __ATOMIC(Or, "or", T) __ATOMIC(Xor, "xor", T)
#define __MORE_ATOMICS(T) \
  __ATOMICS(T) __ATOMIC(Add, "add", T) __ATOMIC(Exch, "exch", T) __ATOMIC(CAS, "cas", T, T)
__MORE_ATOMICS(int) __MORE_ATOMICS(unsigned) __MORE_ATOMICS(unsigned long long) __ATOMICS(long long)
__ATOMIC(Add, "add", float) __ATOMIC(Add, "add", double) __ATOMIC(Exch, "exch", float)
__ATOMIC(Inc, "inc", unsigned) __ATOMIC(Dec, "dec", unsigned)
__ATOMIC(CAS, "cas", unsigned short, unsigned short)
#define __SUBTRACTIONS(name) \
  __device__ inline int name(int* p, int x) { return atomicAdd(p, -x); } \
  __device__ inline unsigned name(unsigned* p, unsigned x) { return atomicAdd(p, -x); }
__SUBTRACTIONS(atomicSub) __SUBTRACTIONS(atomicSub_block) __SUBTRACTIONS(atomicSub_system)

// Warps.
__device__ int __thread_rank() __IS("rank");
template <class T> __device__ T __shuffle(T, int lane, unsigned mask) __IS("shuffle");
__device__ void __syncwarp(unsigned = 0xffffffff) __IS("barrier");
__device__ unsigned __ballot_sync(unsigned, int) __IS("ballot");
__device__ unsigned __activemask() __IS("ballot");
__device__ inline int __lane() { return __thread_rank() & 31; }
__device__ inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
__device__ inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
__device__ inline int __uni_sync(unsigned mask, int vote) {
  return __all_sync(mask, vote) | !__any_sync(mask, vote);
}
// A lane whose source is outside its part of the warp keeps its own value.
template <class T> __device__ T __shfl_sync(unsigned mask, T x, int source, int width = 32) {
  return __shuffle(x, width == 32 ? source & 31 : __lane() & -width | source & width - 1, mask);
}
template <class T> __device__ T __shfl_up_sync(unsigned mask, T x, unsigned delta, int width = 32) {
  const int lane = __lane(), step = delta & 31;
  return __shuffle(x, (lane & width - 1) >= step ? lane - step : lane, mask);
}
template <class T> __device__ T __shfl_down_sync(unsigned mask, T x, unsigned delta, int width = 32) {
  const int lane = __lane(), step = delta & 31;
  return __shuffle(x, (lane & width - 1) + step < width ? lane + step : lane, mask);
}
template <class T> __device__ T __shfl_xor_sync(unsigned mask, T x, int bits, int width = 32) {
  const int lane = __lane(), other = lane ^ bits & 31;
  return __shuffle(x, width == 32 || other <= (lane | width - 1) ? other : lane, mask);
}
template <class T> __device__ unsigned __match_any_sync(unsigned mask, T x) {
  unsigned equal = 0, present = __ballot_sync(mask, 1);
  for (int lane = 0; lane < 32; lane++) {
    if (!(present >> lane & 1)) continue;
    const T other = __shuffle(x, lane, mask);
    if constexpr (sizeof(T) == 8) equal |= unsigned((long&)other == (long&)x) << lane;
    else equal |= unsigned((int&)other == (int&)x) << lane;
  }
  return equal;
}
template <class T> __device__ unsigned __match_all_sync(unsigned mask, T x, int* are_equal) {
  *are_equal = __match_any_sync(mask, x) == __ballot_sync(mask, 1);
  return *are_equal ? mask : 0;
}
#define __REDUCE(name, combined) \
  template <class T> __device__ T __reduce_##name##_sync(unsigned mask, T x) { \
    T a = x; \
    const unsigned present = __ballot_sync(mask, 1); \
    for (int lane = 0; lane < 32; lane++) { \
      if (!(present >> lane & 1)) continue; \
      const T b = __shuffle(x, lane, mask); \
      if (lane != __lane()) a = combined; \
    } \
    return a; \
  }
__REDUCE(add, a + b) __REDUCE(min, min(a, b)) __REDUCE(max, max(a, b))
__REDUCE(and, a & b) __REDUCE(or, a | b) __REDUCE(xor, a ^ b)

__device__ inline int __syncthreads_count(int vote) {
  __shared__ int __votes;
  __syncthreads();
  __votes = 0;
  __syncthreads();
  if (vote) atomicAdd(&__votes, 1);
  __syncthreads();
  return __votes;
}
__device__ inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
__device__ inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }
