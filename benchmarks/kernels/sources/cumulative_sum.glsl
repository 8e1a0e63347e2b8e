// The sum of a row up to each element.
#pragma signature X[..., T] -> [..., T]

void main() {
  float s = 0.0;
  for (int t = 0; t <= getOutputCoords(); t++) s += getX(t);
  setOutput(s);
}
