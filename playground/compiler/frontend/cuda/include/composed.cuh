// The rest of the math library, composed of what math.cuh has.
#define __COMPOSED(T, f) \
  __device__ inline T rcbrt##f(T x) { return 1 / cbrt(x); } \
  __device__ inline T exp10##f(T x) { return pow(T(10), x); } \
  __device__ inline T fdim##f(T x, T y) { return x <= y ? 0 : x - y; } \
  __device__ inline T normcdf##f(T x) { return erfc(x * T(-M_SQRT1_2)) / 2; } \
  __device__ inline T ldexp##f(T x, int n) { return x * exp2(T(n / 2)) * exp2(T(n - n / 2)); } \
  __device__ inline T scalbn##f(T x, int n) { return ldexp##f(x, n); } \
  __device__ inline T modf##f(T x, T* whole) { \
    *whole = trunc(x); \
    return isinf(x) ? 0 : x - trunc(x); \
  } \
  __device__ inline T hypot##f(T x, T y) { \
    T size = fmax(fabs(x), fabs(y)); \
    T step = sizeof(T) == 4 ? T(0x1p90) : T(0x1p600), large = sizeof(T) == 4 ? T(1e18) : T(1e150); \
    T scale = size > large ? 1 / step : size < 1 / large ? step : 1; \
    return sqrt(x * scale * (x * scale) + y * scale * (y * scale)) / scale; \
  } \
  __device__ inline T rhypot##f(T x, T y) { return 1 / hypot##f(x, y); } \
  __device__ inline T norm3d##f(T x, T y, T z) { return hypot##f(hypot##f(x, y), z); } \
  __device__ inline T norm4d##f(T x, T y, T z, T w) { return hypot##f(norm3d##f(x, y, z), w); } \
  __device__ inline T rnorm3d##f(T x, T y, T z) { return 1 / norm3d##f(x, y, z); } \
  __device__ inline T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d##f(x, y, z, w); } \
  __device__ inline T sinpi##f(T x) { \
    T n = rint(x), s = sin((x - n) * T(M_PI)); \
    return fmod(n, T(2)) == 0 ? s : -s; \
  } \
  __device__ inline T cospi##f(T x) { return sinpi##f(T(0.5) - fabs(fmod(x, T(2)))); } \
  __device__ inline void sincos##f(T x, T* s, T* c) { *s = sin(x), *c = cos(x); } \
  __device__ inline void sincospi##f(T x, T* s, T* c) { *s = sinpi##f(x), *c = cospi##f(x); } \
  __device__ inline long lrint##f(T x) { return rint(x); } \
  __device__ inline long lround##f(T x) { return round(x); } \
  __device__ inline long long llrint##f(T x) { return rint(x); } \
  __device__ inline long long llround##f(T x) { return round(x); }
__COMPOSED(float, f)
__COMPOSED(double, )
__device__ inline float exp10(float x) { return exp10f(x); }
__device__ inline float normcdf(float x) { return normcdff(x); }
__device__ inline float hypot(float x, float y) { return hypotf(x, y); }
__device__ inline float ldexp(float x, int n) { return ldexpf(x, n); }
__device__ inline float modf(float x, float* whole) { return modff(x, whole); }
__device__ inline void sincos(float x, float* s, float* c) { sincosf(x, s, c); }
__device__ inline float __exp10f(float x) { return exp10f(x); }
__device__ inline void __sincosf(float x, float* s, float* c) { sincosf(x, s, c); }

// Stirling's series, after a step up to where it has all of a double's digits.
__device__ inline double lgamma(double x) {
  double z = x < 0 ? 1 - x : x, steps = 1;
  for (; z < 15; z += 1) steps *= z;
  const double r = 1 / (z * z);
  const double series = (1 / 12. - r * (1 / 360. - r * (1 / 1260. - r * (1 / 1680. - r / 1188)))) / z;
  const double value = (z - 0.5) * log(z) - z + 0.9189385332046728 + series - log(steps);
  return isinf(x) ? INFINITY : x < 0 ? log(M_PI / fabs(sinpi(x))) - value : value;
}
__device__ inline double tgamma(double x) {
  if (x >= 0) return copysign(exp(lgamma(x)), x);
  return x == floor(x) ? NAN : copysign(exp(lgamma(x)), sinpi(x));
}
// Newton's method on the logarithm of erfc, which is concave, so that it cannot overshoot twice.
__device__ inline double erfcinv(double y) {
  const double tail = y > 1 ? 2 - y : y;
  if (!(tail > 0)) return tail == 0 ? copysign(HUGE_VAL, 1 - y) : NAN;
  double x = tail > 0.5 ? 0 : sqrt(-log(tail));
  for (int step = 0; step < 7; step++) x += log(erfc(x) / tail) * erfc(x) * exp(x * x) / M_2_SQRTPI;
  return y > 1 ? -x : x;
}
__device__ inline double erfinv(double y) {
  const double x = y < 0 ? -erfcinv(1 + y) : erfcinv(1 - y);
  return fabs(y) < 0.5 ? x - (erf(x) - y) * exp(x * x) / M_2_SQRTPI : x;
}
__device__ inline double normcdfinv(double p) { return -M_SQRT2 * erfcinv(2 * p); }
__device__ inline double logb(double x) {
  if (x == 0 || !isfinite(x)) return x == 0 ? -HUGE_VAL : fabs(x);
  const bool is_tiny = fabs(x) < DBL_MIN;
  return (__double_as_longlong(is_tiny ? x * 0x1p64 : x) >> 52 & 2047) - (is_tiny ? 1087 : 1023);
}
__device__ inline double frexp(double x, int* exponent) {
  *exponent = x == 0 || !isfinite(x) ? 0 : int(logb(x)) + 1;
  return ldexp(x, -*exponent);
}
__device__ inline double remainder(double x, double y) {
  const double size = fabs(y), twice = fabs(fmod(x, 2 * size));
  const double rest = twice <= size / 2 ? twice : twice - size < size / 2 ? twice - size : twice - 2 * size;
  return signbit(x) ? -rest : rest;
}
#define __IN_DOUBLES(name) \
  __device__ inline float name##f(float x) { return name(double(x)); } \
  __device__ inline float name(float x) { return name##f(x); }
__IN_DOUBLES(lgamma) __IN_DOUBLES(tgamma) __IN_DOUBLES(erfinv) __IN_DOUBLES(erfcinv)
__IN_DOUBLES(normcdfinv) __IN_DOUBLES(logb)
__device__ inline float frexpf(float x, int* exponent) { return frexp(x, exponent); }
__device__ inline float remainderf(float x, float y) { return remainder(x, y); }
__device__ inline float nextafterf(float x, float y) {
  if (x == y || isnan(x) || isnan(y)) return x == y ? y : NAN;
  if (x == 0) return copysignf(0x1p-149f, y);
  return __int_as_float(__float_as_int(x) + ((x < y) == (x > 0) ? 1 : -1));
}
