// RMS normalisation: each row is divided by its root mean square, then scaled by learned weights.
#pragma signature X[..., C], Weight[C] -> [..., C]
uniform float epsilon = 1e-5;  // range(0, 1)

void main() {
  float squares = 0.0;
  for (int c = 0; c < C; c++) squares += getX(c) * getX(c);
  float rms = sqrt(squares / float(C) + epsilon);

  int at = getOutputCoords();
  setOutput(getX(at) / rms * getWeight(at));
}
