const float INFINITY = uintBitsToFloat(0x7f800000u);

// A shader cannot raise an error, so an element that goes out of range becomes NaN.
bool failed = false;

float fail() {
  failed = true;
  return 0.0;
}

int checkedIndex(int index, int count) {
  if (index < 0 || index >= count) failed = true;
  return clamp(index, 0, count - 1);
}

bool isNaN(float x) {
  return (floatBitsToUint(x) & 0x7fffffffu) > 0x7f800000u;
}

uint quotientOf(uint a, uint b) {
  return b == 0u ? 0u : a / max(b, 1u);
}
int quotientOf(int a, int b) {
  int size = int(quotientOf(uint(abs(a)), uint(abs(b))));
  return (a < 0) == (b < 0) ? size : -size;
}

uint remainderOf(uint a, uint b) {
  return b == 0u ? 0u : a - b * quotientOf(a, b);
}
int remainderOf(int a, int b) {
  return b == 0 ? 0 : a - b * quotientOf(a, b);
}

int intOf(float x) {
  if (isNaN(x)) return 0;
  return x >= 2147483648.0 ? 2147483647 : int(max(x, -2147483648.0));
}

uint uintOf(float x) {
  if (isNaN(x)) return 0u;
  return x >= 4294967296.0 ? 4294967295u : uint(max(x, 0.0));
}

int bitsOf(float x) {
  return isNaN(x) ? 0x7fc00000 : floatBitsToInt(x);
}

float minOf(float a, float b) {
  return isNaN(a) || (a < b && !isNaN(b)) ? a : b;
}

float maxOf(float a, float b) {
  return isNaN(a) || (a > b && !isNaN(b)) ? a : b;
}

float signOf(float x) {
  return isNaN(x) ? x : sign(x);
}

float sqrtOf(float x) {
  return x < 0.0 ? NAN : sqrt(x);
}

float log2Of(float x) {
  if (isNaN(x) || x < 0.0) return NAN;
  return x == 0.0 ? -INFINITY : x == INFINITY ? x : log2(x);
}

// Near 1, the built-in log is only good to an absolute error.
float log1pOf(float x) {
  if (isNaN(x) || abs(x) > 0.3) return 0.69314718 * log2Of(1.0 + x);
  float s = x / (2.0 + x), t = s * s;
  return 2.0 * s * (1.0 + t * (1.0 / 3.0 + t * (0.2 + t * (1.0 / 7.0 + t / 9.0))));
}

float logOf(float x) {
  return abs(x - 1.0) < 0.3 ? log1pOf(x - 1.0) : 0.69314718 * log2Of(x);
}

float exp2Of(float x) {
  return isNaN(x) ? x : x >= 128.0 ? INFINITY : x < -127.0 ? 0.0 : exp2(x);
}

float expOf(float x) {
  return exp2Of(1.44269504 * x);
}

float expm1Of(float x) {
  if (isNaN(x) || abs(x) > 0.5) return expOf(x) - 1.0;
  float series = 1.0;
  for (int n = 8; n > 1; n--) series = 1.0 + series * x / float(n);
  return x * series;
}

// Small whole powers are multiplied out, so that they are exact where they can be.
float powOf(float x, float y) {
  if (y == 0.0 || x == 1.0 || (x == -1.0 && abs(y) == INFINITY)) return 1.0;
  if (isNaN(x) || isNaN(y)) return NAN;
  bool isWhole = y == floor(y);
  if (isWhole && abs(y) <= 64.0) {
    float product = 1.0;
    for (int n = int(abs(y)); n > 0; n >>= 1) {
      if ((n & 1) == 1) product *= x;
      x *= x;
    }
    return y < 0.0 ? 1.0 / product : product;
  }
  if (x < 0.0 && x != -INFINITY && !isWhole) return NAN;
  float size = exp2Of(y * 1.44269504 * logOf(abs(x)));
  return x < 0.0 && isWhole && fract(0.5 * y) == 0.5 ? -size : size;
}

