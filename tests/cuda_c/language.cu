// Each kernel runs as one thread, here and as g++ builds it, and both must write the same numbers.
// `x` is 0.5, 1.5, 2.5 and so on; `n` is 0, 1, 2 and so on: values that the compiler cannot know.
#define KERNEL(name) extern "C" __global__ void name(double* out, float* x, int* n)
#define SAY(...) (*out++ = double(__VA_ARGS__))

KERNEL(conversions) {
  SAY(n[1] - 2u); SAY(-n[1] < 1u); SAY(-n[7] / 2); SAY(-n[7] % 3); SAY(int(-x[2])); SAY(-n[8] >> 1);
  char c = n[10] * 20; unsigned char u = -n[3]; short s = n[7] * 10000;
  SAY(c); SAY(u); SAY(s); SAY(u + u); SAY(~u); c += 100; SAY(c); u >>= 1; SAY(u); u *= x[1]; SAY(u);
  long big = long(n[3]) << 40; SAY(big); SAY(int(big + 5)); SAY(size_t(-n[1]) >> 40);
  int i = n[7]; i *= 0.5; SAY(i); i /= 2u; SAY(i); bool b = x[0]; SAY(b); b += 2; SAY(b);
  SAY(x[1] * 0.1); SAY(x[1] * 0.1f); SAY(double(0.1f)); SAY(float(16777217 * n[1])); SAY('a' + n[1]);
  float f = 1e8f; f += 1.0; SAY(f); SAY(uint(n[5]) / 2); SAY((n[1] - 2u) / 2); SAY(1u << n[31]);
  SAY(int((n[1] - 2u) % 7)); SAY(long(n[1] - 2u)); SAY(int(size_t(n[9]) * n[9] / 2)); SAY(!x[0]);
  char word[4] = "ab"; SAY(word[n[1]]); SAY(word[2]); b = false; b |= n[2]; SAY(b);
  SAY(int((-1l * n[4]) >> 33)); SAY((unsigned short)(-n[1])); SAY(sizeof(float4) + alignof(float2));
}

__device__ int bump(int& i) { return ++i; }
KERNEL(order) {
  int i = n[1], a[4] = {i, i++, bump(i), i};
  for (int v : a) SAY(v);
  i = 0; a[i++] = i; SAY(a[0]); SAY(i++ && i++); SAY(i); SAY(n[0] && bump(i)); SAY(n[1] || bump(i)); SAY(i);
  SAY((i += 2, i * 3)); (n[1] ? i : a[1]) = 9; SAY(i); ++++i; SAY(i); SAY(i--); SAY(--i);
  int j = i = n[4]; SAY(i + j); (i = 3) += 4; SAY(i); SAY(n[0] ? x[1000] : x[1]);
  float2 v = {x[0], x[1]}; v = {v.y, v.x}; SAY(v.x); SAY(v.y); x[n[2]++] += 1; SAY(x[2]); SAY(n[2]);
  int& same{i}; same++; SAY(i); SAY(i = i + 1); SAY(x[3]++); SAY(x[3]); SAY(({ int t = i; t * 2; }));
}

