// The mean of each 5x5 window. Pixels beyond the edge count as zero.
#pragma signature X[H, W] -> [H, W]

void main() {
  ivec2 at = getOutputCoords();
  float total = 0.0;
  for (int i = -2; i <= 2; i++) {
    for (int j = -2; j <= 2; j++) {
      int r = at.x + i;
      int c = at.y + j;
      if (r >= 0 && r < H && c >= 0 && c < W) total += getX(r, c);
    }
  }
  setOutput(total / 25.0);
}
