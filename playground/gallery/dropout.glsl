// Dropout: zeroes each element with probability p, and scales the others to keep the mean.
// Pass a new seed at each step. The gradient draws the same mask again, so none is stored.
#pragma signature X[..., C] -> [..., C]
uniform float p = 0.5;  // range(0, 1)
uniform int seed = 0;  // range(0, 100)

void main() {
  bool dropped = randomUniform(seed, 0) < p;
  setOutput(dropped ? 0.0 : getXAtOutCoords() / (1.0 - p));
}