__device__ int first_over(const float* p, float limit) {
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) {
      if (j == 1) continue;
      if (p[4 * i + j] > limit) return 4 * i + j;
    }
  return -1;
}
__device__ int classify(int v) {
  int r = 0;
  switch (v) {
    case 0: return 10;
    case 1: r += 1;
    case 2: case 3: r += 2; if (v == 3) break; r += 4; break;
    default: r = 100;
    case 7: { int t = r; r = t + 7; }
  }
  if (r > 50) { if (v == 5) return 5; r++; }
  return r;
}
#define TWICE(statement) do { statement; if (n[0]) break; statement; } while (0)
#define UP_TO(i, end) for (; i < end; i++)
KERNEL(control) {
  SAY(first_over(x, 5)); SAY(first_over(x, 99));
  for (int i = 0; i < 9; i++) SAY(classify(n[i]));
  int s = 0, i = 0;
  do { if (++i == 2) continue; if (i == 5) break; s += i; } while (n[i] < 9);
  SAY(s); TWICE(s++); SAY(s); UP_TO(i, 8) s += i; SAY(s);
  for (i = 0; n[i] < 6; i += n[2]) { switch (i) { case 2: continue; default: s++; } s *= 2; }
  SAY(s); SAY(i);
  for (int a = 0, b = 5; a < b; a++, b--) s += a * b;
  for (i = 0;; ) if (++i > 3) break;
  for (; i < 6; ) i++;
  for (;; i++) if (i > 8) break;
  while (int left = 12 - i) i += left > 1 ? 2 : 1;
  for (int k = 0; int left = 3 - k; k++) s += left;
  if (int t = n[3]; t > 2) s += t; else s -= t;
  if (i++; i > 2) s += 1;
  if (int t = n[0]) s = t; else if (n[1]) s++;
  if (n[1]) s++; else s--;
  switch (int t = n[2]) { int u; case 1: u = 1; s += u; break; case 2: u = 5; s += u; }
  switch (3) { case 1: s = 0; case 3: s++; case 4: s++; break; case 5: s = 0; }
  SAY(s); SAY(i);
  if (n[1]) return;
  SAY(1);
}

__device__ float* larger(float* a, float* b) { if (*a > *b) return a; return b; }
__device__ float& item(float4& v, int i) { return reinterpret_cast<float*>(&v)[i]; }
__device__ float total(const float v[], int count) { float s = 0; while (count--) s += *v++; return s; }
template <int N> __device__ void fill(float (&v)[N], float with) { for (auto& e : v) e = with++; }
KERNEL(pointers) {
  float a[4], b[2][3] = {{1, 2}, {3}}, c = 7, *p = a, *q = x;
  fill(a, 10);
  for (int i = 0; i < 3; i++) { SAY(p[i]); float* t = p; p = q; q = t; }
  *larger(&c, x + 2) = 1; SAY(c); *larger(&c, x + 2) = 2; SAY(x[2]); SAY(b[n[1]][n[0]]); SAY(b[0][2]);
  float4 v = make_float4(1, 2, 3, 4); item(v, n[2]) = 9; SAY(v.z); SAY(total(x, 4)); SAY(total(b[0], 3));
  float* end = x + n[6];
  for (float* r = x; r < end; r += 2) SAY(end - r);
  float* none = nullptr; SAY(!none); if (n[1]) none = x; SAY(none != NULL); SAY(none == x); SAY(none == a);
  float* both[2] = {a, x}; SAY(both[n[1]][1]); both[n[0]][1] = 5; SAY(a[1]);
  float(*rows)[4] = (float(*)[4])x; SAY(rows[n[2]][1]); SAY(2[x]); SAY((end - 1)[-1]); SAY(*(end - 2u));
  SAY(*(float*)((char*)x + 4 * n[3])); SAY(size_t(x + 1) % 16); SAY(end[size_t(-n[1])]);
  SAY(*(float*)((uintptr_t(x + n[1]) + 15) & ~uintptr_t(15)));
  float** handle = &p; *handle = x + 5; SAY(*p); const float& r = n[3]; SAY(r); void* raw = x; SAY(((float*)raw)[3]);
  float* late; if (n[1]) late = x + 1; else late = a; SAY(*late); volatile float* w = x; w[0] = 3; SAY(w[0]);
}

