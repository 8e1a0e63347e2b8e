"""Kernels whose sections have work in common."""

ATTENTION = """
#pragma signature Q[..., T, D], K[..., T, D], V[..., T, D] -> O[..., T, D], Lse[..., T]
float score(int query, int key) {
  float total = 0.0;
  for (int d = 0; d < D; d++) total += getQ(query, d) * getK(key, d);
  return total * inversesqrt(float(D));
}
float largest(int query) {
  float most = -INFINITY;
  for (int t = 0; t <= query; t++) most = max(most, score(query, t));
  return most;
}
float weights(int query) {
  float most = largest(query), sum = 0.0;
  for (int t = 0; t <= query; t++) sum += exp(score(query, t) - most);
  return sum;
}
#pragma output Lse
void main() { int i = getOutputCoords(); setOutput(largest(i) + log(weights(i))); }
#pragma output O
void main() {
  ivec2 at = getOutputCoords();
  float most = largest(at.x), mixed = 0.0;
  for (int t = 0; t <= at.x; t++) mixed += exp(score(at.x, t) - most) * getV(t, at.y);
  setOutput(mixed / weights(at.x));
}
"""
LAYER_NORM = """#pragma signature X[..., C], W[C] -> Y[..., C], Mean[...], Rstd[...]
float mean() { float s = 0.0; for (int c = 0; c < C; c++) s += getX(c); return s / float(C); }
float rstd() {
  float m = mean(), q = 0.0;
  for (int c = 0; c < C; c++) q += (getX(c) - m) * (getX(c) - m);
  return inversesqrt(q / float(C) + 1e-5);
}
#pragma output Y
void main() { setOutput((getXAtOutCoords() - mean()) * rstd() * getWAtOutCoords()); }
#pragma output Mean
void main() { setOutput(mean()); }
#pragma output Rstd
void main() { setOutput(rstd()); }
"""
LOSS = """#pragma signature X[R, C], int Label[R] -> Loss[R], Lse[R]
float logSumExp(int r) {
  float most = -INFINITY, sum = 0.0;
  for (int c = 0; c < C; c++) most = max(most, getX(r, c));
  for (int c = 0; c < C; c++) sum += exp(getX(r, c) - most);
  return most + log(sum);
}
#pragma output Loss
void main() { int r = getOutputCoords(); setOutput(logSumExp(r) - getX(r, getLabel(r))); }
#pragma output Lse
void main() { setOutput(logSumExp(getOutputCoords())); }
"""
# Its loop does not count, and the second section's variables get other names.
MARCH = """#pragma signature X[R, C] -> Depth[R, C], Shade[R, C]
float march(float x) {
  float t = 0.0;
  while (t < 9.0) t += 0.5 + 0.3 * sin(x * t);
  return t;
}
#pragma output Depth
void main() { setOutput(march(getXAtOutCoords())); }
#pragma output Shade
void main() { float t = 2.0, x = getXAtOutCoords(); setOutput(cos(t * march(x))); }
"""
