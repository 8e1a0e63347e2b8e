#pragma signature Values[N], int Bins[N] -> Total[K]

#pragma output Total over [N]
void main() { addOutput(getBinsAtOutCoords(), getValuesAtOutCoords()); }
