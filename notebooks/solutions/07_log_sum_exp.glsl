#pragma signature X[R, C] -> [R]

void main() {
  int r = getOutputCoords();
  // With the largest value taken out, no term is above 1 and one is exactly 1.
  float largest = getX(r, 0);
  for (int c = 1; c < C; c++) largest = max(largest, getX(r, c));
  float total = 0.0;
  for (int c = 0; c < C; c++) total += exp(getX(r, c) - largest);
  setOutput(largest + log(total));
}
