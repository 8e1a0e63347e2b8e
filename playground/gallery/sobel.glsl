// Edge strength: the length of the slope that the two Sobel filters measure.
#pragma signature X[H, W] -> [H - 2, W - 2]

// A difference along `across`, smoothed at right angles to it.
float slope(ivec2 centre, ivec2 across) {
  float total = 0.0;
  for (int i = -1; i <= 1; i++) {
    ivec2 ahead = centre + i * across.yx + across;
    ivec2 behind = centre + i * across.yx - across;
    total += (i == 0 ? 2.0 : 1.0) * (getX(ahead.x, ahead.y) - getX(behind.x, behind.y));
  }
  return total;
}

void main() {
  ivec2 centre = getOutputCoords() + 1;
  setOutput(length(vec2(slope(centre, ivec2(1, 0)), slope(centre, ivec2(0, 1)))));
}
