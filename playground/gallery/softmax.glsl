// Softmax over the last axis. Taking off the row's largest value keeps exp from overflowing.
#pragma signature X[..., C] -> [..., C]

void main() {
  float largest = getX(0);
  for (int c = 1; c < C; c++) largest = max(largest, getX(c));
  float total = 0.0;
  for (int c = 0; c < C; c++) total += exp(getX(c) - largest);
  setOutput(exp(getXAtOutCoords() - largest) / total);
}
