/** Numbers as people read them. */

export function format(value: number, digits: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : value > 0 ? "+inf" : "-inf";
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  const isFar = size >= 1e6 || (size < 1e-3 && size > 0);
  return isFar ? rounded.toExponential().replace("+", "") : String(rounded);
}

/** With as many digits as it takes to tell the two apart. */
export function formatApart([low, high]: [number, number]): string[] {
  const digits = [3, 4, 5, 6, 7].find((each) => format(low, each) !== format(high, each)) ?? 3;
  return [format(low, digits), format(high, digits)];
}

/** From 0 at `low` to 1 at `high`. Halved first, so that the largest floats do not overflow. */
export function fraction(value: number, [low, high]: [number, number]): number {
  return high > low ? clamp((value / 2 - low / 2) / (high / 2 - low / 2), 0, 1) : 0.5;
}

export function clamp(value: number, low: number, high: number): number {
  return Math.max(low, Math.min(high, value));
}

export function formatIndex(index: (number | string)[]): string {
  return `[${index.join(", ")}]`;
}
