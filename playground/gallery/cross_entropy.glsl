// Minus the logarithm of the probability that a softmax gives the right class.
#pragma signature Logits[..., C], int Label[...] -> [...]

void main() {
  float largest = -INFINITY;
  for (int c = 0; c < C; c++) largest = max(largest, getLogits(c));

  float total = 0.0;
  for (int c = 0; c < C; c++) total += exp(getLogits(c) - largest);
  setOutput(log(total) - (getLogits(getLabel()) - largest));
}

// example: C = 10
