// Softmax over the last axis, in other words than the gallery's.
#pragma signature X[..., C] -> [..., C]

void main() {
  float m = getX(0), z = 0.0, mine = 0.0;
  int c = 1;
  while (c < C) { m = getX(c) > m ? getX(c) : m; c++; }
  for (c = 0; c < C; c++) { float e = exp(getX(c) - m); z = z + e; if (c == getOutputCoords()) mine = e; }
  setOutput(mine / z);
}
