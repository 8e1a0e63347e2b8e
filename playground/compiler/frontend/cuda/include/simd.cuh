// Intrinsics on the four bytes or the two shorts that are packed in a word.
#define __PARTWISE(name, T, each, combined, ...) \
  __device__ inline unsigned __v##name(unsigned x, unsigned y __VA_ARGS__) { \
    constexpr int bits = 8 * sizeof(T), ones = (1 << bits) - 1; \
    constexpr int low = (T)-1 < 0 ? -1 - ones / 2 : 0, high = low + ones; \
    unsigned result = 0; \
    for (int shift = 0; shift < 32; shift += bits) { \
      const int a = (T)(x >> shift), b = (T)(y >> shift); \
      const unsigned part = (each) & ones; \
      result += combined; \
    } \
    return result; \
  }
#define __PACKED(name, T, each) __PARTWISE(name, T, each, part << shift)
#define __OF_ONE(name, T, each) __PARTWISE(name, T, each, part << shift, = 0)
#define __SATURATED(x) min(max(x, low), high)
#define __COMPARED(name, T, symbol) \
  __PACKED(cmp##name, T, -(a symbol b)) __PACKED(set##name, T, a symbol b)
#define __SIGNED_OR_NOT(end, T) \
  __COMPARED(lt##end, T, <) __COMPARED(le##end, T, <=) \
  __COMPARED(gt##end, T, >) __COMPARED(ge##end, T, >=) \
  __PACKED(min##end, T, min(a, b)) __PACKED(max##end, T, max(a, b)) \
  __PACKED(avg##end, T, a + b + (a + b >= 0) >> 1) \
  __PACKED(absdiff##end, T, abs(a - b)) __PARTWISE(sad##end, T, abs(a - b), part)
#define __SIMD(n, T) \
  __SIGNED_OR_NOT(s##n, signed T) __SIGNED_OR_NOT(u##n, unsigned T) \
  __COMPARED(eq##n, T, ==) __COMPARED(ne##n, T, !=) \
  __PACKED(add##n, T, a + b) __PACKED(sub##n, T, a - b) \
  __OF_ONE(neg##n, T, -a) __OF_ONE(abs##n, signed T, abs(a)) \
  __PACKED(addss##n, signed T, __SATURATED(a + b)) __PACKED(addus##n, unsigned T, __SATURATED(a + b)) \
  __PACKED(subss##n, signed T, __SATURATED(a - b)) __PACKED(subus##n, unsigned T, __SATURATED(a - b)) \
  __OF_ONE(negss##n, signed T, __SATURATED(-a)) __OF_ONE(absss##n, signed T, __SATURATED(abs(a))) \
  __PACKED(haddu##n, unsigned T, a + b >> 1)
__SIMD(4, char) __SIMD(2, short)
