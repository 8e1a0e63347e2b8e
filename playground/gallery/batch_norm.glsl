// Batch normalisation, as in training: each channel gets mean 0 and variance 1 over all the pixels
// of all the images, then a learned scale and shift.
#pragma signature X[N, C, H, W], Weight[C], Bias[C] -> [N, C, H, W]
uniform float epsilon = 1e-5;  // range(0, 1)

void main() {
  int c = getOutputCoords().y;
  float count = float(N * H * W);

  float total = 0.0;
  for (int n = 0; n < N; n++) {
    for (int h = 0; h < H; h++) {
      for (int w = 0; w < W; w++) total += getX(n, c, h, w);
    }
  }
  float mean = total / count;

  float squares = 0.0;
  for (int n = 0; n < N; n++) {
    for (int h = 0; h < H; h++) {
      for (int w = 0; w < W; w++) {
        float deviation = getX(n, c, h, w) - mean;
        squares += deviation * deviation;
      }
    }
  }
  float variance = squares / count;

  float normalised = (getXAtOutCoords() - mean) * inversesqrt(variance + epsilon);
  setOutput(normalised * getWeight(c) + getBias(c));
}

// example: N = 2, C = 3, H = 8, W = 8