// The built-in sin and cos may be off by 2^-11, so these sum their series within half a turn.
float withinHalfATurn(float x) {
  float turns = roundEven(x * 0.159154943);
  return x - turns * 6.28125 - turns * 1.93530718e-3;
}

float sinOf(float x) {
  x = withinHalfATurn(x);
  if (abs(x) > 1.57079633) x = sign(x) * 3.140625 - x + sign(x) * 9.67653590e-4;
  float series = 1.0;
  for (int n = 13; n > 1; n -= 2) series = 1.0 - series * x * x / float(n * (n - 1));
  return x * series;
}

float cosOf(float x) {
  return x == 0.0 ? 1.0 : sinOf(1.5703125 - abs(withinHalfATurn(x)) + 4.83826795e-4);
}

float tanOf(float x) {
  return sinOf(x) / cosOf(x);
}

float atan2Of(float y, float x) {
  if (isNaN(x) || isNaN(y)) return NAN;
  float a = abs(x), b = abs(y);
  float angle = b == 0.0 ? 0.0 : a == b ? 0.78539816 : a > b ? atan(b / a) : 1.57079633 - atan(a / b);
  if (floatBitsToInt(x) < 0) angle = 3.14159265 - angle;
  return floatBitsToInt(y) < 0 ? -angle : angle;
}

float atanOf(float x) {
  return atan2Of(x, 1.0);
}

float asinOf(float x) {
  return atan2Of(x, sqrtOf((1.0 - x) * (1.0 + x)));
}

float acosOf(float x) {
  return atan2Of(sqrtOf((1.0 - x) * (1.0 + x)), x);
}

float coshOf(float x) {
  float root = expOf(0.5 * abs(x));
  return 0.5 * root * root + 0.5 / root / root;
}

float sinhOf(float x) {
  return abs(x) > 9.0 ? sign(x) * coshOf(x) : 0.5 * (expm1Of(x) - expm1Of(-x));
}

float tanhOf(float x) {
  if (abs(x) > 10.0) return sign(x);
  float grown = expm1Of(2.0 * x);
  return grown / (grown + 2.0);
}

float asinhOf(float x) {
  float a = abs(x);
  if (a > 4096.0) return sign(x) * (logOf(a) + 0.69314718);
  return signOf(x) * log1pOf(a + a * a / (1.0 + sqrt(1.0 + a * a)));
}

float acoshOf(float x) {
  if (x > 4096.0) return logOf(x) + 0.69314718;
  return x < 1.0 ? NAN : log1pOf(x - 1.0 + sqrt((x - 1.0) * (x + 1.0)));
}

float atanhOf(float x) {
  return 0.5 * (log1pOf(x) - log1pOf(-x));
}

// The Taylor series near zero, and elsewhere formula 7.1.26 of Abramowitz and Stegun.
float erfOf(float x) {
  if (abs(x) < 0.75) {
    float series = 0.0;
    for (int n = 8; n >= 0; n--) series = 1.0 / float(2 * n + 1) - series * x * x / float(n + 1);
    return 1.12837917 * x * series;
  }
  float t = 1.0 / (1.0 + 0.3275911 * abs(x));
  float tail = 1.421413741 + t * (-1.453152027 + t * 1.061405429);
  return signOf(x) * (1.0 - t * (0.254829592 + t * (-0.284496736 + t * tail)) * expOf(-x * x));
}

// exp(-x^2 + a little) / (1 + x), with the polynomial that the CPU has.
float erfcOf(float x) {
  float a = minOf(abs(x), 10.1), t = a / (a + 2.0);
  float series = -0.23394972 + t * (0.18019068 + t * (-0.456406 + t * (0.45321655 - t * 0.14216077)));
  series = 0.4941804 + t * (-0.05288671 + t * (0.24534634 + t * series));
  float tail = expOf(t * (-0.25675923 + t * (-0.80319744 + t * series)) - a * a) / (1.0 + a);
  return x < 0.0 ? 2.0 - tail : tail;
}

float sigmoidOf(float x) {
  float small = expOf(-abs(x));
  return (x < 0.0 ? small : 1.0) / (1.0 + small);
}

