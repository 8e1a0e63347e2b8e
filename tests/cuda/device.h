// What CUDA gives device code, for the host. It includes no header, since NVRTC has none either.

#define __device__
#define __global__
#define __shared__ static  // as one block runs at a time
#define __launch_bounds__(threads)

struct Place {
  unsigned x;
};
extern Place threadIdx, blockIdx, blockDim, gridDim;

// These two let the block's other threads run.
extern "C" unsigned long long global_timer();
extern "C" int barrier(int line, int vote);

#define __syncthreads() barrier(__LINE__, 1)
#define __syncthreads_and(vote) barrier(__LINE__, vote)

inline void atomicAdd(float* address, float value) { *address += value; }
inline void atomicAdd(double* address, double value) { *address += value; }
inline void atomicAdd(int* address, int value) { *address = unsigned(*address) + value; }
inline unsigned long long atomicMax(unsigned long long* address, unsigned long long value) {
  const unsigned long long old = *address;
  if (value > old) *address = value;
  return old;
}

inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }

#define UNARY(name) \
  static inline float name(float x) { return __builtin_##name##f(x); } \
  static inline double name(double x) { return __builtin_##name(x); }
#define BINARY(name) \
  static inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  static inline double name(double x, double y) { return __builtin_##name(x, y); }
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(sqrt) UNARY(erf)
UNARY(erfc)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log1p)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(pow) BINARY(atan2)
static inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
static inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
