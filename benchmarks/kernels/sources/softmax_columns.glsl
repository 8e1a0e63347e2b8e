// Softmax down the columns.
#pragma signature X[R, C]

void main() {
  int c = getOutputCoords().y;
  float m = -INFINITY, z = 0.0;
  for (int r = 0; r < R; r++) m = max(m, getX(r, c));
  for (int r = 0; r < R; r++) z += exp(getX(r, c) - m);
  setOutput(exp(getXAtOutCoords() - m) / z);
}
