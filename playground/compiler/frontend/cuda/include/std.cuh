// What kernels use of the standard library.
namespace std {
using size_t = unsigned long;
using ptrdiff_t = long;
using intptr_t = long;
using uintptr_t = unsigned long;
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
using nullptr_t = decltype(nullptr);
using ::abs, ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cbrt, ::ceil, ::copysign,
    ::cos, ::cosh, ::erf, ::erfc, ::exp, ::exp2, ::expm1, ::fabs, ::fdim, ::floor, ::fma, ::fmax,
    ::fmin, ::fmod, ::hypot, ::isfinite, ::isinf, ::isnan, ::ldexp, ::llrint, ::llround, ::log,
    ::log10, ::log1p, ::log2, ::lrint, ::lround, ::memcpy, ::memset, ::modf, ::nearbyint, ::pow,
    ::printf, ::rint, ::round, ::signbit, ::sin, ::sinh, ::sqrt, ::tan, ::tanh, ::trunc,
    ::frexp, ::lgamma, ::remainder, ::tgamma, ::labs, ::llabs, ::scalbn, ::logb;
using ::acosf, ::asinf, ::atan2f, ::atanf, ::cbrtf, ::ceilf, ::copysignf, ::cosf, ::coshf, ::erfcf,
    ::erff, ::exp2f, ::expf, ::expm1f, ::fabsf, ::floorf, ::fmaf, ::fmaxf, ::fminf, ::fmodf, ::hypotf,
    ::log10f, ::log1pf, ::log2f, ::logf, ::nearbyintf, ::powf, ::rintf, ::roundf, ::sinf, ::sinhf,
    ::sqrtf, ::tanf, ::tanhf, ::truncf;

template <class T> constexpr T min(T a, T b) { return b < a ? b : a; }
template <class T> constexpr T max(T a, T b) { return a < b ? b : a; }
template <class T> constexpr T clamp(T x, T low, T high) { return x < low ? low : high < x ? high : x; }
template <class T> constexpr void swap(T& a, T& b) {
  const T first = a;
  a = b;
  b = first;
}

template <class T, T x> struct integral_constant {
  static constexpr T value = x;
  using value_type = T;
  constexpr operator T() const { return x; }
  constexpr T operator()() const { return x; }
};
template <bool x> using bool_constant = integral_constant<bool, x>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
#define __TRAIT(name) \
  template <class T> struct is_##name : bool_constant<__is_##name(T)> {}; \
  template <class T> constexpr bool is_##name##_v = __is_##name(T);
__TRAIT(integral) __TRAIT(floating_point) __TRAIT(arithmetic) __TRAIT(signed) __TRAIT(unsigned)
__TRAIT(pointer) __TRAIT(const) __TRAIT(void) __TRAIT(trivially_copyable)
__TRAIT(enum) __TRAIT(class) __TRAIT(reference) __TRAIT(array)
#define __RELATION(name) \
  template <class T, class U> struct is_##name : bool_constant<__is_##name(T, U)> {}; \
  template <class T, class U> constexpr bool is_##name##_v = __is_##name(T, U);
__RELATION(same) __RELATION(convertible) __RELATION(base_of)
#define __TRANSFORM(name, builtin) \
  template <class T> struct name { using type = builtin(T); }; \
  template <class T> using name##_t = typename name<T>::type;
__TRANSFORM(remove_reference, __remove_reference_t) __TRANSFORM(remove_cv, __remove_cv)
__TRANSFORM(remove_const, __remove_const) __TRANSFORM(remove_pointer, __remove_pointer)
__TRANSFORM(decay, __decay) __TRANSFORM(make_unsigned, __make_unsigned)
__TRANSFORM(make_signed, __make_signed)
template <bool holds, class T = void> struct enable_if : __only_if<holds, T> {};
template <bool holds, class T = void> using enable_if_t = typename enable_if<holds, T>::type;
template <bool, class T, class U> struct conditional { using type = T; };
template <class T, class U> struct conditional<false, T, U> { using type = U; };
template <bool holds, class T, class U> using conditional_t = typename conditional<holds, T, U>::type;
template <class...> using void_t = void;
template <class T, T... items> struct integer_sequence {
  static constexpr size_t size() { return sizeof...(items); }
};
template <class T, T n> using make_integer_sequence = __make_integer_seq<integer_sequence, T, n>;
template <size_t... items> using index_sequence = integer_sequence<size_t, items...>;
template <size_t n> using make_index_sequence = make_integer_sequence<size_t, n>;
template <class T> T&& declval();
template <class T> constexpr remove_reference_t<T>&& move(T&& x) { return (remove_reference_t<T>&&)x; }
template <class T> constexpr T&& forward(remove_reference_t<T>& x) { return (T&&)x; }
template <class T, class U> __device__ T bit_cast(const U& x) { return __builtin_bit_cast(T, x); }

template <class T, class U> struct pair { T first; U second; };
template <class T, class U> constexpr pair<T, U> make_pair(T a, U b) { return {a, b}; }
template <class T, unsigned long n> struct array {
  T __items[n];
  constexpr T& operator[](unsigned long i) { return __items[i]; }
  constexpr const T& operator[](unsigned long i) const { return __items[i]; }
  constexpr T* data() { return __items; }
  constexpr const T* data() const { return __items; }
  constexpr T* begin() { return __items; }
  constexpr const T* begin() const { return __items; }
  constexpr T* end() { return __items + n; }
  constexpr const T* end() const { return __items + n; }
  constexpr void fill(T x) { for (T& item : __items) item = x; }
  static constexpr unsigned long size() { return n; }
};

template <class T> struct numeric_limits {
  static_assert(__is_integral(T), "numeric_limits is supported for integers, float and double");
  static constexpr bool is_integer = true, is_signed = T(-1) < T(0), has_infinity = false;
  static constexpr int digits = __is_same(T, bool) ? 1 : 8 * sizeof(T) - is_signed;
  static constexpr T max() { return ~0ul >> 64 - digits; }
  static constexpr T min() { return is_signed ? -max() - 1 : 0; }
  static constexpr T lowest() { return min(); }
  static constexpr T infinity() { return 0; }
  static constexpr T epsilon() { return 0; }
};
#define __LIMITS(T, prefix) \
  template <> struct numeric_limits<T> { \
    static constexpr bool is_integer = false, is_signed = true, has_infinity = true; \
    static constexpr int digits = __##prefix##_MANT_DIG__; \
    static constexpr T max() { return prefix##_MAX; } \
    static constexpr T min() { return prefix##_MIN; } \
    static constexpr T lowest() { return -prefix##_MAX; } \
    static constexpr T epsilon() { return prefix##_EPSILON; } \
    static constexpr T denorm_min() { return __##prefix##_DENORM_MIN__; } \
    static constexpr T infinity() { return INFINITY; } \
    static constexpr T quiet_NaN() { return NAN; } \
  };
__LIMITS(float, FLT) __LIMITS(double, DBL)
}  // namespace std
namespace cuda { namespace std = ::std; }
