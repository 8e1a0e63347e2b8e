// Causal attention in one pass: the sums are rescaled whenever the largest score changes.
#pragma signature Q[..., T, D], K[..., T, D], V[..., T, D] -> [..., T, D]

void main() {
  ivec2 at = getOutputCoords();
  float m = -INFINITY, z = 0.0, total = 0.0;
  for (int j = 0; j <= at.x; j++) {
    float s = 0.0;
    for (int e = 0; e < D; e++) s += getQ(at.x, e) * getK(j, e);
    s *= inversesqrt(float(D));
    float next = max(m, s), shrink = exp(m - next), p = exp(s - next);
    z = z * shrink + p;
    total = total * shrink + p * getV(j, at.y);
    m = next;
  }
  setOutput(total / z);
}
