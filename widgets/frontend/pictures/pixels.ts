/** A map's or an image's colours. In scaling a canvas down, a browser would skip most cells. */

import { clamp, format, fraction } from "../common/numbers.ts";
import type { Grid } from "./grid.ts";

/** The colours of `[data-special]` in the stylesheet, as little-endian pixels. */
export const SPECIAL_PIXELS: Record<string, number> = {
  "NaN": 0xffff00ff,
  "+inf": 0xff008aff,
  "-inf": 0xffffd500,
};

/** A height and a width, in the screen's own pixels. */
export type Size = [height: number, width: number];

/** A pixel for each cell, if there is room. */
export function canvasSize({ rows, columns }: Grid, [height, width]: Size): Size {
  return [clamp(Math.floor(height), 1, rows), clamp(Math.floor(width), 1, columns)];
}

export function pixelsOf(grid: Grid, size: Size): Uint32Array {
  const { planes, colours, header: { kind, scale } } = grid;
  const values = size[0] * size[1] < grid.rows * grid.columns ? pooled(grid, size) : grid.values;
  const pixels = new Uint32Array(values.length / planes);
  for (let at = 0; at < pixels.length; at++) {
    let pixel = planes === 3 ? 0xff000000 : 0;
    for (let plane = 0; plane < planes; plane++) {
      const value = values[at * planes + plane];
      if (!Number.isFinite(value)) {
        pixel = specialPixel(grid, value);
        break;
      }
      const level = Math.round(255 * fraction(value, scale));
      pixel = kind === "rgb" ? pixel | level << 8 * plane : colours[level];
    }
    pixels[at] = pixel;
  }
  return pixels;
}

/** The CSS colour of one element. That of an image's channel is a grey. */
export function colourOf(grid: Grid, value: number): string {
  const level = Math.round(255 * fraction(value, grid.header.scale));
  const finite = grid.header.kind === "rgb" ? level * 0x010101 : grid.colours[level];
  const pixel = Number.isFinite(value) ? finite : specialPixel(grid, value);
  return `rgb(${pixel & 255} ${pixel >> 8 & 255} ${pixel >> 16 & 255})`;
}

export function paintPixels(canvas: HTMLCanvasElement, pixels: Uint32Array, width: number): void {
  canvas.width = width;
  canvas.height = pixels.length / width;
  canvas.style.imageRendering = Math.min(width, canvas.height) <= 128 ? "pixelated" : "auto";
  const image = new ImageData(canvas.width, canvas.height);
  new Uint32Array(image.data.buffer).set(pixels);
  canvas.getContext("2d")!.putImageData(image, 0, 0);
}

/** An error's NaN stands for "not known", and is left clear. */
function specialPixel({ header }: Grid, value: number): number {
  return header.role === "error" && Number.isNaN(value) ? 0 : SPECIAL_PIXELS[format(value, 1)];
}

/** The mean under each pixel, unless half of it is not finite. For an error's map, the worst. */
function pooled(grid: Grid, [height, width]: Size): Float64Array {
  const { values, rows, columns, planes, header: { role, scale: [low, high] } } = grid;
  const length = height * width * planes;
  const [means, worst] = [new Float64Array(length), new Float64Array(length).fill(NaN)];
  const [finite, others] = [new Uint32Array(length), new Uint32Array(length)];
  const isError = role === "error";
  for (let row = 0, at = 0; row < rows; row++) {
    const start = Math.floor(row * height / rows) * width;
    for (let column = 0; column < columns; column++) {
      const first = (start + Math.floor(column * width / columns)) * planes;
      for (let block = first; block < first + planes; block++, at++) {
        const value = values[at];
        if (isError) {
          if (value > worst[block] || Number.isNaN(worst[block])) worst[block] = value;
        } else if (Number.isFinite(value)) {
          const count = ++finite[block];
          means[block] += clamp(value, low, high) / count - means[block] / count;
        } else {
          others[block]++;
          worst[block] = value;
        }
      }
    }
  }
  for (let block = 0; block < length; block++) {
    if (finite[block] <= others[block]) means[block] = worst[block];
  }
  return means;
}
