// C's math library.
#define INFINITY (__builtin_inff())
#define NAN (__builtin_nanf(""))
#define HUGE_VALF INFINITY
#define HUGE_VAL (__builtin_inf())
#define FLT_MAX 3.40282346638528859812e+38f
#define FLT_MIN 1.17549435082228750797e-38f
#define FLT_EPSILON 1.1920928955078125e-7f
#define FLT_MANT_DIG 24
#define DBL_MANT_DIG 53
#define DBL_MAX __DBL_MAX__
#define DBL_MIN __DBL_MIN__
#define DBL_EPSILON __DBL_EPSILON__
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
#define CUDART_INF_F INFINITY
#define CUDART_NAN_F NAN
#define CUDART_INF HUGE_VAL
#define CUDART_NAN (__builtin_nan(""))
#define CUDART_PI M_PI
#define CUDART_PI_F 3.141592653589793f
#define CUDART_PIO2_F float(M_PI_2)
#define CUDART_PIO4_F float(M_PI_4)
#define CUDART_2_OVER_PI_F float(M_2_PI)
#define CUDART_SQRT_2_OVER_PI_F 0.7978845608028654f
#define CUDART_ZERO_F 0.0f
#define CUDART_ONE_F 1.0f
#define CUDART_L2E_F 1.4426950408889634f
#define CUDART_LN2_F 0.6931471805599453f
#define CUDART_SQRT_HALF_F 0.7071067811865476f
#define CUDART_SQRT_TWO_F 1.4142135623730951f
#define CUDART_MAX_NORMAL_F FLT_MAX

// As in <cmath>, integers and mixed arguments are taken as doubles.
template <class... T> using __as_double = typename __only_if<(__is_arithmetic(T) && ...), double>::type;
#define __UNARY(name, primitive) \
  __device__ float name##f(float) __IS(primitive); \
  __device__ float name(float) __IS(primitive); \
  __device__ double name(double) __IS(primitive); \
  template <class T> __device__ __as_double<T> name(T x) { return name(double(x)); }
#define __BINARY(name, primitive) \
  __device__ float name##f(float, float) __IS(primitive); \
  __device__ float name(float, float) __IS(primitive); \
  __device__ double name(double, double) __IS(primitive); \
  template <class T, class U> __device__ __as_double<T, U> name(T x, U y) { \
    return name(double(x), double(y)); \
  }
__UNARY(sqrt, "sqrt") __UNARY(cbrt, "cbrt") __UNARY(fabs, "abs")
__UNARY(exp, "exp") __UNARY(exp2, "exp2") __UNARY(expm1, "expm1")
__UNARY(log, "log") __UNARY(log2, "log2") __UNARY(log10, "log10") __UNARY(log1p, "log1p")
__UNARY(sin, "sin") __UNARY(cos, "cos") __UNARY(tan, "tan")
__UNARY(asin, "asin") __UNARY(acos, "acos") __UNARY(atan, "atan")
__UNARY(sinh, "sinh") __UNARY(cosh, "cosh") __UNARY(tanh, "tanh")
__UNARY(asinh, "asinh") __UNARY(acosh, "acosh") __UNARY(atanh, "atanh")
__UNARY(erf, "erf") __UNARY(erfc, "erfc")
__UNARY(floor, "floor") __UNARY(ceil, "ceil") __UNARY(trunc, "trunc")
__UNARY(round, "roundAway") __UNARY(rint, "roundEven") __UNARY(nearbyint, "roundEven")
__BINARY(pow, "pow") __BINARY(atan2, "atan2") __BINARY(fmod, "fmod")
__BINARY(fmin, "fmin") __BINARY(fmax, "fmax") __BINARY(copysign, "copysign")
__device__ inline float pow(float x, int n) { return powf(x, n); }
__device__ float fmaf(float, float, float) __IS("fma");
__device__ float fma(float, float, float) __IS("fma");
__device__ double fma(double, double, double) __IS("fma");
template <class T, class U, class V> __device__ __as_double<T, U, V> fma(T x, U y, V z) {
  return fma(double(x), double(y), double(z));
}

__device__ int abs(int) __IS("abs");
__device__ long abs(long) __IS("abs");
__device__ long long abs(long long) __IS("abs");
__device__ float abs(float) __IS("abs");
__device__ double abs(double) __IS("abs");
__device__ long labs(long) __IS("abs");
__device__ long long llabs(long long) __IS("abs");

#define __EXTREME_OF(name, T) \
  __host__ __device__ T name(T, T) __IS(#name); \
  __host__ __device__ unsigned T name(unsigned T, unsigned T) __IS(#name); \
  __host__ __device__ unsigned T name(unsigned T, T) __IS(#name); \
  __host__ __device__ unsigned T name(T, unsigned T) __IS(#name);
#define __EXTREME(name) \
  __EXTREME_OF(name, int) __EXTREME_OF(name, long) __EXTREME_OF(name, long long) \
  __host__ __device__ float name(float, float) __IS("f" #name); \
  __host__ __device__ double name(double, double) __IS("f" #name); \
  __host__ __device__ double name(float, double) __IS("f" #name); \
  __host__ __device__ double name(double, float) __IS("f" #name); \
  __device__ unsigned u##name(unsigned, unsigned) __IS(#name); \
  __device__ long long ll##name(long long, long long) __IS(#name); \
  __device__ unsigned long long ull##name(unsigned long long, unsigned long long) __IS(#name);
__EXTREME(min) __EXTREME(max)

__device__ int __float_as_int(float) __IS("floatBitsToInt");
__device__ unsigned __float_as_uint(float) __IS("floatBitsToUint");
__device__ float __int_as_float(int) __IS("intBitsToFloat");
__device__ float __uint_as_float(unsigned) __IS("uintBitsToFloat");
__device__ long long __double_as_longlong(double) __IS("doubleBitsToLong");
__device__ double __longlong_as_double(long long) __IS("longBitsToDouble");

template <class T> __device__ bool isnan(T x) { return x != x; }
template <class T> __device__ bool isinf(T x) { return fabs(x) == INFINITY; }
template <class T> __device__ bool isfinite(T x) { return fabs(x) < INFINITY; }
template <class T> __device__ bool signbit(T x) { return copysign(T(1), x) < 0; }

__device__ float fdividef(float, float) __IS("/");
__device__ inline float rsqrtf(float x) { return 1 / sqrtf(x); }
__device__ inline float rsqrt(float x) { return rsqrtf(x); }
__device__ inline double rsqrt(double x) { return 1 / sqrt(x); }
