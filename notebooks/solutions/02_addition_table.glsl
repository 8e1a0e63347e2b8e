#pragma signature A[R], B[C] -> [R, C]

void main() {
  ivec2 at = getOutputCoords();
  setOutput(getA(at.x) + getB(at.y));
}