struct Vec {
  float x = 1, y = x + 1;
  __device__ Vec() {}
  __device__ Vec(float a, float b = 5) : x(a), y(b) {}
  __device__ explicit Vec(int k) : Vec(k, k) { y *= 2; }
  __device__ Vec operator+(const Vec& o) const { return {x + o.x, y + o.y}; }
  __device__ Vec& operator*=(float k) { x *= k; this->y *= k; return *this; }
  __device__ float& operator[](int i) { return i ? y : x; }
  __device__ explicit operator bool() const { return x > 0; }
  static __device__ Vec unit() { return Vec(1.f, 0.f); }
  static constexpr int size = 2;
};
struct Empty {};
struct Base : Empty { int id = 3; __device__ int twice() const { return 2 * id; } };
struct Other { char tag; };
struct Derived : Other, Base { Vec v; __device__ Derived(int i) : v(i) { id += i; tag = 1; } };
template <class T, int N> struct Rows {
  T* data; int strides[N];
  __device__ T& at(int i, int j) const { return data[i * strides[0] + j * strides[N - 1]]; }
};
struct Best { float value; int index; };
struct Alias { float& to; };
struct Counted { int copies = 0; Counted() = default; __device__ Counted(const Counted& o) : copies(o.copies + 1) {} };
__device__ Best better(Best a, Best b) { return a.value > b.value ? a : b; }
KERNEL(structs) {
  Vec a, b(x[1]), c(n[3]), list[2], given[3] = {{1.f, 2.f}, Vec(x[2])};
  SAY(a.y); SAY(b.y); SAY(c.y); SAY(list[n[1]].y); SAY(given[0].y); SAY(given[1].x); SAY(given[2].y);
  (a *= 2) *= 3; a = a + b + Vec::unit(); a[n[1]] += 1; SAY(a.x); SAY(a.y); SAY(a ? a.size : 0);
  Derived d(n[2]); Base* base = &d; SAY(d.twice()); SAY(base->id); SAY(static_cast<Derived*>(base)->v.y);
  Base sliced = d; SAY(sliced.id); SAY(Base{}.id); SAY(Base().id);
  Rows<float, 2> rows{x, {4, 1}}; rows.at(1, 2) = 8; SAY(x[6]); SAY(rows.strides[n[0]]);
  Best heap[3] = {1, 2, {x[3], 4}}; heap[n[2]] = better(heap[0], heap[n[1]]); SAY(heap[2].value); SAY(heap[2].index);
  auto [value, index] = heap[1]; SAY(value + index); Best named = {.value = 2, .index = 5}; SAY(named.index);
  Best* kept = (Best*)x; kept[4] = named; SAY(kept[4].index); SAY(x[8]);
  Alias alias{x[1]}; alias.to = 4; SAY(x[1]); Counted one, two = one; SAY(two.copies);
  struct { int a; struct { float b; }; } local = {1, {2}}; SAY(local.b); int zero{}, five{5}; SAY(zero + five + int());
}

union Word { float f; int i; unsigned char bytes[4]; };
struct alignas(16) Packed { float items[4]; };
KERNEL(bytes) {
  Word w; w.i = -n[1]; SAY(w.i); w.f = x[1]; SAY(w.i); SAY(w.bytes[n[3]]); w.bytes[3] = 0x40; SAY(w.f);
  float y = x[3]; int i = *(int*)&y; i = 0x5f3759df - (i >> 1); y = *(float*)&i; SAY(y);
  SAY(reinterpret_cast<unsigned&>(x[2])); (int&)y ^= 1 << 31; SAY(y); SAY(__builtin_bit_cast(int, x[0]));
  int4 raw = *(int4*)x; Packed p; memcpy(&p, &raw, sizeof p); SAY(p.items[n[2]]); ((int4*)x)[1] = raw; SAY(x[5]);
  n[4] = -1; float4 carried = ((float4*)n)[1]; SAY(((int*)&carried)[0]); SAY(((signed char*)&carried)[n[2]]);
  int2 pair = ((int2*)x)[1]; SAY(pair.x + pair.y); float all[8]; *(float4*)(all + 4) = *(float4*)x; SAY(all[n[6]]);
  unsigned word = 0x01020304 * n[1]; char4 four = *(char4*)&word; SAY(four.y); ((short*)&word)[1] = -2; SAY(word);
  double d = x[1]; SAY(((int*)&d)[1]); long both; ((int*)&both)[0] = n[1]; ((int*)&both)[1] = n[2]; SAY(both);
  memset(all, 0, sizeof all); SAY(all[5]); ((int4*)x)[2] = n[1] ? make_int4(0, 0, 0, 0) : raw; SAY(x[9]);
  int4 again; for (int k = 0; k < 2; k++) { again = ((int4*)x)[k]; SAY(((float*)&again)[k]); }
}

