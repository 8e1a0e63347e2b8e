#pragma signature X[N] -> [N]

void main() {
  float x = getXAtOutCoords();
  setOutput(x > 0.0 ? x : 0.1 * x);
}
