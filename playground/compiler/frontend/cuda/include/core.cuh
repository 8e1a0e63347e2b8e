// What every kernel may use without an include. This is never compiled: it is only parsed, and
// lowered with the kernel. `__IS` marks a primitive of the IR, or a rule in lowering/intrinsics.py.
#define __IS(name) __attribute__((annotate(name)))

#define __CUDACC__ 1
#define __NVCC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define CUDA_VERSION 12000
#define CUDART_VERSION 12000
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __device__
#define __forceinline__ inline
#define __grid_constant__
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __align__(n)
#define __maxnreg__(n)
#define __inline_hint__
#define __launch_bounds__(threads, ...) __attribute__((annotate("launch bounds", int(threads))))
#define NULL __null
#define offsetof(type, field) __builtin_offsetof(type, field)

// A source that declares one of these itself goes without ours, so the header never uses them.
typedef unsigned long size_t;
typedef long ssize_t;
typedef long ptrdiff_t;
typedef long intptr_t;
typedef unsigned long uintptr_t;
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long uint64_t;
typedef signed char int_fast8_t;
typedef long int_fast16_t;
typedef long int_fast32_t;
typedef long int_fast64_t;
typedef unsigned char uint_fast8_t;
typedef unsigned long uint_fast16_t;
typedef unsigned long uint_fast32_t;
typedef unsigned long uint_fast64_t;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;
typedef struct CUstream_st* cudaStream_t;
typedef int cudaError_t;

#define CHAR_BIT 8
#define CHAR_MIN (-128)
#define CHAR_MAX 127
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MIN (-INT_MAX - 1)
#define INT_MAX 2147483647
#define UINT_MAX 4294967295u
#define LONG_MIN (-LONG_MAX - 1)
#define LONG_MAX 9223372036854775807l
#define ULONG_MAX 18446744073709551615ul
#define LLONG_MIN (-LLONG_MAX - 1)
#define LLONG_MAX 9223372036854775807ll
#define ULLONG_MAX 18446744073709551615ull
#define INT8_MIN SCHAR_MIN
#define INT8_MAX SCHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT64_MIN LONG_MIN
#define INT64_MAX LONG_MAX
#define UINT64_MAX ULONG_MAX
#define SIZE_MAX ULONG_MAX
#define RAND_MAX INT_MAX
#define INT32_C(n) n
#define UINT32_C(n) n##u
#define INT64_C(n) n##l
#define UINT64_C(n) n##ul

struct uint3 { unsigned x, y, z; };
struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
extern const __device__ uint3 threadIdx, blockIdx;
extern const __device__ dim3 blockDim, gridDim;
constexpr int warpSize = 32;
int cudaConfigureCall(dim3, dim3, unsigned long = 0, void* = 0);  // which clang's `<<<` calls

__device__ void __syncthreads() __IS("barrier");
__host__ __device__ int printf(const char*, ...) __IS("printf");
__host__ __device__ void* memcpy(void*, const void*, unsigned long) __IS("memcpy");
__host__ __device__ void* memset(void*, int, unsigned long) __IS("memset");
__IS("assert") constexpr void __check(bool, const char*) {}  // the body is for constant expressions
// NDEBUG may be defined after this header. If it is not, the word stays as it is.
#define __QUOTED(...) #__VA_ARGS__
#define __EXPANDED(...) __QUOTED(__VA_ARGS__)
#define assert(...) \
  __check(sizeof(__EXPANDED(NDEBUG)) != sizeof("NDEBUG") || bool(__VA_ARGS__), #__VA_ARGS__)
template <class T, class U> __host__ __device__ T __bit_cast(U) __IS("bits");
#define __builtin_bit_cast(T, ...) __bit_cast<T>(__VA_ARGS__)
#define __builtin_expect(value, expected) (value)
#define __builtin_assume(...) ((void)0)
#define __builtin_assume_aligned(pointer, ...) ((void*)(pointer))
#define __builtin_unreachable() __check(false, "__builtin_unreachable()")
#define __builtin_trap() __trap()
#define __trap() __check(false, "__trap()")

template <bool, class T> struct __only_if {};
template <class T> struct __only_if<true, T> { using type = T; };
