#pragma signature X[..., C] -> [..., C]

void main() {
  float total = 0.0;
  for (int c = 0; c < C; c++) total += exp(getX(c));
  setOutput(exp(getXAtOutCoords()) / total);
}

#pragma gradient X
void main() {
  float average = 0.0;  // of dy, weighted by the result
  for (int c = 0; c < C; c++) average += getDy(c) * getResult(c);
  setOutput(getResultAtOutCoords() * (getDyAtOutCoords() - average));
}
