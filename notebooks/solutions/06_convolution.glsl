#pragma signature X[N], W[K] -> [N]

void main() {
  int i = getOutputCoords();
  float total = 0.0;
  for (int k = 0; k < K; k++) {
    int j = i + k - K / 2;
    if (j >= 0 && j < N) total += getX(j) * getW(k);
  }
  setOutput(total);
}
