/** Slopes that are drawn over a picture, in the cells that move. */

import { element } from "../common/dom.ts";
import { format, fraction } from "../common/numbers.ts";
import { aligned, type Cell, type Grid } from "./grid.ts";
import { cellNumbers, drawing, MOST_OUTLINED, path } from "./painting.ts";
import { canvasSize, paintPixels, type Size, SPECIAL_PIXELS } from "./pixels.ts";
import type { OverlayHeader } from "./protocol.ts";

const SMALLEST_CELL = 3; // pixels, for its colour to be seen
const TALLEST_BAR = 0.42; // of a line plot's height, from its middle

export class Overlay {
  readonly colours: Uint32Array;
  readonly #values: Float64Array;

  constructor(readonly header: OverlayHeader, [values, colours]: DataView[]) {
    this.#values = new Float64Array(aligned(values));
    this.colours = new Uint32Array(aligned(colours));
  }

  get scale(): [number, number] {
    return [-this.header.largest, this.header.largest];
  }

  /** A new picture may come before the slopes that belong to it. */
  fits({ header, rows, columns }: Grid): boolean {
    const own = this.header;
    return (["shape", "at", "window"] as const).every((key) =>
      `${own[key]}` === `${header[key]}`
    ) &&
      this.#values.length === rows * columns * own.planes && this.#values.length > 0;
  }

  /** What to add to a cell's readout. */
  describe(grid: Grid, cell: Cell): string {
    const texts = this.#at(grid, cell).map((each) => format(each, this.header.planes > 1 ? 3 : 6));
    const [top, bottom, left, right] = grid.windowOf(cell, cell);
    return `${(bottom - top) * (right - left) > 1 ? "steepest " : ""}slope ${texts.join(", ")}`;
  }

  paint(grid: Grid, room: Size): Element[] {
    const { numbers } = this.header;
    if (grid.header.kind === "number") {
      return [element("div", "pg-scalar-slope", this.describe(grid, [0, 0]))];
    }
    if (grid.header.kind === "line") return [this.#bars(grid)];
    const isFine = Math.max(grid.rows, grid.columns) > MOST_OUTLINED;
    const coarse = room.map((side) => side / (SMALLEST_CELL * devicePixelRatio)) as Size;
    const size: Size = isFine ? canvasSize(grid, coarse) : [grid.rows, grid.columns];
    const pixels = Uint32Array.from(this.#pooled(grid, size), (each) => this.#pixel(each));
    const canvas = element("canvas", "");
    paintPixels(canvas, pixels, size[1]);
    return numbers.length ? [canvas, cellNumbers(grid, numbers, pixels)] : [canvas];
  }

  #at({ columns }: Grid, [row, column]: Cell): number[] {
    const start = (row * columns + column) * this.header.planes;
    return [...this.#values.subarray(start, start + this.header.planes)];
  }

  /** The steepest under each pixel. */
  #pooled({ rows, columns }: Grid, [height, width]: Size): Float64Array {
    const steepest = new Float64Array(height * width);
    this.#values.forEach((value, at) => {
      const cell = Math.floor(at / this.header.planes);
      const row = Math.floor(Math.floor(cell / columns) * height / rows);
      const pixel = row * width + Math.floor(cell % columns * width / columns);
      if (Number.isNaN(value) || Math.abs(value) > Math.abs(steepest[pixel])) {
        steepest[pixel] = value;
      }
    });
    return steepest;
  }

  #pixel(value: number): number {
    if (!Number.isFinite(value)) return SPECIAL_PIXELS[format(value, 1)];
    return value && this.colours[Math.round(255 * fraction(value, this.scale))];
  }

  #bars(grid: Grid): SVGElement {
    const bars = { up: "", down: "" };
    this.#values.forEach((value, column) => {
      if (value === 0) return;
      const rise = TALLEST_BAR * (Number.isFinite(value) ? value / this.header.largest : 1);
      const height = value === -Infinity ? rise : -rise;
      bars[value < 0 ? "down" : "up"] += `M${column + 0.15} 0.5h0.7v${height}h-0.7z`;
    });
    return drawing(grid, [
      path("pg-zero", `M0 0.5H${grid.columns}`),
      path("pg-rises", bars.up),
      path("pg-falls", bars.down),
    ]);
  }
}
