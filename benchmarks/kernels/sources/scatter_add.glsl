// The sum of the values that fall in each of K bins. K is given by name.
#pragma signature Value[N], Bin[N] -> [K]

void main() {
  float s = 0.0;
  for (int n = 0; n < N; n++) if (int(getBin(n)) == getOutputCoords()) s += getValue(n);
  setOutput(s);
}
