#pragma signature X[R, C] -> [2 * R, 2 * C]

void main() {
  ivec2 at = getOutputCoords() / 2;
  setOutput(getX(at.x, at.y));
}

#pragma gradient X
void main() {
  ivec2 corner = 2 * getOutputCoords();
  float total = 0.0;
  for (int i = 0; i < 2; i++)
    for (int j = 0; j < 2; j++) total += getDy(corner.x + i, corner.y + j);
  setOutput(total);
}
