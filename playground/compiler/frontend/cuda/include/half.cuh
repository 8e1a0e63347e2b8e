// `half` and `bfloat16`. Each operation is done in float, and its result is rounded.
#define __OPERATOR(H, symbol, name) \
  __device__ inline H operator symbol(const H a, const H b) { return float(a) symbol float(b); } \
  __device__ inline H& operator symbol##=(H& a, const H b) { return a = a symbol b; } \
  __device__ inline H##2 operator symbol(const H##2 a, const H##2 b) { \
    return {a.x symbol b.x, a.y symbol b.y}; \
  } \
  __device__ inline H##2& operator symbol##=(H##2& a, const H##2 b) { return a = a symbol b; } \
  __device__ inline H __h##name(H a, H b) { return a symbol b; } \
  __device__ inline H __h##name##_rn(H a, H b) { return a symbol b; } \
  __device__ inline H##2 __h##name##2(H##2 a, H##2 b) { return a symbol b; }
#define __COMPARISON(H, symbol, name) \
  __device__ inline bool operator symbol(const H a, const H b) { return float(a) symbol float(b); } \
  __device__ inline bool __h##name(H a, H b) { return a symbol b && a == a && b == b; } \
  __device__ inline H##2 __h##name##2(H##2 a, H##2 b) { \
    return {H(__h##name(a.x, b.x)), H(__h##name(a.y, b.y))}; \
  }
#define __FUNCTION(H, one, two, function) \
  __device__ inline H one(H a) { return function(float(a)); } \
  __device__ inline H##2 two(H##2 a) { return {one(a.x), one(a.y)}; }
#define __TEN_TO(x) powf(10, x)
#define __MATH(H, name) __FUNCTION(H, h##name, h2##name, name##f)
#define __PAIRWISE(H, name, function) \
  __device__ inline H name(H a, H b) { return function(a, b); } \
  __device__ inline H##2 name##2(H##2 a, H##2 b) { return {name(a.x, b.x), name(a.y, b.y)}; }
#define __WHOLE(H, h, W, w) \
  __device__ inline W __##h##2##w##_rn(H a) { return rintf(a); } \
  __device__ inline W __##h##2##w##_rz(H a) { return float(a); } \
  __device__ inline H __##w##2##h##_rn(W n) { return n; }

template <class T, class U> using __if_same = typename __only_if<__is_same(T, U), int>::type;
#define __HALF(H, h, Scalar) \
  struct H##_raw { unsigned short x; }; \
  struct alignas(4) H##2_raw { unsigned short x, y; }; \
  struct H { \
    Scalar __value; \
    H() = default; \
    template <class T, class = __as_double<T>> constexpr H(T x) : __value(Scalar(x)) {} \
    template <class T, class = decltype(T::__value), class = typename __only_if<!__is_same(T, H), int>::type> \
    explicit constexpr H(T other) : __value(Scalar(float(other))) {} \
    __device__ H(H##_raw raw) : __value(__builtin_bit_cast(Scalar, raw.x)) {} \
    __device__ operator H##_raw() const { return {__builtin_bit_cast(unsigned short, __value)}; } \
    constexpr operator float() const { return __value; } \
    __device__ operator float() const volatile { return __value; } \
    template <class T, __if_same<T, H> = 0> __device__ H(const volatile T& h) : __value(h.__value) {} \
    template <class T, __if_same<T, H> = 0> __device__ void operator=(const volatile T& h) { \
      __value = h.__value; \
    } \
    template <class T, __if_same<T, H> = 0> __device__ void operator=(const volatile T& h) volatile { \
      __value = h.__value; \
    } \
    template <int = 0> __device__ void operator=(const H& h) volatile { __value = h.__value; } \
  }; \
  struct alignas(4) H##2 { \
    H x, y; \
    H##2() = default; \
    constexpr H##2(H x, H y) : x(x), y(y) {} \
    __device__ H##2(H##2_raw raw) : x(H##_raw{raw.x}), y(H##_raw{raw.y}) {} \
    __device__ operator H##2_raw() const { return __builtin_bit_cast(H##2_raw, *this); } \
  }; \
  __OPERATOR(H, +, add) __OPERATOR(H, -, sub) __OPERATOR(H, *, mul) __OPERATOR(H, /, div) \
  __COMPARISON(H, ==, eq) __COMPARISON(H, !=, ne) __COMPARISON(H, <, lt) \
  __COMPARISON(H, <=, le) __COMPARISON(H, >, gt) __COMPARISON(H, >=, ge) \
  __FUNCTION(H, __hneg, __hneg2, -) __FUNCTION(H, __habs, __habs2, fabsf) \
  __FUNCTION(H, hrcp, h2rcp, 1 /) __FUNCTION(H, hexp10, h2exp10, __TEN_TO) \
  __MATH(H, exp) __MATH(H, exp2) __MATH(H, log) __MATH(H, log2) __MATH(H, log10) \
  __MATH(H, sqrt) __MATH(H, rsqrt) __MATH(H, sin) __MATH(H, cos) __MATH(H, tanh) \
  __MATH(H, floor) __MATH(H, ceil) __MATH(H, trunc) __MATH(H, rint) \
  __PAIRWISE(H, __hmax, fmaxf) __PAIRWISE(H, __hmin, fminf) \
  __WHOLE(H, h, int, int) __WHOLE(H, h, unsigned, uint) __WHOLE(H, h, long long, ll) \
  __WHOLE(H, h, unsigned long long, ull) \
  __device__ inline H __short2##h##_rn(short n) { return n; } \
  __device__ inline H __ushort2##h##_rn(unsigned short n) { return n; } \
  __device__ inline bool operator==(H##2 a, H##2 b) { return a.x == b.x && a.y == b.y; } \
  __device__ inline bool operator!=(H##2 a, H##2 b) { return a.x != b.x && a.y != b.y; } \
  __device__ inline H operator+(H a) { return a; } \
  __device__ inline H& operator++(H& a) { return a += 1; } \
  __device__ inline H& operator--(H& a) { return a -= 1; } \
  __device__ inline H operator++(H& a, int) { const H old = a; return ++a, old; } \
  __device__ inline H operator--(H& a, int) { const H old = a; return --a, old; } \
  __device__ inline H operator-(H a) { return __hneg(a); } \
  __device__ inline H##2 operator-(H##2 a) { return __hneg2(a); } \
  __device__ inline H##2 __h2div(H##2 a, H##2 b) { return a / b; } \
  __device__ inline H __hfma(H a, H b, H c) { return fmaf(a, b, c); } \
  __device__ inline H##2 __hfma2(H##2 a, H##2 b, H##2 c) { \
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; \
  } \
  __device__ inline bool __hisnan(H a) { return a != a; } \
  __device__ inline int __hisinf(H a) { return isinf(float(a)) ? (float(a) < 0 ? -1 : 1) : 0; } \
  constexpr H __float2##h(float x) { return x; } \
  constexpr H __float2##h##_rn(float x) { return x; } \
  constexpr H __double2##h(double x) { return x; } \
  constexpr float __##h##2float(H a) { return a; } \
  constexpr H##2 __float2##h##2_rn(float x) { return {x, x}; } \
  constexpr H##2 __floats2##h##2_rn(float x, float y) { return {x, y}; } \
  constexpr H##2 __float22##h##2_rn(float2 v) { return {v.x, v.y}; } \
  constexpr float2 __##h##22float2(H##2 a) { return {float(a.x), float(a.y)}; } \
  constexpr H##2 __##h##2##h##2(H a) { return {a, a}; } \
  constexpr H##2 __halves2##h##2(H a, H b) { return {a, b}; } \
  constexpr H##2 make_##h##2(H a, H b) { return {a, b}; } \
  constexpr H __low2##h(H##2 a) { return a.x; } \
  constexpr H __high2##h(H##2 a) { return a.y; } \
  constexpr float __low2float(H##2 a) { return a.x; } \
  constexpr float __high2float(H##2 a) { return a.y; } \
  constexpr H##2 __low2##h##2(H##2 a) { return {a.x, a.x}; } \
  constexpr H##2 __high2##h##2(H##2 a) { return {a.y, a.y}; } \
  constexpr H##2 __lows2##h##2(H##2 a, H##2 b) { return {a.x, b.x}; } \
  constexpr H##2 __highs2##h##2(H##2 a, H##2 b) { return {a.y, b.y}; } \
  constexpr H##2 __lowhigh2highlow(H##2 a) { return {a.y, a.x}; } \
  __device__ inline short __##h##_as_short(H a) { return __builtin_bit_cast(short, a); } \
  __device__ inline unsigned short __##h##_as_ushort(H a) { return __##h##_as_short(a); } \
  __device__ inline H __short_as_##h(short n) { return __builtin_bit_cast(H, n); } \
  __device__ inline H __ushort_as_##h(unsigned short n) { return __builtin_bit_cast(H, n); } \
  __device__ H atomicAdd(H*, H) __IS("atomic:add"); \
  __device__ H##2 atomicAdd(H##2*, H##2) __IS("atomic:add");
