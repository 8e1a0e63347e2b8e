// The smallest custom op: x * x + x, for a tensor of any shape.
#pragma signature X

void main() {
  float x = getXAtOutCoords();
  setOutput(x * x + x);
}
