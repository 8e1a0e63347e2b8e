/** One tensor's picture, with its title and colour bar. */

import { element } from "./dom.ts";
import { formatApart, type Grid } from "./grid.ts";
import { paint, paintPixels } from "./painting.ts";

export class Panel {
  readonly root: HTMLElement;
  readonly #canvas = element("canvas", "pg-picture");
  readonly #bar = element("canvas", "pg-bar");
  readonly #low = element("span", "");
  readonly #high = element("span", "");
  readonly #readout = element("div", "pg-readout");
  readonly #mark = element("div", "pg-mark");
  readonly #stale = element("span", "pg-stale-badge", "stale");
  #grid?: Grid;

  constructor(readonly title: string) {
    this.root = element(
      "figure",
      "pg-panel",
      element("figcaption", "pg-heading", title),
      element("div", "pg-frame", this.#canvas, this.#mark, this.#stale),
      element("div", "pg-legend", this.#low, this.#bar, this.#high),
      this.#readout,
    );
    this.root.setAttribute("aria-label", title);
    this.#canvas.role = "img";
    this.#canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
      if (!this.#grid?.values.length) return;
      const { clientWidth, clientHeight } = this.#canvas;
      this.#readout.textContent = this.#grid.describe(
        offsetX / clientWidth,
        offsetY / clientHeight,
      );
    });
    this.#canvas.addEventListener("pointerleave", () => this.#summarise());
  }

  draw(grid: Grid): void {
    this.#grid = grid;
    const { range, scale } = grid.header;
    paint(this.#canvas, grid);
    paintPixels(this.#bar, grid.colours, grid.colours.length);
    const isMap = !grid.isLine && grid.values.length > 0;
    this.#canvas.style.aspectRatio = isMap ? `${aspect(grid.header.folded)}` : "1";
    this.#bar.style.visibility = isMap ? "visible" : "hidden";
    const [low, high] = formatApart(isMap ? scale : range);
    const ends = isMap ? [low, high] : grid.values.length > 1 ? [`min ${low}`, `max ${high}`] : [];
    [this.#low.textContent = "", this.#high.textContent = ""] = ends;
    this.#canvas.ariaLabel = `${this.title}, from ${formatApart(range).join(" to ")}`;
    this.#summarise();
  }

  /** Says whether the picture is of the draft in the editors, and rings the wrong element. */
  relateTo(draft: string, wrong: number[] | null): void {
    const own = this.#grid?.header.draft ?? draft;
    this.root.dataset.stale = String(own !== draft);
    this.#mark.hidden = !wrong || !this.#grid || this.#grid.values.length < 2;
    if (wrong && this.#grid) {
      const [x, y] = this.#grid.locate(wrong);
      this.#mark.style.left = `${100 * x}%`;
      this.#mark.style.top = `${100 * y}%`;
    }
  }

  #summarise(): void {
    if (!this.#grid) return;
    const { shape, notFinite } = this.#grid.header;
    const warning = notFinite ? `, ${notFinite.toLocaleString("en")} not finite` : "";
    this.#readout.textContent = (shape.join("×") || "scalar") + warning;
  }
}

/** True to the tensor, short of making the picture a sliver or a tower. */
function aspect([rows, columns]: [number, number]): number {
  return Math.max(0.8, Math.min(4, columns / rows || 1));
}
