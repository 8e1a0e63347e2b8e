#pragma signature X[N] -> [N]

void main() {
  int i = getOutputCoords();
  setOutput(i > 0 ? getX(i) - getX(i - 1) : getX(i));
}
