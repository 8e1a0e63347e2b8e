// Causal attention: each position takes a mean of the values up to its own, weighted by the softmax
// of how well their keys match its query.
#pragma signature Q[..., T, D], K[..., T, D], V[..., T, D] -> [..., T, D]

float score(int query, int key) {
  float total = 0.0;
  for (int d = 0; d < D; d++) total += getQ(query, d) * getK(key, d);
  return total * inversesqrt(float(D));
}

void main() {
  ivec2 at = getOutputCoords();
  float largest = -INFINITY;
  for (int t = 0; t <= at.x; t++) largest = max(largest, score(at.x, t));

  float weights = 0.0;
  float total = 0.0;
  for (int t = 0; t <= at.x; t++) {
    float weight = exp(score(at.x, t) - largest);
    weights += weight;
    total += weight * getV(t, at.y);
  }
  setOutput(total / weights);
}

// example: T = 16, D = 8
