// The complex numbers of <cuComplex.h> and cuFFT.
#define __COMPLEX(C, T, f) \
  using C = T##2; \
  constexpr C make_##C(T real, T imaginary) { return {real, imaginary}; } \
  constexpr T cuCreal##f(C a) { return a.x; } \
  constexpr T cuCimag##f(C a) { return a.y; } \
  constexpr C cuConj##f(C a) { return {a.x, -a.y}; } \
  constexpr C cuCadd##f(C a, C b) { return {a.x + b.x, a.y + b.y}; } \
  constexpr C cuCsub##f(C a, C b) { return {a.x - b.x, a.y - b.y}; } \
  constexpr C cuCmul##f(C a, C b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
  constexpr C cuCfma##f(C a, C b, C c) { return cuCadd##f(cuCmul##f(a, b), c); } \
  __device__ inline T cuCabs##f(C a) { return hypot##f(a.x, a.y); } \
  __device__ inline C cuCdiv##f(C a, C b) { \
    const T size = cuCabs##f(b); \
    const C turned = cuCmul##f(a, {b.x / size, -b.y / size}); \
    return {turned.x / size, turned.y / size}; \
  }
__COMPLEX(cuFloatComplex, float, f)
__COMPLEX(cuDoubleComplex, double, )
typedef float2 cuComplex;
typedef float2 cufftComplex;
typedef double2 cufftDoubleComplex;
typedef float cufftReal;
typedef double cufftDoubleReal;
constexpr float2 make_cuComplex(float real, float imaginary) { return {real, imaginary}; }
constexpr double2 cuComplexFloatToDouble(float2 a) { return {a.x, a.y}; }
constexpr float2 cuComplexDoubleToFloat(double2 a) { return {float(a.x), float(a.y)}; }
