// GELU in its tanh form: a ReLU with a smooth bend.
#pragma signature X

const float SQRT_2_OVER_PI = 0.7978845608028654;

void main() {
  float x = getXAtOutCoords();
  float inner = SQRT_2_OVER_PI * (x + 0.044715 * x * x * x);
  setOutput(0.5 * x * (1.0 + tanh(inner)));
}
