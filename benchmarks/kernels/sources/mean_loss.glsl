// A loss that adds two terms at each step.
#pragma signature A[N], B[N] -> []

void main() {
  float s = 0.0;
  for (int i = 0; i < N; i++) { float d = getA(i) - getB(i); s = s + d * d + abs(d); }
  setOutput(s / float(N));
}
