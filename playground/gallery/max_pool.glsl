// The largest value of each 2x2 block. Only that value gets a gradient.
#pragma signature X[..., H, W] -> [..., H / 2, W / 2]

void main() {
  ivec2 at = 2 * getOutputCoords();
  float top = max(getX(at.x, at.y), getX(at.x, at.y + 1));
  float bottom = max(getX(at.x + 1, at.y), getX(at.x + 1, at.y + 1));
  setOutput(max(top, bottom));
}