namespace outer { namespace inner { constexpr int base = 3; constexpr float third = 1.f / 3; } }
enum Plain { A, B = 5, C };
enum class Small : unsigned char { X = 200, Y };
constexpr int log2_of(int v) { assert(v > 0); return v < 2 ? 0 : 1 + log2_of(v / 2); }
template <int N> __device__ float power(float v) { if constexpr (N == 0) return 1; else return v * power<N - 1>(v); }
template <class... T> __device__ auto sum_of(T... v) { return (v + ... + sizeof...(v)); }
template <class T> struct Traits { static constexpr T one = 1; };
template <class T> __device__ T pick(T v, T other = T(2)) { return v + other; }
template <> __device__ int pick<int>(int v, int) { return -v; }
__device__ float halve(float v) { return v / 2; }
__device__ float square(float v) { return v * v; }
template <float (*f)(float)> __device__ float through(float v) { return f(v); }
template <class F> __device__ float apply_twice(F f, float v) { return f(f(v)); }
__device__ auto adder(float k) { return [k](float v) { return v + k; }; }
__constant__ float table[4] = {1, 2.f / 3, -3};
constexpr Best champion = {2.5f, 7};
__device__ int calls = 4;
KERNEL(templates) {
  using namespace outer; SAY(inner::base); SAY(inner::third); SAY(C + n[1]); SAY(int(Small::Y)); SAY(Small(n[1]) < Small::X);
  float sized[log2_of(16)]; SAY(sizeof sized); SAY(log2_of(64)); SAY(power<3>(x[1])); SAY(sum_of(1, x[0], 2.0));
  SAY(Traits<float>::one); SAY(pick(x[1])); SAY(pick(n[2])); SAY(through<halve>(x[1])); SAY(apply_twice(square, x[1]));
  float (*f)(float) = n[1] ? square : halve; SAY(f(3)); SAY(table[n[1]]); SAY(table[3]); SAY(champion.index); SAY(++calls);
  float k = x[1]; int count = 0; const int step = 2;
  auto scaled = [=, &count, more = k + 1](auto v) { count += step; return v * k + more; };
  k = 100; SAY(scaled(2)); SAY(apply_twice(scaled, 1)); SAY(count); [&] { k++; }(); SAY(k);
  auto one = adder(1), two = adder(2); SAY(one(two(0))); static const int primes[] = {2, 3, 5}; SAY(primes[n[2]]);
}

KERNEL(library) {
  SAY(std::min(x[1], x[2])); SAY(std::max(n[1], 3)); SAY(std::clamp(n[9], 0, 4)); std::swap(x[0], x[1]); SAY(x[0]);
  SAY(std::numeric_limits<float>::lowest()); SAY(std::numeric_limits<short>::min()); SAY(std::numeric_limits<size_t>::max());
  SAY(-INFINITY); SAY(FLT_MAX); SAY(FLT_EPSILON); SAY(M_PI); SAY(INT_MIN); SAY(std::isnan(NAN * x[0])); SAY(std::isinf(1 / (x[0] * n[0])));
  SAY(fmaxf(NAN, x[2])); SAY(roundf(x[2])); SAY(rintf(x[2])); SAY(fmodf(-x[7], 2)); SAY(sqrt(n[2])); SAY(std::abs(-n[3]));
  SAY(std::pow(n[2], 3)); SAY(ldexpf(x[2], n[4])); SAY(hypotf(3e30f * n[1], 4e30f) > 4.9e30f); SAY(lroundf(-x[2])); SAY(copysignf(2, -x[2]));
  SAY(std::is_same_v<float, decltype(x[0] + 1)>); std::array<int, 3> three = {1, 2, 3}; SAY(three[n[2]]); SAY(std::signbit(-0.f * x[2]));
}

