#pragma signature X[R, C] -> [R, C]

void main() {
  ivec2 at = getOutputCoords();
  setOutput(getX(at.x, C - 1 - at.y));
}
