// Group normalisation, with the channels in 8 groups.
#pragma signature X[..., C, H, W], Gamma[C], Beta[C] -> [..., C, H, W]

void main() {
  int mine = getOutputCoords().x, per = C / 8, first = mine / per * per;
  float n = float(per * H * W), s = 0.0, q = 0.0;
  for (int c = first; c < first + per; c++) for (int h = 0; h < H; h++) for (int w = 0; w < W; w++) s += getX(c, h, w);
  float mean = s / n;
  for (int c = first; c < first + per; c++) for (int h = 0; h < H; h++) for (int w = 0; w < W; w++) { float d = getX(c, h, w) - mean; q += d * d; }
  setOutput((getXAtOutCoords() - mean) * inversesqrt(q / n + 1e-5) * getGamma(mine) + getBeta(mine));
}
