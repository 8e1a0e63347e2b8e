// The textbook matrix product: a row of A times a column of B.
#pragma signature A[M, K], B[K, N] -> [M, N]

void main() {
  ivec2 at = getOutputCoords();
  float total = 0.0;
  for (int k = 0; k < K; k++) total += getA(at.x, k) * getB(k, at.y);
  setOutput(total);
}
