// Layer normalisation: each row gets mean 0 and variance 1, then a learned scale and shift.
#pragma signature X[..., C], Weight[C], Bias[C] -> [..., C]
uniform float epsilon = 1e-5;  // range(0, 1)

void main() {
  float total = 0.0;
  for (int c = 0; c < C; c++) total += getX(c);
  float mean = total / float(C);

  float squares = 0.0;
  for (int c = 0; c < C; c++) {
    float deviation = getX(c) - mean;
    squares += deviation * deviation;
  }
  float variance = squares / float(C);

  int at = getOutputCoords();
  float normalised = (getX(at) - mean) / sqrt(variance + epsilon);
  setOutput(normalised * getWeight(at) + getBias(at));
}
