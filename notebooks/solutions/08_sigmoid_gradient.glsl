#pragma signature X[N] -> [N]

void main() {
  setOutput(1.0 / (1.0 + exp(-getXAtOutCoords())));
}

#pragma gradient X
void main() {
  float y = getResultAtOutCoords();
  setOutput(getDyAtOutCoords() * y * (1.0 - y));
}
