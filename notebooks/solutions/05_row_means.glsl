#pragma signature X[R, C] -> [R]

void main() {
  int r = getOutputCoords();
  float total = 0.0;
  for (int c = 0; c < C; c++) total += getX(r, c);
  setOutput(total / float(C));
}
