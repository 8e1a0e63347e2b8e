// Each pixel is fetched from where the flow points, (rows, columns) away, and blended from the four
// pixels around that spot. Reads beyond the edge give the edge's pixel.
#pragma signature Image[H, W], Flow[H, W, 2] -> [H, W]
#pragma out_of_bounds clamp

void main() {
  ivec2 at = getOutputCoords();
  vec2 spot = vec2(at) + vec2(getFlow(at.x, at.y, 0), getFlow(at.x, at.y, 1));
  ivec2 corner = ivec2(floor(spot));
  vec2 t = spot - floor(spot);

  float top = mix(getImage(corner.x, corner.y), getImage(corner.x, corner.y + 1), t.y);
  float bottom = mix(getImage(corner.x + 1, corner.y), getImage(corner.x + 1, corner.y + 1), t.y);
  setOutput(mix(top, bottom, t.x));
}
