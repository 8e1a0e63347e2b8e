/** Draws a grid: its colours on a canvas, and in layers above that whatever must stay sharp. */

import { element } from "../common/dom.ts";
import { clamp, format, fraction } from "../common/numbers.ts";
import type { Cell, Grid } from "./grid.ts";

/** The colours of `[data-special]` in the stylesheet, as little-endian pixels. */
const SPECIAL_PIXELS: Record<string, number> = {
  "NaN": 0xffff00ff,
  "+inf": 0xff008aff,
  "-inf": 0xffffd500,
};
const MOST_DOTS = 64;
const MOST_SPECIAL_DOTS = 2000;
const MOST_OUTLINED = 96; // cells a side; finer ones are too small to have an outline
const MOST_RINGS = 24;
const MOST_NUMBERS_A_SIDE = 16;

/** The height and width of a picture, in the screen's own pixels. */
export type Room = [number, number];

/** The height and width of a map's canvas: a pixel for each cell, if there is room. */
export function mapSize({ rows, columns }: Grid, room: Room): number[] {
  return [rows, columns].map((cells, side) => clamp(Math.floor(room[side]), 1, cells));
}

/** Paints the canvas, and returns the layers to lay over it. */
export function paint(canvas: HTMLCanvasElement, grid: Grid, room: Room): Element[] {
  const { kind } = grid.header;
  if ((kind === "map" || kind === "rgb") && !grid.showsNoError) {
    const isSmall = kind === "map" && Math.max(grid.rows, grid.columns) <= MOST_NUMBERS_A_SIDE;
    const [height, width] = mapSize(grid, kind === "map" && !isSmall ? room : [Infinity, Infinity]);
    const pixels = kind === "map" ? mapPixels(peaks(grid, height, width), grid) : imagePixels(grid);
    paintPixels(canvas, pixels, width);
    return [drawing(grid, specialMarks(grid, isSmall)), ...isSmall ? [numbers(grid, pixels)] : []];
  }
  paintPixels(canvas, new Uint32Array(1), 1);
  if (grid.showsNoError) return [element("div", "pg-no-error", "No error")];
  if (kind === "line") return [drawing(grid, [...linePlot(grid), ...specialMarks(grid, false)])];
  return [element("div", "pg-scalar", kind === "empty" ? "empty" : grid.text(grid.values[0], 7))];
}

export function paintPixels(canvas: HTMLCanvasElement, pixels: Uint32Array, width: number): void {
  canvas.width = width;
  canvas.height = pixels.length / width;
  canvas.style.imageRendering = Math.min(width, canvas.height) <= 128 ? "pixelated" : "auto";
  const image = new ImageData(canvas.width, canvas.height);
  new Uint32Array(image.data.buffer).set(pixels);
  canvas.getContext("2d")!.putImageData(image, 0, 0);
}

