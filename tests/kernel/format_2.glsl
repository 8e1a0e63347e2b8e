#pragma format 2
// Stands for the kernel files of format 2 that people have stored. Never edit it.
#pragma signature X[..., C], int Label[...] -> int Best[...], Margin[...], Votes[..., C]
uniform float weight = 2.0;

int largest() {
  int best = 0;
  for (int c = 1; c < C; c++) if (getX(c) > getX(best)) best = c;
  return best;
}

#pragma output Best
void main() { setOutput(largest()); }

#pragma output Margin
void main() { setOutput(getX(getBest()) - getX(getLabel())); }

#pragma output Votes over [2]
void main() { addOutput(getOutputCoords() == 0 ? getBest() : getLabel(), weight * getMargin()); }

#pragma gradient X
void main() {
  int c = getOutputCoords();
  float d = getDyMargin() + weight * (getDyVotes(getBest()) + getDyVotes(getLabel()));
  setOutput(d * (float(c == getBest()) - float(c == getLabel())));
}