struct Span { float* data; int count; };
struct Heap { float values[3]; int indices[3]; int size; };
struct Tail { int a; char b; __device__ Tail() : a(1), b(2) {} };
struct Inside : Tail { char c = 3; };
__device__ void set(volatile float& to, float v) { to = v; }
__device__ const float& smaller(const float& a, const float& b) { return a < b ? a : b; }
__device__ float2 turned(float2 v, int times) { for (;;) { if (!times--) return v; v = {-v.y, v.x}; } }
__device__ int early(int v, int& steps) {
  do { steps++; if (v == 1) break; if (v == 2) return 20; while (v > 3) { if (--v == 5) return 50; } steps++; } while (0);
  return v;
}
__device__ void rows_of(float m[][2], float v[2]) { m++; v = m[0]; v[1] = m[-1][1] + 1; }
KERNEL(corners) {
  Span s{}; SAY(!s.data); float* two[2] = {}; SAY(!two[1]); Span t = Span(); SAY(!t.data);
  s.data = two[1] = t.data = x; SAY(!s.data); SAY(two[1][1] + t.data[2]);
  float f = 0; set(f, x[2]); SAY(f); static_cast<volatile float&>(f) = 4; SAY(f); SAY(smaller(f, x[9] * 2));
  Heap h = {}; for (int i = 0; i < 3; i++) { h.values[h.size] = x[i]; h.indices[h.size++] = -i; }
  Heap copy = h; h.values[n[1]] = 0; SAY(copy.values[n[1]]); SAY(copy.indices[2]); SAY(copy.size);
  Inside in; in.c = n[9]; static_cast<Tail&>(in) = Tail(); SAY(in.c); Tail only = in; SAY(only.b);
  SAY(turned({x[1], x[2]}, n[3]).x); int steps = 0; for (int v = 0; v < 8; v++) SAY(early(n[v], steps)); SAY(steps);
  float m[2][2] = {1, 2, 3, 4}; rows_of(m, x); SAY(m[1][1]);
  for (unsigned i = n[3]; i-- > 0;) SAY(i);
  for (int i = 0; i < 4; i++) { SAY(i < 3); if (n[i] == 1) i += 2; SAY(i < 4 && i < 3); }
  for (unsigned char c = 254; c != 1; c++) SAY(c);
  int a = 1, b = 2; a ^= b; b ^= a; a ^= b; SAY(a); int& r = n[1] ? a : b; r = 9; SAY(a);
  float* p = x; const float* q = p++; SAY(*q + *p); p += p - q; SAY(*p); float before = *p++ * 2; SAY(before + *p);
}

template <class T> struct Idle { T v; __device__ Idle(T v) : v(v) {} __device__ ~Idle() {} };
__device__ Idle<float> doubled(Idle<float> a) { return Idle<float>(2 * a.v); }
template <int... I> __device__ float gathered(float* x, std::integer_sequence<int, I...>) { return (x[I] + ...); }
__constant__ float2 zeros[2] = {};
KERNEL(idioms) {
  Idle<float> idle(x[1]), pair[2] = {idle, doubled(idle)}; SAY(doubled(x[2]).v); SAY(pair[n[1]].v);
  SAY(((Idle<int>*)n)[2].v);
  std::array<float, 3> a; a.fill(x[3]); for (float& v : a) v += *n++;
  for (auto v : a) SAY(v);
  SAY(a.end() - a.begin()); SAY(gathered(x, std::make_integer_sequence<int, 4>{})); SAY(zeros[n[-2]].y);
  SAY(std::is_convertible_v<int, float>); SAY(std::is_base_of_v<Tail, Inside>); SAY(std::is_class_v<int>);
  SAY(std::numeric_limits<float>::denorm_min()); SAY(sizeof(uint_fast16_t)); SAY(UINT64_C(1) << 40);
#pragma unroll
  float sum = 0;
  _Pragma("unroll") if (n[0]) sum = x[4];
  SAY(sum);
}
