/** A picture's values, and how its cells relate to the tensor's elements. */

import { clamp, format, formatIndex, fraction } from "../common/numbers.ts";
import type { Index, PictureHeader, Window } from "./protocol.ts";

export type Cell = [row: number, column: number];

export class Grid {
  readonly values: Float32Array | Float64Array;
  readonly colours: Uint32Array;
  readonly rows: number;
  readonly columns: number;
  readonly planes: number;

  constructor(readonly header: PictureHeader, [values, colours]: DataView[]) {
    [this.rows, this.columns, this.planes] = header.grid;
    const isSingle = values.byteLength === 4 * this.rows * this.columns * this.planes;
    this.values = header.isRough
      ? alongScale(values, header.scale)
      : new (isSingle ? Float32Array : Float64Array)(aligned(values));
    this.colours = new Uint32Array(aligned(colours));
  }

  get isWhole(): boolean {
    return !this.header.dtype.startsWith("float");
  }

  get showsNoError(): boolean {
    const { role, range, specials } = this.header;
    return role === "error" && !range[1] && !specials.length && !this.values.some(Number.isNaN);
  }

  get isZoomed(): boolean {
    const { axes, shape, window: [top, bottom, left, right] } = this.header;
    const [rows, columns] = axes.map((axis) => axis === null ? 1 : shape[axis]);
    return bottom - top < rows || right - left < columns;
  }

  /** The axes that are not drawn, and have more than one position to choose from. */
  get furtherAxes(): number[] {
    const { shape, kind } = this.header;
    return [...shape.keys()].filter((axis) =>
      kind !== "empty" && shape[axis] > 1 && !this.#isDrawn(axis)
    );
  }

  valuesAt([row, column]: Cell): number[] {
    const start = (row * this.columns + column) * this.planes;
    return [...this.values.subarray(start, start + this.planes)];
  }

  /** The cell under a point, given as fractions of the picture. */
  cellAt(x: number, y: number): Cell {
    const cell = (part: number, count: number) => clamp(Math.floor(part * count), 0, count - 1);
    return [cell(y, this.rows), cell(x, this.columns)];
  }

  /** Null if the element is in another slice, or outside the window. */
  cellOf(index: Index): Cell | null {
    const { axes, at, steps, window: [top, bottom, left, right] } = this.header;
    if (index.length !== at.length) return null;
    if (index.some((each, axis) => each !== at[axis] && !this.#isDrawn(axis))) return null;
    const [row, column] = axes.map((axis) => axis === null ? 0 : index[axis]);
    if (row < top || row >= bottom || column < left || column >= right) return null;
    return [Math.floor((row - top) / steps[0]), Math.floor((column - left) / steps[1])];
  }

  /** The elements that the cells from one corner to another stand for. */
  windowOf(from: Cell, to: Cell): Window {
    const { steps, window } = this.header;
    return [0, 1].flatMap((side) => {
      const [start, end] = window.slice(2 * side);
      const [first, last] = [Math.min(from[side], to[side]), Math.max(from[side], to[side])];
      return [start + first * steps[side], Math.min(end, start + (last + 1) * steps[side])];
    }) as Window;
  }

  /** The first element of a cell. */
  indexOf(cell: Cell): Index {
    const { axes: [down, across], at } = this.header;
    const [top, , left] = this.windowOf(cell, cell);
    return at.map((each, axis) => axis === down ? top : axis === across ? left : each);
  }

  /** An integer keeps all its digits. */
  text(value: number, digits: number): string {
    return this.isWhole ? String(value) : format(value, digits);
  }

  /** A cell's index and value, as in "[3, 4] = 0.5". */
  describe(cell: Cell): string {
    const { axes: [down, across], at, kind, channelAxis } = this.header;
    const [top, bottom, left, right] = this.windowOf(cell, cell);
    const span = (start: number, end: number) => end - start > 1 ? `${start}:${end}` : start;
    const index = formatIndex(at.map((each, axis) => {
      if (axis === down) return span(top, bottom);
      if (axis === across) return span(left, right);
      return kind === "rgb" && axis === channelAxis ? ":" : each;
    }));
    if (this.header.isRough) return `${index} …`;
    const values = this.valuesAt(cell).map((each) => this.text(each, kind === "rgb" ? 3 : 6));
    if (values.includes("NaN") && this.header.role === "error") return `${index} not known`;
    if ((bottom - top) * (right - left) === 1) {
      return `${index} = ${kind === "line" ? values[0] : values.join(", ")}`;
    }
    return kind === "line"
      ? `${index} ${values.join(" to ")}`
      : `${index} peak ${values.join(", ")}`;
  }

  /** Where a cell is drawn, as fractions of the picture. */
  centre(cell: Cell): [x: number, y: number] {
    const isLine = this.header.kind === "line";
    const y = isLine ? this.height(this.valuesAt(cell)[1]) : (cell[0] + 0.5) / this.rows;
    return [(cell[1] + 0.5) / this.columns, y];
  }

  /** How far down a line plot a value is drawn. */
  height(value: number): number {
    return 0.92 - 0.84 * (Number.isNaN(value) ? 0.5 : fraction(value, this.header.scale));
  }

  #isDrawn(axis: number): boolean {
    const { axes, kind, channelAxis } = this.header;
    return axes.includes(axis) || (kind === "rgb" && axis === channelAxis);
  }
}

function alongScale(levels: DataView, [low, high]: [number, number]): Float64Array {
  const values = new Float64Array(levels.byteLength);
  for (let at = 0; at < values.length; at++) {
    values[at] = low + levels.getUint8(at) / 255 * (high - low);
  }
  return values;
}

/** A copy, as a message's buffer may start at any byte. */
function aligned(view: DataView): ArrayBuffer {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength).slice().buffer;
}
