/** Draws a grid: its colours on a canvas, and in layers above that whatever must stay sharp. */

import { element } from "../common/dom.ts";
import { format } from "../common/numbers.ts";
import type { Cell, Grid, Lone } from "./grid.ts";
import { canvasSize, colourOf, paintPixels, pixelsOf, type Size } from "./pixels.ts";
import type { Region } from "./protocol.ts";

const MOST_DOTS = 64;
export const MOST_OUTLINED = 96; // cells a side; finer ones are too small to have an outline
const MOST_ACROSS_A_STRIP = 4; // its cells are long enough to be seen as thin lines
const MOST_RINGS = 24;

/** Paints the canvas, and returns the layers to lay over it. */
export function paint(canvas: HTMLCanvasElement, grid: Grid, room: Size): Element[] {
  return [...paintValues(canvas, grid, room), ...grid.unwritten ? [hatching(grid)] : []];
}

/** The stylesheet has the stripes, and this canvas is the stencil for them. */
function hatching({ unwritten, columns }: Grid): HTMLElement {
  const stencil = element("canvas", "");
  paintPixels(stencil, Uint32Array.from(unwritten!, (each) => each && 0xff000000), columns);
  const result = element("div", "pg-unwritten");
  result.style.maskImage = `url(${stencil.toDataURL()})`;
  return result;
}

function paintValues(canvas: HTMLCanvasElement, grid: Grid, room: Size): Element[] {
  const { kind, numbers } = grid.header;
  if ((kind === "map" || kind === "rgb") && !grid.showsNoError) {
    const size: Size = numbers.length ? [grid.rows, grid.columns] : canvasSize(grid, room);
    const pixels = pixelsOf(grid, size);
    paintPixels(canvas, pixels, size[1]);
    if (numbers.length) return [cellNumbers(grid, numbers, pixels)];
    // Apart, so that a crowd of one sort does not take the rings from a few of the other.
    const spikes = grid.lone.filter(({ value }) => Number.isFinite(value));
    const specials = grid.lone.filter(({ value }) => !Number.isFinite(value));
    return [spikes, specials].filter((each) => each.length).map((each) => loneMarks(grid, each));
  }
  paintPixels(canvas, new Uint32Array(1), 1);
  if (grid.showsNoError) return [element("div", "pg-no-error", "No error")];
  if (kind === "line") return [drawing(grid, [...linePlot(grid), ...specialLines(grid)])];
  return [element("div", "pg-scalar", numbers[0] ?? "empty")];
}

/** Veils all but these regions, and outlines the shape that they make. */
export function spotlight(grid: Grid, regions: Region[]): SVGElement {
  const { rows, columns } = grid;
  const lit = new Uint8Array(rows * columns);
  for (const region of regions) {
    const [top, bottom, left, right] = grid.cellsOf(region) ?? [0, 0, 0, 0];
    for (let row = top; row < bottom; row++) {
      lit.fill(1, row * columns + left, row * columns + right);
    }
  }
  const isLit = (row: number, column: number) =>
    column >= 0 && column < columns && lit[row * columns + column] === 1;
  let [holes, outline] = ["", ""];
  for (let row = 0; row <= rows; row++) {
    for (const [start, length] of runs(columns, (column) => isLit(row, column))) {
      holes += `M${start} ${row}h${length}v1h${-length}z`;
      outline += `M${start} ${row}v1M${start + length} ${row}v1`;
    }
    const isEdge = (column: number) => isLit(row, column) !== isLit(row - 1, column);
    for (const [start, length] of runs(columns, isEdge)) outline += `M${start} ${row}h${length}`;
  }
  // A little larger than the canvas, whose edges are rounded to whole pixels.
  const [x, y] = [columns / 200, rows / 200];
  const veil = path("pg-veil", `M${-x} ${-y}H${columns + x}V${rows + y}H${-x}z${holes}`);
  const result = drawing(grid, [veil, path("pg-halo", outline), path("pg-lit", outline)]);
  result.dataset.cells = String(lit.reduce((count, each) => count + each, 0));
  const isStrip = Math.min(rows, columns) <= MOST_ACROSS_A_STRIP;
  result.classList.toggle("pg-fine", Math.max(rows, columns) > MOST_OUTLINED && !isStrip);
  return result;
}

