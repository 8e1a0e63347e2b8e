// The product of a row up to each element. Its gradient needs the value that each step overwrote:
// dividing to get that back would fail at a zero.
#pragma signature X[..., N] -> [..., N]

void main() {
  int last = getOutputCoords();
  float product = 1.0;
  for (int i = 0; i <= last; i++) product *= getX(i);
  setOutput(product);
}
