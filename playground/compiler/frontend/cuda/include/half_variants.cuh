// The rarer operations on `half` and `bfloat16`, as templates that serve both. The first
// argument decides which, so that the others may be converted.
#define __FOR_PAIRS(H) template <class H, class = decltype(H::x.__value)> __device__
#define __FOR_SCALARS(H) template <class H, class = decltype(H::__value)> __device__
#define __VARIANT(one, two, value) \
  __FOR_SCALARS(H) H one(H a, decltype(a) b) { return value; } \
  __FOR_PAIRS(H) H two(H a, decltype(a) b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define __ARITHMETIC(name, symbol) \
  __VARIANT(__h##name##_sat, __h##name##2_sat, __saturatef(a symbol b)) \
  __FOR_PAIRS(H) H __h##name##2_rn(H a, decltype(a) b) { return a symbol b; }
__ARITHMETIC(add, +) __ARITHMETIC(sub, -) __ARITHMETIC(mul, *)
__VARIANT(__hmax_nan, __hmax2_nan, a != a || a > b ? a : b)
__VARIANT(__hmin_nan, __hmin2_nan, a != a || a < b ? a : b)
#define __FUSED(end, value) \
  __FOR_SCALARS(H) H __hfma##end(H a, decltype(a) b, decltype(a) c) { \
    const float x = __hfma(a, b, c); \
    return value; \
  } \
  __FOR_PAIRS(H) H __hfma2##end(H a, decltype(a) b, decltype(a) c) { \
    return {__hfma##end(a.x, b.x, c.x), __hfma##end(a.y, b.y, c.y)}; \
  }
__FUSED(_sat, __saturatef(x)) __FUSED(_relu, x < 0 ? 0 : x)
__FOR_PAIRS(H) H __hisnan2(H a) { return {__hisnan(a.x), __hisnan(a.y)}; }

#define __OF_BOTH(name) \
  __FOR_PAIRS(H) bool __hb##name##2(H a, decltype(a) b) { \
    return __h##name(a.x, b.x) && __h##name(a.y, b.y); \
  } \
  __FOR_PAIRS(H) unsigned __h##name##2_mask(H a, decltype(a) b) { \
    return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u; \
  }
// An unordered comparison is true if either side is NaN.
#define __COMPARISONS(name, opposite) \
  __FOR_SCALARS(H) bool __h##name##u(H a, decltype(a) b) { return !__h##opposite(a, b); } \
  __FOR_PAIRS(H) H __h##name##u2(H a, decltype(a) b) { \
    return {__h##name##u(a.x, b.x), __h##name##u(a.y, b.y)}; \
  } \
  __OF_BOTH(name) __OF_BOTH(name##u)
__COMPARISONS(eq, ne) __COMPARISONS(ne, eq) __COMPARISONS(lt, ge)
__COMPARISONS(le, gt) __COMPARISONS(gt, le) __COMPARISONS(ge, lt)
