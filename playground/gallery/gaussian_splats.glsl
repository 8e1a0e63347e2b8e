// A picture painted with N round blobs. Centres and radii are fractions of the picture, whose size
// is given by name: H=64, W=64.
#pragma signature Centre[N, 2], Radius[N], Brightness[N] -> [H, W]

void main() {
  vec2 pixel = (vec2(getOutputCoords()) + 0.5) / vec2(H, W);
  float total = 0.0;
  for (int n = 0; n < N; n++) {
    vec2 offset = (pixel - vec2(getCentre(n, 0), getCentre(n, 1))) / getRadius(n);
    total += getBrightness(n) * exp(-0.5 * dot(offset, offset));
  }
  setOutput(total);
}
