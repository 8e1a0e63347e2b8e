// Each point shares its value among the four pixels around it, the more the nearer they are.
// Positions are in pixels, (row, column), and the grid's size is given by name: H=64, W=64.
#pragma signature Position[N, 2], Value[N] -> Grid[H, W]
#pragma out_of_bounds zero

#pragma output Grid over [N]
void main() {
  int n = getOutputCoords();
  vec2 spot = vec2(getPosition(n, 0), getPosition(n, 1));
  ivec2 corner = ivec2(floor(spot));
  vec2 t = spot - floor(spot);

  float top = (1.0 - t.x) * getValue(n), bottom = t.x * getValue(n);
  addOutput(corner.x, corner.y, top * (1.0 - t.y));
  addOutput(corner.x, corner.y + 1, top * t.y);
  addOutput(corner.x + 1, corner.y, bottom * (1.0 - t.y));
  addOutput(corner.x + 1, corner.y + 1, bottom * t.y);
}

// example: N = 200, H = 32, W = 32, Position = range(0, 31)
