// A 3x3 convolution that keeps the size, with channels first.
#pragma signature X[..., C, H, W], F[O, C, 3, 3] -> [..., O, H, W]
#pragma out_of_bounds zero

void main() {
  ivec3 at = getOutputCoords();
  float s = 0.0;
  for (int c = 0; c < C; c++) for (int i = 0; i < 3; i++) for (int j = 0; j < 3; j++)
    s += getX(c, at.y + i - 1, at.z + j - 1) * getF(at.x, c, i, j);
  setOutput(s);
}
