/** A picture's values, and how its cells relate to the tensor's elements. */

import { clamp, format, formatApart, formatIndex, fraction } from "../common/numbers.ts";
import type { Point } from "./pointer.ts";
import type { Index, PictureHeader, Region, Window } from "./protocol.ts";

export type Cell = [row: number, column: number];

export interface Lone {
  value: number;
  index: Index;
}

const MOST_ASPECT = 8; // as in figure.py

export class Grid {
  readonly values: Float32Array | Float64Array;
  readonly colours: Uint32Array;
  readonly rows: number;
  readonly columns: number;
  readonly planes: number;
  readonly lone: Lone[];
  readonly unwritten?: Uint8Array;

  constructor(readonly header: PictureHeader, [values, colours, unwritten]: DataView[]) {
    this.unwritten = unwritten && new Uint8Array(aligned(unwritten));
    [this.rows, this.columns, this.planes] = header.grid;
    const isSingle = values.byteLength === 4 * this.rows * this.columns * this.planes;
    this.values = header.isRough
      ? alongScale(values, header.scale)
      : new (isSingle ? Float32Array : Float64Array)(aligned(values));
    this.colours = new Uint32Array(aligned(colours));
    this.lone = header.lone.map(([text, index]) => {
      return { value: Number(text.replace("inf", "Infinity")), index };
    });
  }

  /** The width over the height, true to the tensor short of a sliver. */
  get aspect(): number {
    const [top, bottom, left, right] = this.header.window;
    return clamp((right - left) / (bottom - top) || 1, 1 / MOST_ASPECT, MOST_ASPECT);
  }

  get hasCells(): boolean {
    return this.header.kind !== "number" && this.header.kind !== "empty";
  }

  /** The axis that is drawn as colours. */
  get colourAxis(): number | null {
    return this.header.kind === "rgb" ? this.header.channelAxis : null;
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
    const cells = this.cellsOf(index);
    return cells && [cells[0], cells[2]];
  }

  /** The rows and columns of cells that a region touches. Null if none of it is in sight. */
  cellsOf(region: Region): Window | null {
    const { axes, at, steps, window } = this.header;
    if (region.length !== at.length) return null;
    const spans = region.map((each) => typeof each === "number" ? [each, each + 1] : each);
    const isElsewhere = ([start, stop]: number[], axis: number) =>
      !this.#isDrawn(axis) && (at[axis] < start || at[axis] >= stop);
    if (spans.some(isElsewhere)) return null;
    const cells = axes.flatMap((axis, side) => {
      const [first, end] = window.slice(2 * side);
      const span = axis === null ? [0, 1] : spans[axis];
      const [start, stop] = span.map((each) => (clamp(each, first, end) - first) / steps[side]);
      return start < stop ? [Math.floor(start), Math.ceil(stop)] : [];
    });
    return cells.length === 4 ? cells as Window : null;
  }

  /** The nearest lone element within a reach of a point, all in fractions of the picture. */
  loneNear([x, y]: Point, [across, down]: Point): Lone | undefined {
    let [nearest, least]: [Lone | undefined, number] = [undefined, 1];
    for (const each of this.lone) {
      const centre = this.centre(this.cellOf(each.index)!);
      // A line's spike or NaN is an upright stroke.
      const rise = this.header.kind === "line" ? 0 : (centre[1] - y) / down;
      const distance = Math.hypot((centre[0] - x) / across, rise);
      if (distance < least) [nearest, least] = [each, distance];
    }
    return nearest;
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

  /** An element's index and value; or its cell's, if only that was sent. Null if out of sight. */
  describeElement(index: Index): string | null {
    const cell = this.cellOf(index);
    if (!cell) return null;
    const { outliers, specials, steps, isRough } = this.header;
    const isAt = (other: Index) => String(other) === String(index);
    const special = specials.find(({ first }) => isAt(first));
    const channel = this.colourAxis !== null && !isRough && steps[0] * steps[1] === 1
      ? this.valuesAt(cell)[index[this.colourAxis]]
      : undefined;
    const value = this.lone.find((each) => isAt(each.index))?.value ??
      outliers.find(([, at]) => isAt(at))?.[0] ?? channel;
    const text = value === undefined ? special?.kind : this.format(value, 6);
    return text ? `${formatIndex(index)} = ${text}` : this.describe(cell);
  }

  /** A cell's index and value, as in "[3, 4] = 0.5". */
  describe(cell: Cell): string {
    const { axes: [down, across], at, kind } = this.header;
    const [top, bottom, left, right] = this.windowOf(cell, cell);
    const span = (start: number, end: number) => end - start > 1 ? `${start}:${end}` : start;
    const index = formatIndex(at.map((each, axis) => {
      if (axis === down) return span(top, bottom);
      if (axis === across) return span(left, right);
      return axis === this.colourAxis ? ":" : each;
    }));
    if (this.header.isRough) return `${index} …`;
    const values = this.valuesAt(cell).map((each) => this.format(each, kind === "rgb" ? 3 : 6));
    if (values.includes("NaN") && this.header.role === "error") return `${index} not known`;
    if ((bottom - top) * (right - left) === 1) {
      if (this.unwritten?.[cell[0] * this.columns + cell[1]]) return `${index} is not written`;
      return `${index} = ${kind === "line" ? values[0] : values.join(", ")}`;
    }
    if (kind === "line") return `${index} ${values.join(" to ")}`;
    return `${index} ${this.header.role === "error" ? "worst" : "mean"} ${values.join(", ")}`;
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

  /** An integer keeps all its digits. */
  format(value: number, digits: number): string {
    return this.#isWhole(value) ? String(value) : format(value, digits);
  }

  formatEnds(ends: [number, number]): string[] {
    return ends.every((each) => this.#isWhole(each)) ? ends.map(String) : formatApart(ends);
  }

  #isWhole(value: number): boolean {
    return !this.header.dtype.startsWith("float") && Number.isInteger(value);
  }

  #isDrawn(axis: number): boolean {
    return this.header.axes.includes(axis) || axis === this.colourAxis;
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
export function aligned(view: DataView): ArrayBuffer {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength).slice().buffer;
}