// The sum of two 64-bit ints. Each has its low word first.
uvec2 wideSum(uvec2 a, uvec2 b) {
  return a + b + uvec2(0u, a.x + b.x < a.x);
}

uvec2 wideNegation(uvec2 a) {
  return wideSum(~a, uvec2(1u, 0u));
}

// For an int below 2^63. The lowest bit is set if any that is shifted out was.
uvec2 stickyShift(uvec2 a, int by) {
  if (by >= 32) {
    a = uvec2(a.y | uint(a.x != 0u), 0u);
    by = min(by - 32, 31);
  }
  if (by <= 0) return a;
  return uvec2(a.x >> by | a.y << 32 - by | uint(a.x << 32 - by != 0u), a.y >> by);
}

// The 24 bits for which a finite x, not zero, has the size bits * 2^exponent.
uint significand(float x, out int exponent) {
  uint bits = floatBitsToUint(x) & 0x7fffffffu;
  exponent = max(int(bits >> 23), 1) - 150;
  if (bits >= 0x800000u) return bits & 0x7fffffu | 0x800000u;
  for (; bits < 0x800000u && bits != 0u; bits <<= 1) exponent--;
  return bits;
}

// GLSL ES has no fma, and a shader's compiler may undo any trick in floats, so this works in ints.
float fmaOf(float a, float b, float c) {
  uvec3 bits = floatBitsToUint(vec3(a, b, c)), sizes = bits & 0x7fffffffu;
  if (max(sizes.x, sizes.y) >= 0x7f800000u || min(sizes.x, sizes.y) == 0u) return a * b + c;
  if (sizes.z == 0u) return a * b;
  if (sizes.z >= 0x7f800000u) return c;
  int ofA, ofB, ofC;
  uint p = significand(a, ofA) << 7, q = significand(b, ofB) << 7;
  uvec2 addend = uvec2(0u, significand(c, ofC) << 5);
  uint middle = (p >> 16) * (q & 0xffffu) + (p & 0xffffu) * (q >> 16);
  uvec2 product = wideSum(
      uvec2((p & 0xffffu) * (q & 0xffffu), (p >> 16) * (q >> 16)), uvec2(middle << 16, middle >> 16));
  int exponent = max(ofA + ofB - 14, ofC - 37);
  product = stickyShift(product, exponent - (ofA + ofB - 14));
  addend = stickyShift(addend, exponent - (ofC - 37));
  uint signBit = (bits.x ^ bits.y) & 0x80000000u;
  uvec2 total = wideSum(product, signBit == (bits.z & 0x80000000u) ? addend : wideNegation(addend));
  if (total == uvec2(0u)) return 0.0;
  if (total.y >= 0x80000000u) {
    total = wideNegation(total);
    signBit ^= 0x80000000u;
  }
  for (; total.y < 0x40000000u; total = wideSum(total, total)) exponent--;
  int biased = exponent + 62 + 127;
  uint top = stickyShift(total, 32 + max(1 - biased, 0)).x;
  uint rounded = top + 63u + (top >> 7 & 1u) >> 7;
  uint size = (uint(clamp(biased, 1, 255) - 1) << 23) + rounded;
  return uintBitsToFloat(signBit | min(size, 0x7f800000u));
}

// Threefry-2x32, with 20 rounds.
uvec2 threefry(uvec2 key, uvec2 words) {
  const int rotations[8] = int[8](13, 15, 26, 6, 17, 29, 16, 24);
  uvec3 keys = uvec3(key, key.x ^ key.y ^ 0x1bd11bdau);
  words += key;
  for (int n = 0; n < 20; n++) {
    int by = rotations[n % 8];
    words.x += words.y;
    words.y = (words.y << by | words.y >> 32 - by) ^ words.x;
    if (n % 4 == 3) {
      keys = keys.yzx;
      words += keys.xy + uvec2(0, n / 4 + 1);
    }
  }
  return words;
}

float fractionOf(uvec2 words) {
  return float(words.x >> 8) * 5.9604644775390625e-8;
}