/** Veils all but these cells, and outlines the shape that they make. */
export function spotlight(grid: Grid, cells: Cell[]): SVGElement {
  const lit = new Map(cells.map((cell) => [String(cell), cell]));
  let [holes, outline] = ["", ""];
  for (const [row, column] of lit.values()) {
    holes += `M${column} ${row}h1v1h-1z`;
    for (const side of [0, 1]) {
      if (!lit.has(`${row - 1 + 2 * side},${column}`)) outline += `M${column} ${row + side}h1`;
      if (!lit.has(`${row},${column - 1 + 2 * side}`)) outline += `M${column + side} ${row}v1`;
    }
  }
  // A little larger than the canvas, whose edges are rounded to whole pixels.
  const [x, y] = [grid.columns / 200, grid.rows / 200];
  const veil = path("pg-veil", `M${-x} ${-y}H${grid.columns + x}V${grid.rows + y}H${-x}z${holes}`);
  const result = drawing(grid, [veil, path("pg-halo", outline), path("pg-lit", outline)]);
  result.dataset.cells = String(lit.size);
  result.classList.toggle("pg-fine", Math.max(grid.rows, grid.columns) > MOST_OUTLINED);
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

/** The value of largest size under each pixel. In scaling down, a browser would skip most cells. */
function peaks({ values, rows, columns }: Grid, height: number, width: number): ArrayLike<number> {
  if (height === rows && width === columns) return values;
  const result = new Float64Array(height * width);
  for (let row = 0, at = 0; row < rows; row++) {
    const start = Math.floor(row * height / rows) * width;
    for (let column = 0; column < columns; column++, at++) {
      const [value, block] = [values[at], start + Math.floor(column * width / columns)];
      if (Number.isNaN(value) || Math.abs(value) > Math.abs(result[block])) result[block] = value;
    }
  }
  return result;
}

function mapPixels(values: ArrayLike<number>, { colours, header }: Grid): Uint32Array {
  const pixels = new Uint32Array(values.length);
  // A NaN that is no special stands for "not known", and is left clear.
  const specials = new Map(
    header.specials.map(({ kind }) => [kind as string, SPECIAL_PIXELS[kind]]),
  );
  for (let at = 0; at < values.length; at++) {
    pixels[at] = Number.isFinite(values[at])
      ? colours[Math.round(255 * fraction(values[at], header.scale))]
      : specials.get(format(values[at], 1)) ?? 0;
  }
  return pixels;
}

function imagePixels({ values, planes, header }: Grid): Uint32Array {
  const pixels = new Uint32Array(values.length / planes);
  for (let at = 0; at < pixels.length; at++) {
    let pixel = planes === 3 ? 0xff000000 : 0;
    for (let plane = 0; plane < planes; plane++) {
      const value = values[at * planes + plane];
      if (!Number.isFinite(value)) {
        pixel = SPECIAL_PIXELS[format(value, 1)];
        break;
      }
      pixel |= Math.round(255 * fraction(value, header.scale)) << 8 * plane;
    }
    pixels[at] = pixel;
  }
  return pixels;
}

/** The stylesheet hides these where the cells are too small for them. */
function numbers(grid: Grid, pixels: Uint32Array): HTMLElement {
  const { isWhole } = grid;
  const texts = [...grid.values].map((value, at) => {
    const isLong = Math.abs(value) >= 1000 && Math.abs(value) < 1e6;
    return !pixels[at] ? "" : isWhole || isLong ? value.toFixed(0) : format(value, 3);
  });
  const cells = texts.map((text, at) => {
    const [red, green, blue] = new Uint8Array(pixels.buffer, 4 * at, 3);
    return element("span", 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "" : "pg-on-dark", text);
  });
  const result = element("div", "pg-numbers", ...cells);
  const characters = Math.max(2, ...texts.map((text) => text.length));
  result.style.cssText = `--rows: ${grid.rows}; --columns: ${grid.columns}; --long: ${characters}`;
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

/** Dots of a fixed size, since one pixel among 512 is lost when the picture is scaled down. */
function specialMarks(grid: Grid, areCellsLarge: boolean): SVGElement[] {
  if (!grid.header.specials.length || areCellsLarge) return [];
  const marks = new Map<string, string[]>(grid.header.specials.map(({ kind }) => [kind, []]));
  grid.values.forEach((value, at) => {
    if (Number.isFinite(value)) return;
    const cell = Math.floor(at / grid.planes);
    const [x, y] = [cell % grid.columns + 0.5, Math.floor(cell / grid.columns) + 0.5];
    marks.get(format(value, 1))?.push(grid.header.kind === "line" ? `M${x} 0V1` : `M${x} ${y}h0`);
  });
  return [...marks].flatMap(([kind, places]) => {
    if (!places.length || places.length > MOST_SPECIAL_DOTS) return [];
    const isFew = places.length <= MOST_RINGS && grid.header.kind !== "line";
    const mark = path(isFew ? "pg-special pg-few" : "pg-special", places.join(""));
    mark.dataset.special = kind;
    return isFew ? [path("pg-special-halo", places.join("")), mark] : [mark];
  });
}

/** One unit is one cell. */
function drawing(grid: Grid, children: SVGElement[]): SVGElement {
  const result = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  result.setAttribute("viewBox", `0 0 ${grid.columns} ${grid.rows}`);
  result.setAttribute("preserveAspectRatio", "none");
  result.ariaHidden = "true";
  result.append(...children);
  return result;
}

function path(className: string, data: string): SVGElement {
  const result = document.createElementNS("http://www.w3.org/2000/svg", "path");
  result.setAttribute("class", className);
  result.setAttribute("d", data);
  return result;
}
