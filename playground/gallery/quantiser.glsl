// Rounds to the nearest multiple of Step that a signed int of so many bits can count.
// Rounding has a slope of 0, so the gradient passes straight through it, and Step can be learned.
#pragma signature X[..., C], Step[] -> [..., C]
uniform int bits = 4;  // range(1, 8)

float roundStraightThrough(float x) {
  return stopGradient(roundEven(x)) + (x - stopGradient(x));
}

void main() {
  float limit = exp2(float(bits - 1));
  float steps = clamp(getXAtOutCoords() / getStep(), -limit, limit - 1.0);
  setOutput(getStep() * roundStraightThrough(steps));
}

// example: Step = range(0.2, 0.4)
