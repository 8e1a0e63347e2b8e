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
