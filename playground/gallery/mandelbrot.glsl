// The Mandelbrot set: how many steps of z = z * z + c pass before z leaves the circle of radius 2.
// It has no inputs, so its size is given by name: H=256, W=256.
#pragma signature -> [H, W]
uniform vec2 centre = vec2(-0.5, 0.0);  // range(-2, 2)
uniform float span = 3.0;  // range(0.01, 4)
uniform int limit = 100;  // range(1, 500)

void main() {
  ivec2 at = getOutputCoords();
  vec2 c = centre + span * (vec2(at.y, at.x) / vec2(W, H) - 0.5);
  vec2 z = vec2(0.0);
  int steps = 0;
  while (steps < limit && dot(z, z) <= 4.0) {
    z = vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
    steps++;
  }
  setOutput(float(steps));
}
