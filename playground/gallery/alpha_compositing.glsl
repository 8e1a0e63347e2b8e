// Front-to-back compositing of S samples along each of R rays, as in NeRF and Gaussian splatting.
// A ray stops once almost no light gets through.
#pragma signature Colour[R, S], Alpha[R, S] -> [R]
uniform float cutoff = 1e-3;  // range(0, 1)

void main() {
  int ray = getOutputCoords();
  float total = 0.0;
  float light = 1.0;
  for (int s = 0; s < S; s++) {
    float alpha = getAlpha(ray, s);
    total += light * alpha * getColour(ray, s);
    light *= 1.0 - alpha;
    if (light < cutoff) break;
  }
  setOutput(total);
}
