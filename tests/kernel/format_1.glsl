#pragma signature X[N], W[1], B[] -> [N]
#pragma out_of_bounds zero
#define TWO 2.0
uniform float gain = 1.0;  // range(0, 4)

// Shifts, scales and adds: y[i] = 2 · gain · W · X[i + 1] + B
void main() {
  setOutput(gain * TWO * getX(getOutputCoords() + 1) * getW(0) + getB());
}

#pragma gradient X
// Ten times too large, as is W's, so that neither passes for a derived gradient.
void main() {
  setOutput(10.0 * gain * TWO * getW(0) * getDy(getOutputCoords() - 1));
}

#pragma adjoint W
void main() {
  addGradW(0, 10.0 * gain * TWO * getX(getOutputCoords() + 1) * getDyAtOutCoords());
}
