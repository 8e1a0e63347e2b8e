/** A picture's values, and how its cells relate to the tensor's elements. */

import type { PictureHeader } from "./protocol.ts";

export class Grid {
  readonly values: Float32Array | Float64Array;
  readonly colours: Uint32Array;
  readonly rows: number;
  readonly columns: number;

  constructor(readonly header: PictureHeader, [values, colours]: DataView[]) {
    const Values = header.dtype === "float32" ? Float32Array : Float64Array;
    this.values = new Values(aligned(values));
    this.colours = new Uint32Array(aligned(colours));
    this.rows = Math.ceil(header.folded[0] / header.steps[0]);
    this.columns = Math.ceil(header.folded[1] / header.steps[1]);
  }

  get isLine(): boolean {
    return this.rows === 1;
  }

  /** The value under a point, given as fractions of the picture, with the element's index. */
  describe(x: number, y: number): string {
    const cell = (fraction: number, count: number) =>
      Math.max(0, Math.min(count - 1, Math.floor(fraction * count)));
    const [row, column] = [cell(y, this.rows), cell(x, this.columns)];
    const { shape, folded, steps } = this.header;
    let flat = row * steps[0] * folded[1] + column * steps[1];
    const index = shape.toReversed().map((size) => {
      const position = flat % size;
      flat = Math.floor(flat / size);
      return position;
    }).reverse();
    const near = steps[0] * steps[1] > 1 ? "near " : "";
    return `${near}[${index.join(", ")}] = ${format(this.values[row * this.columns + column], 6)}`;
  }

  /** Where an element is drawn, as fractions of the picture. */
  locate(index: number[]): [x: number, y: number] {
    const { shape, folded, steps } = this.header;
    const flat = index.reduce((sum, position, axis) => sum * shape[axis] + position, 0);
    const row = Math.floor(flat / folded[1] / steps[0]);
    const column = Math.floor((flat % folded[1]) / steps[1]);
    const y = this.isLine ? this.height(this.values[column]) : (row + 0.5) / this.rows;
    return [(column + 0.5) / this.columns, y];
  }

  /** How far down a line plot a value is drawn. */
  height(value: number): number {
    return 0.94 - 0.88 * (Number.isNaN(value) ? 0.5 : fraction(value, this.header.range));
  }
}

/** From 0 at `low` to 1 at `high`. Halved first, so that the largest floats do not overflow. */
export function fraction(value: number, [low, high]: [number, number]): number {
  const position = high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5;
  return Math.max(0, Math.min(1, position));
}

/** With as many digits as it takes to tell the two apart. */
export function formatApart([low, high]: [number, number]): string[] {
  const digits = [3, 4, 5, 6, 7].find((each) => format(low, each) !== format(high, each)) ?? 3;
  return [format(low, digits), format(high, digits)];
}

export function format(value: number, digits: number): string {
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  return size >= 1e6 || (size < 1e-3 && size > 0) ? rounded.toExponential() : String(rounded);
}

/** A copy, as a message's buffer may start at any byte. */
function aligned(view: DataView): ArrayBuffer {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength).slice().buffer;
}
