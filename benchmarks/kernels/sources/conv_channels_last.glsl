// A 3x3 convolution that keeps the size, with channels last.
#pragma signature X[..., H, W, C], F[3, 3, C, O] -> [..., H, W, O]
#pragma out_of_bounds zero

void main() {
  ivec3 at = getOutputCoords();
  float s = 0.0;
  for (int i = 0; i < 3; i++) for (int j = 0; j < 3; j++) for (int c = 0; c < C; c++)
    s += getX(at.x + i - 1, at.y + j - 1, c) * getF(i, j, c, at.z);
  setOutput(s);
}
