/** Draws a grid on a canvas. */

import { format, fraction, type Grid } from "./grid.ts";

/** In neither colour map. The same four bytes, as CSS and as a little-endian pixel. */
const NOT_FINITE = { css: "#ff00ff", pixel: 0xffff00ff };
const LINE_COLOUR = "#2f86d6";
const PLOT_SIDE = 400;
const MOST_DOTS = 64;

export function paint(canvas: HTMLCanvasElement, grid: Grid): void {
  if (grid.values.length < 2) {
    paintText(plot(canvas), grid.values.length ? format(grid.values[0], 6) : "empty");
  } else if (grid.isLine) {
    paintLine(plot(canvas), grid);
  } else {
    const { values, colours, header } = grid;
    const pixels = new Uint32Array(values.length);
    for (let at = 0; at < values.length; at++) {
      pixels[at] = Number.isFinite(values[at])
        ? colours[Math.round(255 * fraction(values[at], header.scale))]
        : NOT_FINITE.pixel;
    }
    paintPixels(canvas, pixels, grid.columns);
  }
}

export function paintPixels(canvas: HTMLCanvasElement, pixels: Uint32Array, width: number): void {
  canvas.width = width;
  canvas.height = pixels.length / width;
  canvas.style.imageRendering = width <= PLOT_SIDE / 2 ? "pixelated" : "auto";
  const image = new ImageData(canvas.width, canvas.height);
  new Uint32Array(image.data.buffer).set(pixels);
  canvas.getContext("2d")!.putImageData(image, 0, 0);
}

function plot(canvas: HTMLCanvasElement): CanvasRenderingContext2D {
  canvas.width = canvas.height = PLOT_SIDE;
  canvas.style.imageRendering = "auto";
  const context = canvas.getContext("2d")!;
  context.fillStyle = context.strokeStyle = LINE_COLOUR;
  return context;
}

function paintText(context: CanvasRenderingContext2D, text: string): void {
  context.font = "56px system-ui, sans-serif";
  context.textAlign = "center";
  context.textBaseline = "middle";
  context.fillText(text, PLOT_SIDE / 2, PLOT_SIDE / 2, PLOT_SIDE);
}

function paintLine(context: CanvasRenderingContext2D, grid: Grid): void {
  const [low, high] = grid.header.range;
  if (low < 0 && high > 0) {
    context.fillStyle = "#8886";
    context.fillRect(0, grid.height(0) * PLOT_SIDE - 1, PLOT_SIDE, 2);
  }
  const line = new Path2D();
  let isBroken = true;
  grid.values.forEach((value, at) => {
    const [x, y] = [(at + 0.5) / grid.columns * PLOT_SIDE, grid.height(value) * PLOT_SIDE];
    const isFinite = Number.isFinite(value);
    context.fillStyle = isFinite ? LINE_COLOUR : NOT_FINITE.css;
    if (isFinite) line[isBroken ? "moveTo" : "lineTo"](x, y);
    else context.fillRect(x - 2, 0, 4, PLOT_SIDE);
    if (isFinite && grid.columns <= MOST_DOTS) {
      context.beginPath();
      context.arc(x, y, 6, 0, 2 * Math.PI);
      context.fill();
    }
    isBroken = !isFinite;
  });
  context.lineWidth = 3;
  context.lineJoin = "round";
  context.stroke(line);
}
