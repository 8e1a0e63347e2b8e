// The recurrence of a selective state space model, as in Mamba. Each of D channels has S states. At
// each step a state decays at its rate A, for the time Dt, and takes in the input U through B. C
// reads the states out. A is negative and Dt is positive, or the states grow without bound.
#pragma signature U[..., T, D], Dt[..., T, D], A[D, S], B[..., T, S], C[..., T, S] -> [..., T, D]

void main() {
  ivec2 at = getOutputCoords();
  float total = 0.0;
  for (int s = 0; s < S; s++) {
    float state = 0.0;
    for (int t = 0; t <= at.x; t++) {
      float dt = getDt(t, at.y);
      state = exp(dt * getA(at.y, s)) * state + dt * getB(t, s) * getU(t, at.y);
    }
    total += state * getC(at.x, s);
  }
  setOutput(total);
}

// example: T = 32, D = 8, S = 4, Dt = range(0.01, 0.5), A = range(-1, -0.1)