export function ring(grid: Grid, cell: Cell, className: string): HTMLElement {
  const result = element("div", `pg-ring ${className}`);
  const [x, y] = grid.centre(cell);
  result.style.cssText = `left: ${100 * x}%; top: ${100 * y}%`;
  if (grid.header.kind !== "line") {
    result.style.width = `${100 / grid.columns}%`;
    result.style.height = `${100 / grid.rows}%`;
  }
  return result;
}

/** The stretches of positions below `count` that pass a test. */
function runs(count: number, passes: (at: number) => boolean): [start: number, length: number][] {
  const found: [number, number][] = [];
  for (let at = 0; at < count; at++) {
    const start = at;
    while (at < count && passes(at)) at++;
    if (at > start) found.push([start, at - start]);
  }
  return found;
}

/** The stylesheet hides these where the cells are too small for them. */
export function cellNumbers(
  { rows, columns }: Grid,
  numbers: string[],
  pixels: Uint32Array,
): HTMLElement {
  const texts = numbers.map((text, at) => pixels[at] ? text : "");
  const cells = texts.map((text, at) => {
    const [red, green, blue] = new Uint8Array(pixels.buffer, 4 * at, 3);
    return element("span", 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "" : "pg-on-dark", text);
  });
  const result = element("div", "pg-numbers", ...cells);
  const characters = Math.max(2, ...texts.map((text) => text.length));
  result.style.cssText = `--rows: ${rows}; --columns: ${columns}; --long: ${characters}`;
  return result;
}

/** A band from each cell's lowest value to its highest, which is a line where they are one. */
function linePlot(grid: Grid): SVGElement[] {
  let [line, dots, isBroken] = ["", "", true];
  for (let column = 0; column < grid.columns; column++) {
    const values = grid.valuesAt([0, column]);
    const isFinite = values.every(Number.isFinite);
    if (isFinite) {
      const [low, high] = values.map((value) => `${column + 0.5} ${grid.height(value)}`);
      line += `${isBroken ? "M" : "L"}${low}L${high}`;
      dots += `M${high}h0`;
    }
    isBroken = !isFinite;
  }
  const [low, high] = grid.header.scale;
  return [
    path("pg-zero", low <= 0 && high >= 0 ? `M0 ${grid.height(0)}H${grid.columns}` : ""),
    path("pg-line", line),
    path("pg-line pg-dots", grid.columns <= MOST_DOTS ? dots : ""),
  ];
}

function specialLines({ header, values, planes }: Grid): SVGElement[] {
  return header.specials.map(({ kind }) => {
    const lines = [...values].map((value, at) =>
      format(value, 1) === kind ? `M${Math.floor(at / planes) + 0.5} 0V1` : ""
    );
    const result = path("pg-special", lines.join(""));
    result.dataset.special = kind;
    return result;
  });
}

/** A dot of a fixed size in each one's own colour. A few get a ring, to catch the eye. */
function loneMarks(grid: Grid, lone: Lone[]): SVGElement {
  const places = new Map<string, string>(); // by colour
  for (const { value, index } of lone) {
    const [colour, [row, column]] = [colourOf(grid, value), grid.cellOf(index)!];
    places.set(colour, `${places.get(colour) ?? ""}M${column + 0.5} ${row + 0.5}h0`);
  }
  const dots = [...places].map(([colour, data]) => {
    const each = path("pg-lone", data);
    each.style.stroke = colour;
    return each;
  });
  const all = [...places.values()].join("");
  const result = drawing(grid, [path("pg-lone-rim", all), path("pg-lone-halo", all), ...dots]);
  result.classList.toggle("pg-few", lone.length <= MOST_RINGS);
  return result;
}

/** One unit is one cell. */
export function drawing(grid: Grid, children: SVGElement[]): SVGElement {
  const result = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  result.setAttribute("viewBox", `0 0 ${grid.columns} ${grid.rows}`);
  result.setAttribute("preserveAspectRatio", "none");
  result.ariaHidden = "true";
  result.append(...children);
  return result;
}

export function path(className: string, data: string): SVGElement {
  const result = document.createElementNS("http://www.w3.org/2000/svg", "path");
  result.setAttribute("class", className);
  result.setAttribute("d", data);
  return result;
}
